"""The toy's cost model, in which an op takes less time on more cores."""

import os
from types import SimpleNamespace

US_ON_ONE_CORE = 3200


def build_report(operations):
    total_us = len(operations) * US_ON_ONE_CORE / int(os.environ.get("TOY_CORES", 32))
    return SimpleNamespace(total_us=total_us, groups=[SimpleNamespace(op_names=operations)])
