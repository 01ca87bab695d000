"""This module finds the lines that a change has edited, which are the first to be blamed."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..model import Baseline, Run
from ..system import git
from ..text.errors import InputError
from .baseline_code import candidate_commits, content_in, sources_digest


def touched_lines(
    runs: Iterable[Run], root: Path, old_content: Callable[[str], bytes | None]
) -> dict[str, str]:
    """Return the text of each line that is new under `root`, in the files that the runs used."""
    rows = [row for run in runs if run.work for row in (*run.work.ops, *run.work.lines)]
    files = {source.rpartition(":")[0] for row in rows for source in (row.source, *row.callers)}
    return {
        f"{file}:{number}": text if git.may_be_published(root / file, root) else ""
        for file in files
        if (content := content_in(root, file))
        for number, text in _new_lines(old_content(file) or b"", content)
    }


def touched_since(baseline: Baseline, file: Path, run: Run, root: Path) -> dict[str, str]:
    """Return the lines that are new since the baseline in `file`, if a commit holds its code."""
    with suppress(InputError):
        for commit in candidate_commits(baseline, file, root, packages={}):
            old_content = partial(_content_at, root, commit)
            if baseline.code and baseline.code.sources == sources_digest(baseline, old_content):
                return touched_lines([run], root, old_content)
    return {}


def _content_at(root: Path, commit: str, file: str) -> bytes | None:
    return git.content(root, commit, root / file)


def _new_lines(old: bytes, new: bytes) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that `new` adds to `old`, ignoring indentation."""
    before, after = ([line.strip() for line in side.splitlines()] for side in (old, new))
    for change, _, _, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        for index in range(start, end) if change != "equal" else ():
            yield index + 1, after[index].decode(errors="replace")
