"""Time to first token, and time per token."""

import pytest
from pytest import approx

GENERATE = """
    def generate(mark):
        work(100)
        for step in range(21):
            work(float(os.environ.get("DECODE", 1)) * (4 if step % 10 == 5 else 1))
            mark()
"""


def test_a_slower_decode_fails_although_the_prefill_hides_it(project):
    project.write(
        GENERATE
        + """
    def test_it(spyre_profile):
        found = spyre_profile.measure(generate, (spyre_profile.token,))
        assert found.first_token_ms > 100 > found.per_token_ms
    """
    )
    metrics = project.record().only["metrics"]
    assert metrics["first_token"]["value"] == approx(101, rel=0.001)
    assert [metrics["per_token"][key] for key in ("value", "p50", "p95")] == approx(
        [1.3, 1, 4], rel=0.001
    )
    assert project.gate().only["verdict"] == "ok"
    run = project.gate(DECODE=1.2)
    verdicts = [
        run.only["metrics"][name]["verdict"] for name in ("wall", "first_token", "per_token")
    ]
    assert (verdicts, run.code) == (["ok", "ok", "regressed"], 1)
    assert "per_token p50 1.20 ms, p95 4.80 ms" in run.text


def test_limits_hold_and_never_pass_without_tokens(project):
    project.write(
        GENERATE
        + """
    pytestmark = perf_budget(tolerance=None, first_token_ms=200, per_token_ms=1)
    def test_over(spyre_profile): spyre_profile(generate, spyre_profile.token)
    def test_none(spyre_profile): spyre_profile(work)
    def test_one(spyre_profile): spyre_profile(lambda: (work(), spyre_profile.token()))
    """
    )
    run = project.gate()
    assert run.verdicts == {"test_over": "over-budget", "test_none": "error", "test_one": "error"}
    assert "fewer than two tokens" in run.results["test_one"]["reason"]


def test_the_streamer_does_not_take_the_prompt_for_a_token(project):
    pytest.importorskip("transformers")
    project.write("""
        def test_it(spyre_profile):
            from transformers import GPT2Config, GPT2LMHeadModel
            model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=8, n_head=1)).eval()
            model.register_forward_hook(lambda _, __, output: work(100) and None)
            lengths = {"min_new_tokens": 3, "max_new_tokens": 3}
            prompt = torch.ones(2, 4, dtype=torch.int64)
            spyre_profile(model.generate, prompt, streamer=spyre_profile.streamer, **lengths)
    """)
    run = project.record()
    assert [run.value("test_it", m) for m in ("first_token", "per_token", "wall")] == approx(
        [100, 100, 300], rel=0.001
    )
