"""--spyre-against: the base really runs the base's code, and nothing is left behind."""

import os
import signal
import subprocess
import sys
import sysconfig

import pytest
from pytest import approx

TEST = """
    import model

    def test_it(spyre_profile): spyre_profile(work, model.MS)
"""


@pytest.fixture
def repo(project):
    project.write("MS = 2", "src/model/__init__.py")
    project.write(TEST)
    project.set(PYTHONPATH=f"{os.environ['PYTHONPATH']}:{project.path / 'src'}")
    project.commit()
    return project


def slow_down(repo):
    repo.write("MS = 2.5", "src/model/__init__.py")


def environment(repo, name="venv"):
    """Another environment, which sees this one's packages. Returns its python and site folder."""
    folder = repo.outside / name
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    return folder / "bin/python", site


def test_unchanged_passes_and_slower_fails_with_both_traces(repo):
    state = repo.git("status", "--porcelain") + repo.git("worktree", "list")
    green = repo.run("--spyre-against=HEAD", CI=1, TMPDIR=repo.outside / "tmp")
    assert (green.code, green.only["verdict"], green.report["against"]) == (0, "ok", "HEAD")
    assert green.only["processes"] == 2
    assert repo.git("status", "--porcelain") + repo.git("worktree", "list") == state
    assert not list((repo.outside / "tmp").glob("spyre-perf*"))
    slow_down(repo)
    red = repo.run("--spyre-against=HEAD", str(repo.path / "test_it.py"))
    assert (red.code, red.only["metrics"]["wall"]["change"]) == (1, approx(0.25, abs=0.005))
    names = [path.rpartition("/")[2] for path in red.only["artifacts"]]
    assert names[:2] == ["steady.pt.trace.json", "base.pt.trace.json"]
    assert not repo.baselines()


def test_re_recording_a_baseline_does_not_hide_a_slowdown(repo):
    repo.record()
    repo.commit()
    slow_down(repo)
    repo.record()
    run = repo.run("--spyre-against=HEAD", "--spyre-runs=1", "--spyre-accept=test_it")
    assert (run.code, run.only["verdict"], run.only["accepted"]) == (0, "regressed", True)
    assert "test_it on cpu loosened: wall 2.00 ms -> 2.50 ms (+25.0%)" in run.text


def test_a_new_test_runs_on_the_base_s_code_and_a_reshaped_or_broken_one_fails(repo):
    source = """
        def test_reshaped(spyre_profile): spyre_profile(lambda x: work(x.numel()), torch.ones({}))
        def test_mended(spyre_profile): spyre_profile(work, {})
        def test_named(spyre_profile):
            for name in {}:
                spyre_profile.measure(work, name=name)
    """
    repo.write(source.format(2, "'x'", "'b'"))
    repo.commit()
    repo.write(source.format(9, 2, "'ab'"))
    repo.write("def test_new(spyre_profile): spyre_profile(work)", "test_new.py")
    repo.with_plugins("xdist.plugin")
    run = repo.run(
        "--spyre-against=HEAD", "--spyre-runs=1", "-n2", "test_it.py", "test_new.py", CI=1
    )
    assert run.verdicts == {
        "test_reshaped": "not-compared",
        "test_mended": "error",
        "test_named:a": "ok",
        "test_named:b": "ok",
        "test_new": "ok",
    }
    assert "2 failed, 2 passed" in run.text


