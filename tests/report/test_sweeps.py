"""The cases of a parametrized test, seen together."""

from msgspec.structs import replace
from sample_results import run, timed

from pytest_spyre_perf.model import Cause
from pytest_spyre_perf.report import markdown, sweeps


def test_the_reports_say_where_a_slowdown_begins_and_draw_it(project):
    project.write("""
        @pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
        @pytest.mark.parametrize("length", [1024, 8, 64, 256])
        def test_it(spyre_profile, length, dtype):
            slow = "SLOW" in os.environ and length > 64 and dtype is torch.float64
            spyre_profile.measure(work, ((2 + length / 100) * (1.5 if slow else 1),), items=length)
    """)
    project.record()
    told = project.gate("--spyre-html=r.html", "--spyre-markdown=r.md", "-v", SLOW=1).text
    page, comment = ((project.path / name).read_text() for name in ("r.html", "r.md"))
    for report in (told, page, comment):
        assert "dtype=torch.float64: the slowdown begins at length=256 (+50.0%)" in report
    assert page.count("<h3>Wall time by length") == page.count("<h3>Throughput by length") == 2


def case(size, verdict="regressed"):
    cause = Cause("aten::clone", "op", 1, source="model.py:7", code="x.clone()")
    return timed(f"t.py::test_a[{size}]", verdict, 0.5, params={"size": size}, causes=(cause,))


def test_a_shared_cause_is_told_once():
    results = [case(size) for size in range(30)]
    assert next(sweeps.remarks(results)).startswith("30 failures, led by t.py::test_a, share one")
    assert markdown.render(run(*results)).count("**Where:**") == 1


def test_a_slowdown_in_the_middle_is_not_said_to_begin():
    (sweep,) = sweeps.sweeps([case(1, "ok"), case(2), case(3, "ok")])
    assert sweep.onset == "slower only at size=2 (+50.0%)"
    assert sweeps.sweeps([replace(case(n), params={"flag": str(n)}) for n in range(3)]) == []
