"""A history in a CSV file, as people save it."""

import json

import pytest

HEADER = "commit,date,test,metric,value,unit"
CLEAN = (
    f"{HEADER}\nabc1234,2026-01-31,t.py::a,wall,1.5,ms\nabc1235,2026-02-01,t.py::a,wall,1250,ms\n"
)


def added(cli, content, store):
    (cli.path / "h.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("add", "h.csv", f"--store={store}")


def dated(first, second):
    return CLEAN.replace("2026-01-31", first).replace("2026-02-01", second)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Nightly values\n\n" + CLEAN.replace(HEADER, HEADER.upper()).replace("\n", "\r\n,,,,,\r\n"),
        CLEAN.replace("abc", "ABC").replace("wall", "Wall").replace("ms", "MS"),
        CLEAN.replace("1250,ms", "1.25,s"),
        CLEAN.replace("1250", '"1,250"'),
        dated("31/01/2026", "01/02/2026"),
        dated("1/31/26", "2/1/26"),
        dated("31.01.2026", "1 Feb 2026"),
        dated("46053", "2026-02-01T01:00:00+01:00"),
    ],
)
def test_an_untidy_file_gives_what_a_clean_one_does(cli, content):
    assert (added(cli, CLEAN, "clean").code, added(cli, content, "untidy").err) == (0, "")
    assert cli.series("--store=untidy") == cli.series("--store=clean")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (dated("01/02/2026", "03/02/2026"), "day or its month first"),
        (dated("March", "2026-02-01"), "is not a date"),
        (CLEAN.replace("abc1234", "1.23E+11"), "spreadsheet rounded"),
        (CLEAN.replace("1.5", "fast"), "line 2"),
        (CLEAN.replace("abc1235", ""), "which commit"),
        ("title\n" * 250 + CLEAN, "first 200 lines"),
        (HEADER, "no measurement"),
    ],
)
def test_what_is_unclear_is_refused_and_nothing_is_added(cli, content, said):
    done = added(cli, content, "store")
    assert (done.code, said in done.err, (cli.path / "store").exists()) == (2, True, False)


def semicolons(*values):
    rows = (f"c{n};2026-01-1{n};a;wall;{value};ms" for n, value in enumerate(values))
    return "\n".join([HEADER.replace(",", ";"), *rows])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("1.234,5", "15.300"), [1234.5, 15300]),
        (("15.300", "1,250", "0,5"), [15300, 1.25, 0.5]),
        (("15.300", "1.000.000"), [15300, 1e6]),
        (("15.300", "1,250", "2.5"), [15.3, 1250, 2.5]),
        (("15,300", "1,234.5"), [15300, 1234.5]),
        (("15,300", "1 234,5"), [15.3, 1234.5]),
    ],
)
def test_the_other_numbers_of_a_column_settle_what_a_separator_means(cli, cells, values):
    assert added(cli, semicolons(*cells), "store").err == ""
    assert cli.values("--store=store") == values


@pytest.mark.parametrize("cells", [("15.300", "7"), ("15.300", "1,250"), ("15.300", "1,5", "2.5")])
def test_a_separator_that_the_column_does_not_settle_is_refused(cli, cells):
    done = added(cli, semicolons(*cells), "store")
    assert (done.code, "line 2 has '15.300'" in done.err) == (2, True)
    assert "write 15300, or 15.3000 for a fraction" in done.err


def test_a_repeated_row_is_another_run_and_an_exported_id_comes_back(cli):
    added(cli, f"{HEADER}\n" + "c,2026-01-01,'=a,wall,1,ms\n" * 3, "store")
    (series,) = cli.series("--store=store")
    assert (series["test"], len(series["points"])) == ("=a", 3)


def test_json_is_utf_8_in_any_locale_and_accents_have_one_spelling(cli, project):
    cli.add({"caf\u00e9": [1], "cafe\u0301": [None, 2]})
    project.set(PYTHONIOENCODING="ascii")
    (series,) = json.loads(project.command("history", "show", "--json").text)["series"]
    assert (series["test"], len(series["points"])) == ("caf\u00e9", 2)


def test_rows_of_different_machines_and_pythons_are_different_series(cli):
    rows = "".join(f"c,2026-01-01,a,wall,1,ms,{end}\n" for end in ("x,3.11", "x,3.12", "y,3.11"))
    added(cli, f"{HEADER},machine,python\n{rows}", "store")
    assert [one["key"] for one in cli.series("--store=store")] == ["x, 3.11", "x, 3.12", "y, 3.11"]
