"""Turning our results, another tool's results or a CSV file into records for a store."""

from pathlib import Path

from msgspec.structs import replace

from ..importers.results import LIMIT_MB, as_results
from ..inputs.sheets import MOST_TITLE_LINES, find_sheet
from ..inputs.source import read_content
from ..model import Result, Results
from ..system import git
from ..text.errors import InputError
from ..text.quantities import printable
from . import records, table
from .ancestry import is_hash
from .dates import read_dates
from .records import FORMAT, StoredRun


def from_results(results: Results) -> list[StoredRun]:
    """Make one run for each commit and date among the results."""
    grouped: dict[tuple[str, str], list[Result]] = {}
    for result in results.results:
        when = (result.commit or results.commit or "", result.date or results.date or "")
        grouped.setdefault(when, []).append(result)
    dates = read_dates(date for _, date in grouped)
    return [
        StoredRun(FORMAT, commit, dates[date], setups, results.dirty)
        for (commit, date), each in grouped.items()
        if (setups := records.setups(each))
    ]


def from_file(
    path: Path, commit: str | None, date: str | None
) -> tuple[list[StoredRun], list[str]]:
    """Return a file's runs, and why each of its errors was left out.

    `commit` and `date`, where given, replace the file's own.
    """
    content, errors = read_content(path, LIMIT_MB), []
    if results := as_results(content, path):
        runs = from_results(results)
        errors = [f"{r.test}: {r.reason}" for r in results.results if r.verdict == "error"]
    elif sheet := find_sheet(content, str(path), table.REQUIRED):
        runs = table.read_table(sheet)
    else:
        raise InputError(
            f"{path} holds neither results nor, in its first {MOST_TITLE_LINES} lines, a header of "
            f"{','.join(table.COLUMNS)}; give a file of --spyre-json, pytest-benchmark, Google "
            "Benchmark, vllm bench or spyre-bench, or such a CSV file"
        )
    if not runs:
        why = f" ({printable(errors[0])})" if errors else "; check the run that wrote it"
        raise InputError(f"{path} holds no measurement{why}")
    if commit and len({run.commit for run in runs} - {""}) > 1:
        raise InputError(f"{path} holds several commits, which --commit would merge; leave it out")
    if not (commit or all(run.commit for run in runs)):
        raise InputError(f"{path} does not say which commit was measured; add --commit SHA")
    commit = commit and named(Path.cwd(), commit)
    date = date and read_dates([date])[date]
    runs = [replace(run, commit=commit or run.commit, date=date or run.date) for run in runs]
    return runs, errors


def named(repository: Path, commit: str) -> str:
    """Resolve a branch or HEAD to its commit, and leave a hash or a label as it was given."""
    if is_hash(commit):
        return commit.lower()
    if not (found := git.commit_of(repository, commit)) and (refusal := git.refusal(repository)):
        raise InputError(f"{commit!r} cannot be looked up: {refusal}")
    return found or printable(commit)
