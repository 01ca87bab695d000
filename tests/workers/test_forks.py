"""An update of a suite with heavy imports forks its extra processes."""

import pytest

SUITE = """
    import types
    sys.modules.update({{f"filler{{n}}": types.ModuleType("filler") for n in range(2500)}})
    {}

    def test_it(spyre_profile):
        preloaded = "wave" in sys.modules
        import wave
        print(os.getpid(), os.getppid(), preloaded, file=open("log", "a"))
        spyre_profile(work)
"""


def update(project):
    run = project.run("--spyre-baseline-update", "--spyre-runs=3", fresh=True)
    return run, [line.split() for line in (project.path / "log").read_text().splitlines()]


def test_later_forks_inherit_the_libraries_that_the_first_imported(project):
    project.write(SUITE.format(""))
    run, (first, second, main) = update(project)
    assert (run.only["verdict"], run.only["processes"]) == ("recorded", 3)
    assert first[0] != second[0]
    assert first[1] == second[1] != main[0]
    assert [first[2], second[2], main[2]] == ["False", "True", "False"]


@pytest.mark.parametrize(
    "at_import",
    [
        "torch.set_num_threads(2); torch.ones(1 << 20).sin()",
        "import threading; threading.Thread(target=time.sleep, args=(99,), daemon=True).start()",
    ],
    ids=["OpenMP", "a thread"],
)
def test_a_process_with_threads_is_not_forked(project, at_import):
    project.write(SUITE.format(at_import))
    run, (first, second, main) = update(project)
    assert run.only["processes"] == 3
    assert first[1] == second[1] == main[0]
