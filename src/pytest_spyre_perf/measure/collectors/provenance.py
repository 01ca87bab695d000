"""This module reads a kernel's source lines and ideal time from the files of Spyre's compiler.

Builds differ in what they write, so a file that is missing or unfamiliar gives no answer.
"""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...model import Entry
from ...traces.events import Origin
from ...traces.recording import Launched
from .work.lines import Line, UserFiles

_UNFAMILIAR = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
_MOST_LINES = 12


def with_provenance(
    entries: Sequence[Entry], launched: Sequence[Launched], root: Path, core_mhz: float | None
) -> tuple[tuple[Entry, ...], str | None]:
    """Add each kernel's lines and utilisation to the entries, with a note on what is missing."""
    files, compiler, note = UserFiles(root), _CompilerFiles(), None
    by_name = defaultdict(list)
    for each in launched:
        by_name[each.name].append(each)
    found = []
    for entry in entries:
        own = by_name[entry.name] if entry.kind == "kernel" else []
        counts = Counter(line for each in own for line in compiler.lines(each.origin))
        ranked = sorted(counts, key=lambda line: (not files[line[0]], -counts[line]))
        lines = {files.source(line): files.code(line) for line in ranked[:_MOST_LINES]}
        cycles, ms = _ideal_cycles(own, compiler)
        if cycles and not core_mhz:
            note = "for PT-array utilisation, give the card's clock with --spyre-core-mhz"
        pt_util = 100 * cycles / core_mhz / 1000 / ms if cycles and core_mhz and ms else None
        source = next(iter(lines), entry.source)
        found.append(replace(entry, source=source, lines=lines, pt_util=pt_util))
    return tuple(found), note


def _ideal_cycles(launched: Sequence[Launched], compiler: "_CompilerFiles") -> tuple[float, float]:
    """Return the ideal cycles and the measured ms. A bundle's cycles cover all its steps."""
    cycles = ms = 0.0
    for bundle in {each.origin.bundle for each in launched}:
        steps = [each for each in launched if each.origin.bundle == bundle]
        if ideal := compiler.ideal_cycles(bundle):
            cycles += ideal * max(step.count for step in steps)
            ms += sum(step.ms for step in steps)
    return cycles, ms


class _CompilerFiles:
    """This reads each of the compiler's files when it is first needed."""

    def __init__(self) -> None:
        self._cache = Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR", os.devnull))

    def lines(self, origin: Origin) -> list[Line]:
        with suppress(*_UNFAMILIAR):
            ids = self._published["kernelIdentities"][origin.provenance_key]["directHandleIds"]
            return list(_lines(ids, self._published["handles"]))
        with suppress(*_UNFAMILIAR):
            return list(_lines(origin.handles, self._handles)) if origin.handles else []
        return []

    def ideal_cycles(self, bundle: str) -> float | None:
        folder = self._cache / ("inductor-spyre-cache" if len(bundle) == 16 else "inductor-spyre")
        with suppress(*_UNFAMILIAR):
            (found,) = (each for each in folder.iterdir() if bundle and bundle in each.name)
            (path,) = found.rglob("ideal_cycles.json")
            (total,) = (row for row in json.loads(path.read_bytes()) if row["sdsc_name"] == "TOTAL")
            return float(total["ideal_cycles"])
        return None

    @cached_property
    def _published(self) -> Any:
        with suppress(*_UNFAMILIAR):
            path = Path(os.environ["TORCH_SPYRE_PROVENANCE_PATH"])
            found = json.loads(
                (path / "spyre_provenance.json" if path.is_dir() else path).read_bytes()
            )
            if isinstance(handles := found["handles"], list):
                found["handles"] = {str(handle["id"]): handle for handle in handles}
            return found if found["schemaVersion"] == 1 else None
        return None

    @cached_property
    def _handles(self) -> dict[str, Any]:
        handles = {}

        def hook(node: dict[str, Any]) -> dict[str, Any]:
            if handle := node.get("debug_handle_"):
                handles[str(handle["id"])] = handle
            return node

        for path in self._cache.glob("inductor-spyre*/*/sdsc_*.json"):
            with suppress(*_UNFAMILIAR):
                json.loads(path.read_bytes(), object_hook=hook)
        return handles


def _lines(handles: Sequence[Any], known: dict[str, Any]) -> Iterator[Line]:
    """Yield the source lines of handles, given whole or by id. A fused handle has its parts'."""
    for each in handles:
        handle = each if isinstance(each, dict) else known.get(str(each), {})
        if source := handle.get("source"):
            yield str(source["file"]), int(source["start_line"])
        else:
            yield from _lines(handle.get("fused_from") or (), known)
