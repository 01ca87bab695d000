"""Settings that are read from the environment once, at import."""

import os
import sys

from torch.utils._config_module import install_config_module

sencores: int = int(os.getenv("SENCORES", "32"))
layout_solver: str = os.environ.get("LAYOUT_SOLVER", "greedy")
unroll_loops: bool = os.environ.get("STANDIN_NEW_DEFAULT") == "1"

install_config_module(sys.modules[__name__])
