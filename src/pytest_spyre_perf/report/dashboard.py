"""A history as one page that works offline."""

from collections.abc import Sequence
from importlib import resources

import jinja2
import numpy as np
from markupsafe import Markup

from ..history.ancestry import short, subjects
from ..history.changes import Analysis
from ..history.series import History
from ..history.store import HistoryStore
from ..text.quantities import printable
from . import series as wording


def render(history: History, analyses: Sequence[Analysis], store: HistoryStore) -> str:
    """The page holds the values alone, and draws a chart when it is asked for."""
    said = subjects(store.start, history.ranks)
    data = {
        "moments": [
            (printable(short(m.commit)), m.date, printable(said.get(m.commit, "")))
            for m in history.moments
        ],
        "series": [
            {
                "cells": (title, *wording.cells(each)),
                "unit": printable(each.series.of.unit),
                "gaps": np.diff(each.series.moments, prepend=0).tolist(),
                "values": [float(f"{value:.5g}") for value in each.series.values.tolist()],
                "changes": [
                    {
                        "commit": printable(short(change.commit)),
                        "until": printable(short(change.until)),
                        "tone": "fail" if change.stands else "warn" if change.worse else "pass",
                        "text": wording.describe(change),
                        "coincides": printable(", ".join(change.coincides)),
                    }
                    for change in sorted(each.changes, key=lambda change: change.rank)
                ],
            }
            for title, each in zip(wording.titles(analyses), analyses, strict=True)
        ],
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    plotly = resources.files("plotly") / "package_data/plotly.min.js"
    return environment.get_template("history.html").render(
        data=data,
        headers=wording.HEADERS,
        standing=sum(change.stands for each in analyses for change in each.changes),
        notes=list(map(printable, store.damaged)),
        plotly=Markup(plotly.read_text(encoding="utf-8")),
    )
