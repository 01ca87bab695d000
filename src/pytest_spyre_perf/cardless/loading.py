"""This module puts our substitute in the place of `torch_spyre._C`, before torch loads the real
one.

This module imports no torch, so that a conftest can still set the compiler's variables first.
"""

import importlib
import inspect
import os
import sys
import warnings
from collections.abc import Callable
from importlib import util
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import wrapt

from ..rules.spyre import KNOWN_TO_WORK
from ..system.paths import repository_root
from ..text.errors import InputError
from ..text.privacy import first_line

_PACKAGE, _EXTENSION = "torch_spyre", "torch_spyre._C"
_BACK_END = "dxp_standalone"
"""`_BACK_END` is the program of IBM's SDK that turns the compiler's output into a binary."""


class Substitution:
    """The substitution belongs to the whole process, as the modules that it replaces do."""

    def __init__(self) -> None:
        self.active = False
        self.fault: str | None = None
        """`fault` says why the compiler cannot be trusted here, even if its code carried on."""
        self.searches_cut_short = 0
        """`searches_cut_short` says how often a solver has stopped at its time limit, which
        makes its answer vary."""

    def begin(self, project: Path, scratch: Path, setenv: Callable[[str, str], None]) -> None:
        """Arrange that importing torch loads torch-spyre over the substitute. Raises InputError."""
        if self.active:
            return
        if _EXTENSION in sys.modules:
            raise InputError(
                "torch was imported before this plugin, and has loaded torch-spyre's real runtime; "
                "set TORCH_DEVICE_BACKEND_AUTOLOAD=0 to compile with no card"
            )
        for folder in (project, repository_root(project.resolve())):
            if folder and (folder / _PACKAGE / "__init__.py").is_file():
                sys.path.insert(0, str(folder))  # The code under test goes before any other copy.
                break
        self.active = True
        program = scratch / f"programs-{os.getpid()}" / _BACK_END
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text("#!/bin/sh\n")
        program.chmod(0o755)
        setenv("PATH", f"{program.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}")
        setenv("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
        # Whichever of the first two a project imports first, the other follows.
        for module, hook in (
            (_PACKAGE, self._start_compiler),
            ("torch", self._import_package),
            ("torch_spyre.ops.fallbacks", _allow_newer_warnings),
            ("ortools.sat.python.cp_model", self._search_on_one_thread),
        ):
            wrapt.register_post_import_hook(hook, module)

    def _import_package(self, _: ModuleType) -> None:
        from ..torch_private import dataless

        if not dataless.is_supported():
            self._fail("this torch is too old to have a device that Python defines")
        elif _PACKAGE not in sys.modules and not util.find_spec(_PACKAGE):
            self.fault = (
                "torch-spyre's Python source was not found; install it, put its repository on "
                "PYTHONPATH, or run pytest inside that repository"
            )
        else:
            from . import runtime

            extension = sys.modules[_EXTENSION] = ModuleType(_EXTENSION)
            vars(extension).update({n: v for n, v in vars(runtime).items() if "__" not in n})
            vars(extension)["__getattr__"] = self._lacks
            dataless.register("spyre", runtime.allocate)
            self._attempt(importlib.import_module, _PACKAGE)

    def _start_compiler(self, package: ModuleType) -> None:
        if _EXTENSION in sys.modules:
            vars(package)["_C"] = sys.modules[_EXTENSION]
            self._attempt(lambda: package._autoload())

    def _attempt(self, step: Callable[..., object], *args: object) -> None:
        """A failure must not break `import torch`, since each test is to report it."""
        try:
            step(*args)
        except Exception as error:
            self._fail(f"loading it raised {type(error).__name__}: {first_line(error, 200)}")

    def _lacks(self, name: str) -> object:
        """`torch.spyre` passes on the names that torch merely looks for, which may be absent."""
        frame = inspect.currentframe()
        asker = frame and frame.f_back
        theirs = asker and str(asker.f_globals.get("__name__")).partition(".")[0] == _PACKAGE
        passed_on = asker and asker.f_code.co_name == "__getattr__"
        generated = asker and "async_compile" in asker.f_globals
        if name.startswith("__") or passed_on or not (theirs or generated):
            raise AttributeError(f"our substitute for {_EXTENSION} has no {name}")
        self._fail(f"it needs {_EXTENSION}.{name}, which our substitute lacks")
        raise InputError(self.fault)

    def _fail(self, why: str) -> None:
        self.fault = self.fault or (
            f"this torch-spyre cannot compile with no card: {why}; its commits {KNOWN_TO_WORK}, "
            "are known to work, so use one of those, upgrade this plugin, or measure on a card"
        )

    def _search_on_one_thread(self, cp_model: Any) -> None:
        """CP-SAT's threads race each other, so with several its answer differs between runs."""
        solve = cp_model.CpSolver.solve

        def repeatable(solver: Any, *args: Any, **kwargs: Any) -> Any:
            solver.parameters.num_workers, solver.parameters.num_search_workers = 1, 0
            status = solve(solver, *args, **kwargs)
            self.searches_cut_short += status in (cp_model.FEASIBLE, cp_model.UNKNOWN)
            return status

        cp_model.CpSolver.solve = repeatable


def _allow_newer_warnings(fallbacks: ModuleType) -> None:
    """Their warning of a CPU fallback has a keyword that Python only takes from 3.12."""

    def warn(*args: Any, skip_file_prefixes: object = (), **kwargs: Any) -> None:
        kwargs.setdefault("stacklevel", 2)
        warnings.warn(*args, **kwargs)

    if sys.version_info < (3, 12):
        vars(fallbacks)["warnings"] = SimpleNamespace(**vars(warnings) | {"warn": warn})


SUBSTITUTION = Substitution()
