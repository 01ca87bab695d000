"""Finding orphans, which are baselines that no test uses any more."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..system import git
from ..text.errors import InputError
from .changes import label
from .store import Store

Tree = Mapping[str, Collection[str]]
"""For each module and class that pytest collected, the names directly inside it."""


def is_orphan(test: str, root: Path, tree: Tree) -> bool:
    """Say whether the test's file is gone, or was collected and has no such test."""
    address, bracket, parameters = test.partition("::")[2].partition("[")
    parent = test.partition("::")[0]
    try:
        if not (root / parent).exists():
            return True
    except (OSError, ValueError):
        return False
    *classes, function = address.split("::")
    for name in (*classes, function + bracket + parameters):
        if parent not in tree:
            return False
        if name not in tree[parent]:
            return True
        parent += f"::{name}"
    return False


def is_gone_for_good(test: str, root: Path, tree: Tree) -> bool:
    """Say whether no other checkout, option or machine could collect this test either.

    A sparse checkout lacks files that git still tracks. Parameters, and whether a function is
    defined at all, can depend on options, data and hardware.
    """
    file, _, address = test.partition("::")
    if not is_orphan(test, root, tree):
        return False
    if not (root / file).exists():
        listed = git.listed(root, "--literal-pathspecs", "ls-files", "-z", "-t", "--", file)
        return not (any(line.startswith("S") for line in listed) or git.refusal(root))
    text, parent = (root / file).read_text(errors="replace"), file
    for name in address.partition("[")[0].split("::"):
        if all(child.partition("[")[0] != name for child in tree.get(parent, ())):
            return not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)
        parent += f"::{name}"
    return False


def notes(
    store: Store,
    folders: Collection[str],
    root: Path,
    tree: Tree,
    measured: Mapping[str, Collection[str | None]],
) -> Iterator[str]:
    """Name each baseline in these folders, or in any if none is given, whose test is gone.

    `measured` has the names of the measurements of each test that passed.
    """
    for path in store.files():
        if folders and path.relative_to(store.root).parts[0] not in folders:
            continue
        with suppress(InputError):
            baseline = store.read(path)
            unmeasured = baseline.name not in measured.get(baseline.test, {baseline.name})
            if unmeasured or is_orphan(baseline.test, root, tree):
                remedy = f"delete {path}" if unmeasured else "spyre-perf baselines prune removes it"
                yield f"gone: {label(baseline)}, whose baseline is now orphaned; {remedy}"
