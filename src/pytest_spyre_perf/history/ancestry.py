"""What the repository knows about commits: their order, dates and subjects."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path

from ..system import git

_HASH = re.compile(r"[0-9a-fA-F]{7,64}")


def is_hash(commit: str) -> bool:
    """Say whether a commit is named by its hash, and not by a label such as a release number."""
    return bool(_HASH.fullmatch(commit))


def short(commit: str) -> str:
    """Shorten a hash to twelve digits, and leave a label as it is."""
    return commit[:12] if is_hash(commit) else commit


def stamp(moment: datetime | None = None) -> str:
    """Write a date as records hold it. A date with no zone is taken as UTC."""
    moment = moment or datetime.now(UTC)
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return moment.isoformat(timespec="seconds")


def date_of(repository: Path, commit: str) -> str:
    """Return the date of a commit, or the present where the repository lacks the commit."""
    args = ("log", "-1", "--no-show-signature", "--format=%ct", commit, "--")
    seconds = git.run(repository, *args).text if is_hash(commit) else None
    return stamp(datetime.fromtimestamp(int(seconds), UTC) if seconds else None)


def subjects(repository: Path, commits: Collection[str]) -> dict[str, str]:
    """Return the first line of the message of each commit that the repository has."""
    full = _resolved(repository, commits)
    args = ("log", "--no-walk", "--no-show-signature", "--stdin", "-z", "--format=%H %s")
    data = git.run(repository, *args, given="\n".join(full.values())).data if full else None
    lines = (data or b"").decode(errors="replace").split("\0")
    said = {line.partition(" ")[0]: line.partition(" ")[2] for line in lines}
    return {commit: said.get(name, "") for commit, name in full.items()}


def ranks(repository: Path, dates: Mapping[str, str]) -> dict[str, int]:
    """Number the commits by date, then sort those that the repository has by their ancestry.

    A short hash and the full hash of one commit get the same number.
    """
    full = _resolved(repository, dates)
    by_date = sorted(dates, key=lambda commit: (dates[commit], commit))
    order = list(dict.fromkeys(full.get(commit, commit) for commit in by_date))
    known = set(full.values())
    args = ("rev-list", "--date-order", "--reverse", "--stdin")
    line = git.run(repository, *args, given="\n".join(known)).text if known else None
    in_line = (commit for commit in (line or "").split() if commit in known)
    places = {next(in_line) if line and c in known else c: i for i, c in enumerate(order)}
    return {commit: places[full.get(commit, commit)] for commit in dates}


def _resolved(repository: Path, commits: Collection[str]) -> dict[str, str]:
    hashes = list(filter(is_hash, commits))
    args = ("cat-file", "--batch-check=%(objectname) %(objecttype)")
    found = git.run(repository, *args, given="\n".join(hashes)).text if hashes else None
    pairs = zip(hashes, (found or "").splitlines(), strict=False)
    return {commit: line.split()[0] for commit, line in pairs if line.endswith(" commit")}
