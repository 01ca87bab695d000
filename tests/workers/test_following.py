"""--spyre-against compares a test although it moved, is new, or needs what git does not track."""

import pytest

MODEL = "def ms(): return {}\ndef width(): return {}"
AGAINST = ("--spyre-against=HEAD", "--spyre-runs=1")


def test_moved_renamed_new_skipped_and_untracked_tests_are_all_compared(project):
    files = {
        "test_moved.py": "def test_moved(spyre_profile): spyre_profile(work, {own})",
        "test_renamed.py": "def test_{name}(spyre_profile):\n a = 1\n spyre_profile(work, {own})",
        "test_weights.py": """
            def test_weights(spyre_profile):
                spyre_profile(work, model.ms() * len(open("data/weights.bin").read()))
            @pytest.mark.parametrize("name", os.listdir("data") if os.path.isdir("data") else [])
            def test_listed(spyre_profile, name): spyre_profile(work, model.ms())
        """,
        "test_padded.py": """
            # {name}
            def test_padded(spyre_profile):
                spyre_profile(lambda x: work(len(x)), torch.ones(model.width()))
        """,
        "test_skipped.py": """
            @pytest.mark.skipif({own} == 2, reason="once")
            def test_skipped(spyre_profile): spyre_profile(work, model.ms())
        """,
    }

    def write(**values):
        for name, source in files.items():
            path = project.write(source.format(**values), name)
            path.write_text(f"import model\n{path.read_text()}")

    write(name="before", own=2)
    project.write("def test_gone(spyre_profile): assert spyre_profile(list) == []", "test_gone.py")
    project.write(MODEL.format(2, 2), "model.py")
    project.write("1", "data/weights.bin")
    project.write("weights.bin", "data/.gitignore")
    project.commit()
    write(name="after", own=10)
    project.write(MODEL.format(10, 16), "model.py")
    (project.path / "test_moved.py").rename(project.path / "test_elsewhere.py")
    (project.path / "test_gone.py").unlink()
    new = "import model\ndef test_new(spyre_profile): spyre_profile(work, model.ms())"
    project.write(new, "test_new.py")
    project.write("import extra\ndef test_alone(spyre_profile): spyre_profile(work)", "test_z.py")
    project.write("", "extra.py")

    run = project.run(*AGAINST, "-k", "not gitignore", CI=1)
    compared = ("moved", "after", "weights", "listed[weights.bin]", "padded", "skipped", "new")
    expected = {f"test_{name}": "regressed" for name in compared}
    assert run.verdicts == expected | {"test_alone": "not-compared"}
    assert "7 failed, 1 skipped" in run.text
    assert run.report["notes"] == [
        "gone: test_gone.py::test_gone, a performance test of the base revision"
    ]
    strict = project.run(*AGAINST, "test_z.py", "--spyre-fail-on=not-compared")
    assert strict.code == 1


@pytest.mark.parametrize("reachable", [True, False])
def test_a_partial_clone_is_compared_or_refused(project, reachable):
    project.write("import model\ndef test_it(spyre_profile): spyre_profile(work, model.ms())")
    for ms in (2, 8):
        project.write(MODEL.format(ms, 1), "model.py")
        project.commit()
    project.git("config", "uploadpack.allowFilter", "true")
    clone = project.outside / "clone"
    project.git("clone", "-q", "--filter=blob:none", project.path.as_uri(), clone)
    if not reachable:
        project.git("-C", clone, "remote", "set-url", "origin", project.outside / "nowhere")
    run = project.run("--spyre-against=HEAD^", "--spyre-runs=1", cwd=clone, GIT_NO_LAZY_FETCH=0)
    if reachable:
        assert (run.code, run.only["verdict"]) == (1, "regressed")
    else:
        assert (run.code, "cannot be checked out" in run.text) == (4, True)
