"""The hook that makes CP-SAT repeat itself, on a stand-in for that solver."""

from types import SimpleNamespace

import pytest

from pytest_spyre_perf.cardless.loading import Substitution


@pytest.mark.parametrize(("status", "cut_short"), [("optimal", 0), ("feasible", 1)])
def test_it_searches_on_one_thread_and_a_search_that_was_cut_short_is_noted(status, cut_short):
    class Solver:
        parameters = SimpleNamespace(num_workers=8)

        def solve(self, model):
            return status

    substitution = Substitution()
    module = SimpleNamespace(CpSolver=Solver, FEASIBLE="feasible", UNKNOWN="unknown")
    substitution._search_on_one_thread(module)
    assert Solver().solve("model") == status
    assert (Solver.parameters.num_workers, substitution.searches_cut_short) == (1, cut_short)
