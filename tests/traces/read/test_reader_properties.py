"""Whatever the input: a result or one InputError, and never a silent misread."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_aiu_smi_reader import OLD_TEXT, TEXT
from trace_builders import (
    annotation,
    device_log,
    device_op,
    entries,
    kernel,
    launch,
    memory,
    op,
    ops_report,
    profile_of,
    signpost,
    spyre_launch,
    step,
    write,
    zone,
)

from pytest_spyre_perf.gate.files import compare_files
from pytest_spyre_perf.model import Profile
from pytest_spyre_perf.text.errors import InputError
from pytest_spyre_perf.traces.overview import read_overview
from pytest_spyre_perf.traces.read.aiu_smi import read_telemetry
from pytest_spyre_perf.traces.read.repair import repaired

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

EVENTS = [
    step(0, 0, 500),
    op("aten::mm", 5, 50, dims=[[2, 3]], types=["float"]),
    launch(10, 1),
    kernel("a", 60, 100, 1),
    memory(7, 64),
    annotation("spyre_perf::setup", 600, 50),
    *spyre_launch("b", 70, 200, 100),
]
FILES = {
    "trace": json.dumps({"traceEvents": EVENTS}),
    "report": ops_report(
        signpost("go"), device_op("A", 1234), device_op("A", 99, 1), signpost("end")
    ),
    "log": device_log(zone("BRISC-KERNEL", 10, 900), zone("tile", 20, 80)),
}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)
SCRAPS = st.binary(max_size=4) | st.sampled_from(
    [b'"', b",", b"\n", b"-", b"e99", b"0" * 30, b"\\"]
)


@st.composite
def damaged(draw, text):
    data = text.encode()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.sampled_from(range(len(data) + 1)))
        data = data[:at] + draw(SCRAPS) + data[at + draw(st.integers(0, 6)) :]
    return data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def check(folder, content):
    try:
        profile = profile_of(folder, content)
        path = write(folder, content)
        read_overview(path)
        verdict = compare_files(path, path, 0.02).verdict
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert verdict in ("ok", "inconclusive", "not-compared")
        # A baseline stores the profile, so it must satisfy the schema's limits.
        assert msgspec.json.decode(msgspec.json.encode(profile), type=Profile) == profile


@pytest.mark.parametrize("name", FILES)
@seeded
@given(data=st.data())
def test_a_damaged_file_gives_a_result_or_one_error(folder, name, data):
    check(folder, data.draw(damaged(FILES[name])))


@seeded
@given(data=st.data())
def test_any_value_in_any_field_gives_a_result_or_one_error(folder, data):
    events = json.loads(
        json.dumps(data.draw(st.lists(st.sampled_from(EVENTS), min_size=1, max_size=12)))
    )
    event = data.draw(st.sampled_from(events))
    target = data.draw(st.sampled_from([event, event["args"] or event]))
    target[data.draw(st.sampled_from(sorted(target)))] = data.draw(VALUES)
    check(folder, events)


@seeded
@given(damaged(TEXT) | damaged(OLD_TEXT))
def test_a_damaged_telemetry_log_gives_rows_or_one_error(content):
    try:
        rows = read_telemetry(content, "the log")
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert len(rows) <= 3


@seeded
@given(st.integers(0, len(FILES["trace"]) - 1))
def test_a_trace_cut_anywhere_is_refused(folder, length):
    with pytest.raises(InputError):
        profile_of(folder, FILES["trace"][:length])


@seeded
@given(st.text('"{}[],: aN/inf\t', min_size=1))
def test_any_unescaped_name_survives_repair(name):
    content = json.dumps([annotation("NAME", 0, 9), op("aten::mm", 1, 2)]).replace("NAME", name)
    assert [event["name"] for event in json.loads(repaired(content.encode()))] == [name, "aten::mm"]


@seeded
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 30)), min_size=1, max_size=8))
def test_device_time_is_the_count_of_busy_microseconds(folder, spans):
    kernels = [kernel("k", start, length, stream=n) for n, (start, length) in enumerate(spans)]
    profile = profile_of(folder, [step(0, 0, 100), *kernels])
    busy = {tick for start, length in spans for tick in range(start, start + length)}
    assert profile.device_samples_ms == pytest.approx((len(busy) / 1000,))
    assert entries(profile, "kernel")["k"].calls == len(spans)
