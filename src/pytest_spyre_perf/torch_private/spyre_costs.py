"""This module asks torch-spyre's own cost model how long a bundle would take on a card."""

import ast
import functools
import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_MODEL = "torch_spyre._inductor.cost_model_pass"


def predicted_ms(operations: Sequence[Any]) -> float | None:
    """Return the prediction, or None where the build has no model or the model left out an op."""
    if not (model := sys.modules.get(_MODEL)):
        return None
    report = model.build_report(list(operations))
    priced = sum(len(group.op_names) for group in report.groups)
    return report.total_us / 1000 if priced == len(operations) else None


def cost_model_digest() -> str:
    """Return a digest that tells two versions of the model apart, whatever their comments say."""
    model = sys.modules.get(_MODEL)
    return _digest(Path(model.__file__).parent) if model and model.__file__ else ""


@functools.cache
def _digest(folder: Path) -> str:
    whole = hashlib.blake2b(digest_size=8)
    for path in sorted(folder.glob("*cost_model*.py")):
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""  # This is a docstring.
        whole.update(ast.unparse(tree).encode())
    return whole.hexdigest()
