"""An extra process runs this script, which starts pytest with the right revision's imports.

The script may run in another environment, so it uses only the standard library.
"""

import gc
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import metadata, util
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlparse

_PACKAGE = Path(__file__).resolve().parent.parent
_BUILD_IT = "build the base with --spyre-base-setup=CMD"


class Redirect:
    """This import finder answers with the base's file wherever another would find the head's."""

    def __init__(self, head: str, base: str, installed: Sequence[str]) -> None:
        self._head, self._base = Path(head), Path(base)
        self._installed = [Path(folder) for folder in installed]
        # A virtual environment often lies inside the working tree, and is no part of a revision.
        prefixes = [Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)]
        outside = (folder for folder in prefixes if not self._head.is_relative_to(folder))
        self._exempt = [_PACKAGE, self._base, *self._installed, *outside]
        self._refusals: list[str] = []
        self._checked: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Ask the other finders, and swap a file of the working tree for the base's."""
        finders = (finder for finder in sys.meta_path if finder is not self)
        specs = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None:
            self._look_for_extension(name, path or sys.path)
            return None
        if not spec.has_location or spec.origin is None:
            return spec
        origin = Path(spec.origin).resolve()
        if self._is_heads(origin):
            twin = self._base / origin.relative_to(self._head)
            if twin.exists():
                return util.spec_from_file_location(name, twin)
            if origin.name.endswith(tuple(EXTENSION_SUFFIXES)):
                self._refuse_extension(name)
            raise ModuleNotFoundError(f"No module named {name!r} in the base revision", name=name)
        if path is None and name != _PACKAGE.name and self._is_installed(origin):
            # This may be a copy of the project itself, from a plain `pip install .`.
            own = PathFinder.find_spec(name, [str(self._base / "src"), str(self._base)])
            if own and own.has_location:
                return own
        return spec

    def refusal(self) -> str | None:
        """Say why this process is not running the base's code, going by what it loaded."""
        files = {getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values())}
        new = {file for file in (*files, *_mapped()) if isinstance(file, str)} - self._checked
        self._checked |= new
        copies = set(self._copies()) if new else set()
        for file in sorted(new):
            real = Path(file).resolve()
            if os.path.isabs(file) and (self._is_heads(real) or real in copies):
                self._refusals.append(
                    f"the base revision loaded {file} from the working tree, whose code would be "
                    f"compared with itself; import it by name, or {_BUILD_IT}"
                )
        return self._refusals[0] if self._refusals else None

    def _is_heads(self, file: Path) -> bool:
        exempt = "site-packages" in file.parts or any(map(file.is_relative_to, self._exempt))
        return file.is_relative_to(self._head) and not exempt

    def _is_installed(self, file: Path) -> bool:
        return any(map(file.is_relative_to, self._installed))

    def _copies(self) -> Iterator[Path]:
        """Yield the files that pip copied from the working tree."""
        for package in metadata.distributions():
            source = json.loads(package.read_text("direct_url.json") or "{}")
            url, copied = urlparse(source.get("url", "")), source.get("dir_info") == {}
            ours = package.name == _PACKAGE.name.replace("_", "-")
            if copied and not ours and Path(unquote(url.path)).resolve().is_relative_to(self._head):
                yield from (Path(str(file.locate())).resolve() for file in package.files or ())

    def _look_for_extension(self, name: str, folders: Sequence[str]) -> None:
        """Refuse an extension that the head has built and the base has only as source."""
        for folder in (Path(each) for each in folders if Path(each).is_relative_to(self._base)):
            twins = [self._head / folder.relative_to(self._base)]
            twins += [site.joinpath(*name.split(".")[:-1]) for site in self._installed]
            files = (name.rpartition(".")[2] + suffix for suffix in EXTENSION_SUFFIXES)
            if any((twin / file).exists() for file in files for twin in twins):
                self._refuse_extension(name)

    def _refuse_extension(self, name: str) -> None:
        self._refusals.append(
            f"{name} is a compiled extension, which only the working tree has built; {_BUILD_IT}"
        )


def _mapped() -> list[str]:
    """Return the loaded shared libraries, since ctypes and torch.ops need no import."""
    with suppress(OSError):
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
        return [line[line.index("/") :] for line in lines if " r-xp " in line and "/" in line]
    return []


class _SamePlugin:
    """This finder loads the parent's copy of the plugin, so that both use one protocol."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        same = name == _PACKAGE.name
        return util.spec_from_file_location(name, _PACKAGE / "__init__.py") if same else None


def _main() -> int:
    settings = json.loads(sys.argv.pop(1))
    if settings["path"] is not None:
        sys.path[:] = settings["path"]
    if settings["redirect"]:
        sys.meta_path.insert(0, Redirect(**settings["redirect"]))
    sys.meta_path.insert(0, _SamePlugin())
    # A parent that runs in the background ignores interrupts, but ours are how fixtures get closed.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    import pytest

    status = int(pytest.main())
    gc.freeze()  # Collecting torch's modules would only delay the exit.
    return status


if __name__ == "__main__":
    sys.exit(_main())
