"""Results, a peer's results or a CSV file, as records for a store."""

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
from .ancestry import date_of, is_hash
from .dates import read_dates
from .records import FORMAT, Acceptance, StoredRun
from .series import History


def from_results(results: Results) -> list[StoredRun]:
    """One run for each commit and date among them."""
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


def from_file(path: Path, commit: str | None, date: str | None) -> list[StoredRun]:
    """`commit` and `date` replace the file's own."""
    content = read_content(path, LIMIT_MB)
    if results := as_results(content, path):
        runs = from_results(results)
    elif sheet := find_sheet(content, str(path), table.REQUIRED):
        runs = table.read_table(sheet)
    else:
        raise InputError(
            f"{path} holds neither results nor, in its first {MOST_TITLE_LINES} lines, a header of "
            f"{','.join(table.COLUMNS)}; give a file of --spyre-json, pytest-benchmark, Google "
            "Benchmark, vllm bench or spyre-bench, or such a CSV file"
        )
    if not runs:
        raise InputError(f"{path} holds no measurement; check the run that wrote it")
    if commit and len({run.commit for run in runs} - {""}) > 1:
        raise InputError(f"{path} holds several commits, which --commit would merge; leave it out")
    if not (commit or all(run.commit for run in runs)):
        raise InputError(f"{path} does not say which commit was measured; add --commit SHA")
    commit = commit and named(Path.cwd(), commit)
    date = date and read_dates([date])[date]
    return [replace(run, commit=commit or run.commit, date=date or run.date) for run in runs]


def named(repository: Path, commit: str) -> str:
    """A hash or a label as it was given, but a branch or HEAD as the commit that it is now."""
    return (
        commit.lower()
        if is_hash(commit)
        else git.commit_of(repository, commit) or printable(commit)
    )


def acceptance(history: History, repository: Path, commit: str, pattern: str) -> Acceptance:
    """`commit` may be cut short. It need not have been measured, if the repository has it."""
    commit, dates = named(repository, commit), {m.commit: m.date for m in history.moments}
    alike = [each for each in dates if each.startswith(commit) or commit.startswith(each)]
    alike = [commit] if commit in dates else [each for each in alike if len(each) >= 7]
    if len({history.ranks[each] for each in alike}) > 1:
        raise InputError(f"{commit} could be {alike[0]} or {alike[-1]}; give more of it")
    if not (found := alike[0] if alike else git.commit_of(repository, commit)):
        raise InputError(
            f"{commit!r} is in neither the history nor the repository; history changes lists them"
        )
    date = dates.get(found) or date_of(repository, found)
    return Acceptance(FORMAT, found, date, printable(pattern), until=history.moments[-1].commit)
