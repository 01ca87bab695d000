"""The store, on files from this release, from every earlier format, and as people save them."""

import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_spyre_perf.baselines import keys
from pytest_spyre_perf.baselines.store import Store
from pytest_spyre_perf.gate.budget import merge
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.judge import Case, judge
from pytest_spyre_perf.importers.results import read_results
from pytest_spyre_perf.model import Run
from pytest_spyre_perf.report import markdown, text
from pytest_spyre_perf.text.errors import InputError

FORMATS = Path(__file__).parent.parent / "formats"
CLEAN = (FORMATS / "baseline-1.json").read_text()
quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def read(data):
    root = Path("/shipped")
    return Store(root, {"a.json": data}).read(root / "a.json")


def contains(whole, part):
    """Whether nothing of `part` was dropped or changed."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def gate(baseline):
    clean = read(CLEAN.encode())
    runs = [
        Run(process, clean.environment, clean.inputs, clean.device_source, clean.profile)
        for process in clean.processes
    ]
    return judge(Case(clean.test, merge([], None, 0.1), Evidence(runs, baseline))).result


def test_format_1_files_open_whole():
    baseline = read(CLEAN.encode())
    assert contains(msgspec.to_builtins(baseline), json.loads(CLEAN))
    assert gate(baseline).verdict == "ok"
    path = FORMATS / "results-1.json"
    results = read_results(path)
    assert contains(msgspec.to_builtins(results), json.loads(path.read_text()))
    assert "regressed" in markdown.render(results)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        json.dumps(json.loads(CLEAN), sort_keys=True, indent="\t").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "sorted"],
)
def test_an_untidy_file_reads_like_a_clean_one(data):
    assert read(data) == read(CLEAN.encode())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"[" * 10**6, "nests deeper"),
        (b'{"format": 0}', "no release wrote"),
        (b'{"format": 1}', "expected fields"),
        (b"version https://git-lfs.github.com/spec/v1", "LFS pointer"),
    ],
    ids=["empty", "deep", "zero", "bare", "lfs"],
)
def test_a_bad_file_names_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "big.json").open("wb") as file:
        file.truncate(1 << 32)
    with pytest.raises(InputError, match="limit of 4 MiB"):
        Store(tmp_path).read(path)


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    for key, each in inner:
        yield (*path, key)
        if isinstance(each, dict | list):
            yield from places(each, (*path, key))


@settings(quick, max_examples=1000)
@given(
    st.sampled_from(
        [place for place in places(json.loads(CLEAN)) if len(place) < 4 or "processes" in place]
    ),
    st.sampled_from([0, -1, 1e-300, 1e14, 1e300, None, "x", [], {}, ...]),
)
def test_any_edited_field_gives_a_verdict_or_one_clear_error(place, value):
    parent = document = json.loads(CLEAN)
    for key in place[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    try:
        baseline = read(json.dumps(document).encode())
    except InputError as error:
        assert "a.json" in str(error)
        assert "\n" not in str(error)
    else:
        assert text.failure(gate(baseline))


@quick
@given(st.integers(0, len(CLEAN.rstrip()) - 1))
def test_a_cut_file_never_reads(length):
    with pytest.raises(InputError):
        read(CLEAN[:length].encode())


ids = st.tuples(st.text("aA./\\-_[]:é\0", max_size=8), st.none() | st.text("aA/-", min_size=1))


@quick
@given(ids, ids)
def test_different_ids_get_different_files_inside_the_store(one, other):
    first, second = keys.file(*one), keys.file(*other)
    assert not first.is_absolute()
    assert ".." not in first.parts
    same = (one[0].partition("::")[::2], one[1]) == (other[0].partition("::")[::2], other[1])
    assert (str(first).lower() == str(second).lower()) == same


def test_saving_is_stable(tmp_path):
    store = Store(tmp_path)
    path = store.save(read(CLEAN.encode()))
    first = path.read_bytes()
    assert store.save(store.read(path)).read_bytes() == first
