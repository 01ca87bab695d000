"""What the repository knows about commits: their order, dates and subjects."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path

from ..system import git

_HASH = re.compile(r"[0-9a-fA-F]{7,64}")


def is_hash(commit: str) -> bool:
    """Anything else is a label, such as a release's number."""
    return bool(_HASH.fullmatch(commit))


def short(commit: str) -> str:
    """As reports show it."""
    return commit[:12] if is_hash(commit) else commit


def stamp(moment: datetime | None = None) -> str:
    """A date as records hold it. One with no zone is taken as UTC."""
    moment = moment or datetime.now(UTC)
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return moment.isoformat(timespec="seconds")


def date_of(repository: Path, commit: str) -> str:
    """When it was committed; failing that, the present."""
    args = ("log", "-1", "--no-show-signature", "--format=%ct", commit, "--")
    seconds = git.run(repository, *args).text if is_hash(commit) else None
    return stamp(datetime.fromtimestamp(int(seconds), UTC) if seconds else None)


def subjects(repository: Path, commits: Collection[str]) -> dict[str, str]:
    """The first line of each known commit's message."""
    full = _resolved(repository, commits)
    args = ("log", "--no-walk", "--no-show-signature", "--stdin", "-z", "--format=%H %s")
    data = git.run(repository, *args, given="\n".join(full.values())).data if full else None
    lines = (data or b"").decode(errors="replace").split("\0")
    said = {line.partition(" ")[0]: line.partition(" ")[2] for line in lines}
    return {commit: said.get(name, "") for commit, name in full.items()}


def ranks(repository: Path, dates: Mapping[str, str]) -> dict[str, int]:
    """Each commit's place: by date, with the known ones then sorted among themselves by ancestry.

    Spellings of one commit share a place.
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
