"""Reading a results file, and writing the reports."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..files import decode_versioned, read_bytes, write_atomically
from ..model import Results
from .quiet import public

_LIMIT_MB = 256


@dataclass(frozen=True)
class Targets:
    """Where each report goes, if anywhere."""

    json: Path | None = None
    markdown: Path | None = None
    html: Path | None = None


def read_results(path: Path) -> Results:
    """Read what --spyre-json wrote."""
    data = read_bytes(path, _LIMIT_MB)
    return decode_versioned(data, Results, path, "give a file written by --spyre-json")


def write_reports(results: Results, targets: Targets, start: Path, *, quiet: bool) -> list[str]:
    """Write each report whatever happens to the others, and return what went wrong.

    Relative artifact paths start from `start`. `quiet` is for the step summary.
    """

    def as_json(_: Path) -> bytes:
        return msgspec.json.format(msgspec.json.encode(results), indent=1) + b"\n"

    def as_markdown(path: Path) -> bytes:
        from .markdown import render

        return render(public(results, quiet=quiet and path != targets.markdown)).encode()

    def as_html(path: Path) -> bytes:
        from .html import render

        return render(results, page=path, start=start).encode()

    summary = os.environ.get("GITHUB_STEP_SUMMARY") if results.results else None
    jobs: list[tuple[Path | None, Callable[[Path], bytes], Callable[[Path, bytes], None]]] = [
        (targets.json, as_json, _write),
        (targets.markdown, as_markdown, _write),
        (Path(summary) if summary else None, as_markdown, _append),
        (targets.html, as_html, _write),
    ]
    problems = []
    for path, render, write in jobs:
        if path is None:
            continue
        try:
            write(path, render(path))
        except OSError as error:
            problems.append(
                f"the report {path} could not be written: {error.strerror}; "
                "choose a writable path with free space"
            )
        except Exception as error:  # A fault in one renderer must not cost the verdicts.
            problems.append(f"the report {path} could not be made: {error!r}")
    return problems


def _write(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # Replacing /dev/stdout would break it.
        path.write_bytes(data)
    else:
        write_atomically(path.resolve(), data)


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(b"\n" + data)