@pytest.mark.parametrize(
    "install", ["finder", *(pytest.param(way, marks=pytest.mark.slow) for way in ("path", "copy"))]
)
def test_an_installed_project_is_led_to_the_base(repo, install):
    python, site = environment(repo)
    repo.set(PYTHONPATH=os.environ["PYTHONPATH"].partition(":")[0])
    slow_down(repo)
    source = repo.path / "src"
    if install == "copy":
        (site / "model.py").write_text("MS = 2.5")
    elif install == "path":
        (site / "model.pth").write_text(str(source))
    else:
        (site / "model.pth").write_text("import model_finder")
        (site / "model_finder.py").write_text(
            "import sys, importlib.machinery as m\n"
            "class Finder:\n"
            "    def find_spec(self, name, *_):\n"
            "        if name == 'model':\n"
            f"            return m.PathFinder.find_spec(name, [{str(source)!r}])\n"
            "sys.meta_path.append(Finder())\n"
        )
    command = [python, "-m", "pytest", "--spyre-against=HEAD", "--spyre-runs=1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "wall time +25.0%" in done.stdout, done.stdout + done.stderr


def test_head_code_loaded_by_path_is_refused(repo):
    repo.write(f"""
        from importlib import util
        spec = util.spec_from_file_location("model", {str(repo.path / "src/model/__init__.py")!r})
        model = sys.modules["model"] = util.module_from_spec(spec)
        spec.loader.exec_module(model)

        def test_it(spyre_profile): spyre_profile(work, model.MS)
    """)
    repo.commit()
    run = repo.run("--spyre-against=HEAD")
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "would be compared with itself" in run.text


def test_a_compiled_extension_needs_the_base_built(repo):
    repo.write(
        """
        #include <Python.h>
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
        PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&definition); }
        """,
        "native.c",
    )
    repo.write("from . import native\nMS = 2", "src/model/__init__.py")
    repo.commit()
    build = f"gcc -shared -fPIC -I{sysconfig.get_path('include')} native.c -o src/model/native.so"
    subprocess.run(build, shell=True, check=True)
    args = ("--spyre-against=HEAD", "--spyre-runs=1")
    refused = repo.run(*args)
    assert refused.code == pytest.ExitCode.USAGE_ERROR
    assert "model.native is a compiled extension" in refused.text
    assert repo.run(*args, f"--spyre-base-setup={build}").only["verdict"] == "ok"
    assert (
        f"status 3 in {repo.git('rev-parse', 'HEAD')[:12]}: no"
        in repo.run(*args, "--spyre-base-setup=echo no; exit 3").text
    )


def test_a_torch_upgrade_needs_another_environment(repo):
    repo.write("torch==2.12.0", "requirements.txt")
    repo.write("import sys\nMS = 2 if 'older' in sys.prefix else 4", "src/model/__init__.py")
    repo.commit()
    repo.write("torch==2.13.0", "requirements.txt")
    refused = repo.run("--spyre-against=HEAD")
    assert (refused.code, "--spyre-base-python" in refused.text) == (4, True)
    python, _ = environment(repo, "older")
    run = repo.run("--spyre-against=HEAD", "--spyre-runs=1", f"--spyre-base-python={python}")
    assert run.only["metrics"]["wall"]["change"] == approx(1, abs=0.01)


def test_a_bad_revision_or_a_shallow_clone_is_a_usage_error(repo):
    bad = repo.run("--spyre-against=nowhere")
    assert (bad.code, "git fetch" in bad.text) == (4, True)
    slow_down(repo)
    repo.commit()
    repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", str(repo.outside / "clone"))
    shallow = repo.run("--spyre-against=HEAD~1", cwd=repo.outside / "clone")
    assert (shallow.code, "fetch-depth: 0" in shallow.text) == (4, True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_no_checkout(repo, how):
    log = repo.outside / "pids"
    repo.write(f"""
        def test_it(spyre_profile):
            print(os.getpid(), file=open({str(log)!r}, "a"), flush=True)
            if "/base/" in __file__:
                time.sleep(600)
            spyre_profile(work)
    """)
    repo.commit()
    with repo.start("--spyre-against=HEAD") as main:
        repo.eventually(lambda: log.exists() and len(log.read_text().split()) == 2)
        main.send_signal(how)
        assert "Traceback" not in main.communicate(timeout=120)[0]
    assert main.returncode == (2 if how == signal.SIGINT else -how)
    repo.eventually(lambda: not any(map(repo.running, log.read_text().split())))
    repo.eventually(lambda: not list((repo.outside / "tmp").glob("spyre-perf*")))
