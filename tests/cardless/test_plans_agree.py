"""The self-test's comparison of a card's plans with those that are made with no card."""

from types import SimpleNamespace

import pytest

from pytest_spyre_perf.cli.compiler_check import plans_agree
from pytest_spyre_perf.model import Plan, SpyrePlan


def result(digest="a", back_end_input="b"):
    plan = Plan(digest, "text", "spyre", 1, SpyrePlan(1.0, "model", back_end_input))
    candidate = SimpleNamespace(work=SimpleNamespace(plan=plan))
    return SimpleNamespace(verdict="recorded", candidate=candidate)


@pytest.mark.parametrize(
    ("cardless", "holds", "said"),
    [
        (result(), True, "equal plans"),
        (result(digest="other"), False, "differ for softmax"),
        (result(back_end_input="other"), False, "differ for softmax"),
        (SimpleNamespace(verdict="error", reason="it lacks a name"), False, "it lacks a name"),
    ],
)
def test_only_equal_plans_hold(cardless, holds, said):
    def run_pytest(label, *options):
        return {"softmax": cardless if "--spyre-compile-only" in options else result()}

    _, held, seen = plans_agree(SimpleNamespace(pytest=run_pytest))
    assert held is holds and said in seen
