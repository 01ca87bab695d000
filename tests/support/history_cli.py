"""`spyre-perf history` in this process."""

import json
from datetime import date, timedelta
from types import SimpleNamespace

# pytester forgets what a test imports, and numpy cannot be loaded twice.
import pytest_spyre_perf.gate.results
import pytest_spyre_perf.report.dashboard  # noqa: F401
from pytest_spyre_perf.cli import main


class Cli:
    def __init__(self, path, capsys):
        self.path, self._capsys = path, capsys

    def __call__(self, *args):
        self._capsys.readouterr()
        code = main(["history", *map(str, args)])
        said = self._capsys.readouterr()
        return SimpleNamespace(code=code, out=said.out, err=said.err)

    def table(self, series, commits=None, metric="wall", unit="ms", name="runs.csv"):
        """A CSV file of these values by test, a day apart. None is a gap."""
        lines = ["commit,date,test,metric,value,unit"] + [
            f"{commits[i] if commits else f'c{i}'},{date(2025, 1, 1) + timedelta(i)},{test},"
            f"{metric},{value},{unit}"
            for test, values in series.items()
            for i, value in enumerate(values)
            if value is not None
        ]
        (self.path / name).write_text("\n".join(lines))
        return self.path / name

    def add(self, series, *args, **keywords):
        done = self("add", self.table(series, **keywords), *args)
        assert done.code == 0, done.err

    def series(self, *args):
        return json.loads(self("show", "--json", *args).out)["series"]

    def values(self, *args):
        return [point["value"] for one in self.series(*args) for point in one["points"]]

    def changes(self, *args):
        return json.loads(self("changes", "--json", *args).out)["changes"]
