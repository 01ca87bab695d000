"""Writing the reports of a run."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..model import Results
from ..system.output import write_output
from ..text.errors import InputError
from .markdown import NO_TESTS
from .markdown import render as as_markdown
from .quiet import public


@dataclass(frozen=True)
class Targets:
    """Where each report goes, if anywhere."""

    json: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    pytest_benchmark: Path | None = None


def write_reports(results: Results, targets: Targets, start: Path, *, quiet: bool) -> list[str]:
    """Write each report whatever happens to the others, and return what went wrong.

    Relative artifact paths start from `start`. `quiet` is for the step summary.
    """

    renderers: list[tuple[Path | None, Callable[[Results], str]]] = [
        (targets.json, _as_json),
        (targets.markdown, as_markdown),
        (targets.html, lambda results: _as_html(results, targets.html or start, start)),
        (targets.pytest_benchmark, _as_pytest_benchmark),
    ]
    jobs = [(path, render) for path, render in renderers if path]
    tried = [(job, _attempt(*job, results, write_output)) for job in jobs]
    if problems := [problem for _, problem in tried if problem]:
        # The run now fails, and the reports that were written must say so too.
        notes = (*results.notes, *(f"error: {problem}" for problem in problems))
        code = 1 if results.exit_code in (0, NO_TESTS) else results.exit_code
        results = replace(results, exit_code=code, notes=notes)
        for job, problem in tried:
            if not problem and job[0].is_file():
                _attempt(*job, results, write_output)
    if results.results and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        told = public(results, quiet=quiet)
        problems += filter(None, [_attempt(Path(summary), as_markdown, told, _append)])
    return problems


def _attempt(
    path: Path,
    render: Callable[[Results], str],
    results: Results,
    write: Callable[[Path, bytes], None],
) -> str | None:
    try:
        write(path, render(results).encode())
    except InputError as error:
        return f"the report {error}"
    except OSError as error:
        return f"the job's summary {path} could not be written: {error.strerror}"
    except Exception as error:  # A fault in one renderer must not cost the verdicts.
        return f"the report {path} could not be made: {error!r}"
    return None


def _as_json(results: Results) -> str:
    return msgspec.json.format(msgspec.json.encode(results), indent=1).decode() + "\n"


def _as_html(results: Results, page: Path, start: Path) -> str:
    from .html import render

    return render(results, page=page, start=start)


def _as_pytest_benchmark(results: Results) -> str:
    from .exports.pytest_benchmark import saved_run

    return saved_run(results)


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(b"\n" + data)
