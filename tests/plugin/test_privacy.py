"""Nothing that is stored or published holds a secret, or names the machine."""

import json
import socket

import pytest

from pytest_spyre_perf.text.privacy import quotable, without_credentials, without_folders

SECRET = "hunter2hunter2"


@pytest.mark.parametrize(
    "text",
    [
        f"http://{SECRET}@host/x.git",
        f"https://me:p@ss{SECRET}@host/x.git",
        f"https://host/a?b=1&access_token={SECRET}&c=2",
        f"https://host/a?X-Amz-Signature={SECRET}",
    ],
)
def test_a_url_loses_its_credentials_and_json_stays_valid(text):
    cleaned = json.loads(without_credentials(json.dumps({"said": f'"{text}"'})))["said"]
    assert (SECRET in cleaned, "host/" in cleaned) == (False, True)


def test_another_program_s_words_lose_the_whole_query_and_folders_lose_their_owner():
    assert quotable(f"404 for https://host/a?t={SECRET}") == "404 for https://host/a?***"
    assert without_folders('"/home/me/net.py(3): f", a / b') == '".../net.py(3): f", a / b'


def test_no_file_that_a_run_writes_holds_a_secret_a_host_or_a_folder(project):
    project.write(f"def scale(x): return x * len({SECRET!r})", "private.py")
    project.write("""
        import private
        TOKEN = os.environ["TOKEN"]
        @pytest.mark.parametrize("token", [pytest.param(TOKEN, id="hub")])
        def test_it(spyre_profile, token):
            spyre_profile(lambda x: (work(), private.scale(x)), torch.ones(2))
        @pytest.mark.parametrize("token", [pytest.param(TOKEN, id="hub")])
        @pytest.mark.parametrize("said", ["https://host/a?token=", "rejected: "])
        def test_raises(spyre_profile, token, said):
            def step():
                raise ValueError(said + token)
            spyre_profile(step)
    """)
    project.git("init", "-q")
    project.write("private.py", ".git/info/exclude")
    project.commit()
    project.record("-k", "not raises", TOKEN=SECRET)
    reports = ["--spyre-json=out/a.json", "--spyre-markdown=out/a.md", "--spyre-html=out/a.html"]
    summary = project.path / "out/summary.md"
    variables = {"TOKEN": SECRET, "MS": 9, "GITHUB_STEP_SUMMARY": summary}
    project.gate(*reports, "--spyre-artifacts=out", "--spyre-with-stack", **variables)
    files = [*project.baselines(), *(p for p in (project.path / "out").rglob("*") if p.is_file())]
    assert {"steady.pt.trace.json", "work.txt", "summary.md"} < {file.name for file in files}
    for file in files:
        text = file.read_text()
        for unwanted in (SECRET, f'"{socket.gethostname()}"', str(project.path)):
            assert unwanted not in text, file
        if file.suffix == ".json":
            assert json.loads(text)
    assert "private.scale(x)" in files[0].read_text()
