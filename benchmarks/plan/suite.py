"""The tests that run.py copies into a scratch project."""

from pathlib import Path

import pytest
from changes import CASES, build


@pytest.mark.parametrize("case", CASES)
def test_gate(spyre_profile, case):
    workload, change = build(case, Path(__file__).parent)
    with change():
        spyre_profile(workload)
