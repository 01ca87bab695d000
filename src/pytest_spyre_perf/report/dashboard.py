"""A history as one page that works offline."""

from collections.abc import Sequence

import numpy as np

from ..history.ancestry import short, subjects
from ..history.changes import Analysis, Change
from ..history.series import History
from ..history.store import HistoryStore
from ..text.patterns import only
from ..text.quantities import format_value, printable
from . import series as wording
from .pages import render_page


def render(history: History, analyses: Sequence[Analysis], store: HistoryStore) -> str:
    """Return the page. It holds only the values, and draws a series when that is asked for."""
    said = subjects(store.start, history.ranks)
    data = {
        "moments": [
            (printable(short(m.commit)), m.date[:10], printable(said.get(m.commit, "")))
            for m in history.moments
        ],
        "series": [
            {
                "id": printable("|".join(filter(None, each.series.of))),
                "cells": (title, *wording.cells(each)),
                "unit": printable(each.series.of.unit),
                "better": "Higher" if each.series.of.higher_is_better else "Lower",
                "gaps": np.diff(each.series.moments, prepend=0).tolist(),
                "values": [float(f"{value:.5g}") for value in each.series.values.tolist()],
                "changes": [_change(c, store) for c in sorted(each.changes, key=lambda c: c.rank)],
            }
            for title, each in zip(wording.titles(analyses), analyses, strict=True)
        ],
    }
    return render_page(
        "history.html",
        data=data,
        headers=wording.HEADERS,
        standing=sum(change.stands for each in analyses for change in each.changes),
        notes=store.damaged,
    )


def _change(change: Change, store: HistoryStore) -> dict[str, object]:
    before, after = (format_value(value, change.unit) for value in (change.before, change.after))
    facts = {"Before": f"{before} at {short(change.previous)}"}
    facts["After"] = f"{after} at {short(change.until)}"
    if change.coincides:
        facts["Also changed"] = ", ".join(change.coincides)
    commands = wording.commands(change, store.label, only(change.test)) if change.stands else {}
    return {
        "commit": printable(short(change.commit)),
        "until": printable(short(change.until)),
        "levels": (change.before, change.after),
        "tone": "fail" if change.stands else "warn" if change.worse else "pass",
        "text": wording.describe(change),
        "facts": {heading: printable(fact) for heading, fact in facts.items()},
        "commands": {verb.title(): printable(command) for verb, command in commands.items()},
    }
