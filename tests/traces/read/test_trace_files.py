"""Traces as they are really written and saved, and files that are no traces."""

import gzip
import json
import subprocess
import sys

import pytest
from trace_builders import annotation, entries, kernel, op, profile_of, step

from pytest_spyre_perf.inputs import source
from pytest_spyre_perf.text.errors import InputError
from pytest_spyre_perf.traces.read.repair import repaired
from pytest_spyre_perf.traces.recording import load_profile

EVENTS = [
    step(0, 0, 1000),
    op("aten::mm", 10, 500, dims=[[2, 3]], types=["float"]),
    kernel("k", 20, 100),
]
TRACE = json.dumps({"traceEvents": EVENTS}, indent=1)
MANY = [e for n in range(3000) for e in (step(n, n * 9, 9), op("aten::mm", n * 9, n % 7 + 1))]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(gzip.compress(TRACE.encode()), id="gzip"),
        pytest.param(TRACE.encode("utf-8-sig"), id="bom"),
        pytest.param(TRACE.encode("utf-16"), id="utf-16"),
        pytest.param(TRACE.replace("\n", "\r\n"), id="crlf"),
        pytest.param(json.dumps({"traceEvents": EVENTS[::-1]}, sort_keys=True), id="reordered"),
        pytest.param(json.dumps(EVENTS), id="bare list"),
        pytest.param(TRACE.replace('"kernel"', '"KERNEL"'), id="letter case"),
        pytest.param(TRACE.replace('"dur": 100,', '"dur": "100",'), id="quoted number"),
        pytest.param(TRACE.replace("}\n ]", "},\n ]"), id="trailing comma"),
    ],
)
def test_an_untidy_trace_reads_like_the_clean_one(tmp_path, content):
    assert profile_of(tmp_path, content) == profile_of(tmp_path, TRACE)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (b'say "hi", "x": [1]}', 'say "hi", "x": [1]}'),
        (b"C:\\users\\x\\", "C:\\users\\x\\"),
        (b"bad \xff byte", "bad \N{REPLACEMENT CHARACTER} byte"),
        (b"bell \x07\n", "bell \x07\n"),
        (b"half \\udc80", "half \\udc80"),
    ],
)
def test_a_name_that_breaks_the_json_is_read(tmp_path, written, read):
    content = json.dumps({"traceEvents": [*EVENTS, annotation("NAME", 5, 600)]}).encode()
    content = content.replace(b"NAME", written)
    assert list(entries(profile_of(tmp_path, content), "span")) == [read]
    assert json.loads(repaired(content))["traceEvents"][-1]["name"] == read


@pytest.mark.parametrize("token", ["inf", "-inf", "nan", "-nan", "N/A", "NaN", "Infinity"])
def test_a_bare_token_becomes_null_but_not_inside_text(token):
    content = f'{{"a": "is {token}, \\"so\\"", "b": [{token}, -1e-3, null, true], "c": "x"y"}}'
    assert json.loads(repaired(content.encode())) == {
        "a": f'is {token}, "so"',
        "b": [None, -1e-3, None, True],
        "c": 'x"y',
    }


def test_valid_json_is_left_alone():
    assert repaired(TRACE.encode()) == TRACE.encode()


@pytest.mark.parametrize("fault_at", [100, 2500, 5999])
@pytest.mark.parametrize(
    "fault", ['"a"b"', json.dumps([{"ph": 1}] * 30_000)], ids=["quote", "lookalike"]
)
def test_a_trace_of_many_batches_loses_no_event_to_a_fault(tmp_path, fault_at, fault):
    events = [*MANY[:fault_at], MANY[fault_at] | {"extra": "FAULT"}, *MANY[fault_at + 1 :]]
    content = json.dumps({"traceEvents": events, "profile_memory": 1}).replace('"FAULT"', fault)
    profile = profile_of(tmp_path, content)
    mm = entries(profile, "op")["aten::mm"]
    assert (profile.calls, mm.calls, round(mm.self_ms, 4), profile.memory_mb) == (3000, 1, 0.004, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "is empty"),
        (TRACE[:200], "cut off"),
        (TRACE[: TRACE.rindex("}", 0, -9) + 1], "cut off"),
        (gzip.compress(TRACE.encode())[:60], "cut off"),
        (b"\x1f\x8b" + b"x" * 40, "damaged gzip"),
        ('{"name": "package"}', "without traceEvents"),
        ('{"traceEvents": [1]}', "not laid out"),
        ('{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1, "dur": 1}]}', "another tool"),
        ('{"traceEvents": [{"ph": "X", "cat": "cpu_op", "dur": 1}]}', "no usable ts"),
        ('{"traceEvents": [{} {}]}', "not valid JSON"),
        ('{"a":' + "[" * 200_000 + "]" * 200_000 + "}", "nests deeper"),
        ("a,b\n1,2\n", "no Kineto trace"),
        (b"PK\x03\x04", "spreadsheet"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_gets_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        profile_of(tmp_path, content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        load_profile(tmp_path / "absent")
    with pytest.raises(InputError, match="not a regular file"):
        load_profile(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_counts_what_gzip_expands_to(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(source, "MAX_MB", 1)
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        profile_of(tmp_path, pack(TRACE.encode() + b" " * (1 << 20)))


def test_a_gzip_file_that_is_measured_first_is_still_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_UNMEASURED_MB", 0)
    packed = gzip.compress(b" " * (3 << 20) + TRACE.encode())
    assert profile_of(tmp_path, packed) == profile_of(tmp_path, TRACE)


def test_what_the_installed_torch_writes_is_read(tmp_path):
    script = """
import sys, torch
from torch.profiler import profile, record_function
x = torch.ones(64, 128)
with profile(record_shapes=True, profile_memory=True) as profiler:
    for step in range(3):
        with record_function(f"ProfilerStep#{step}"), record_function('say "hi"'):
            x + x
profiler.export_chrome_trace(sys.argv[1])
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "t.json"], check=True)
    profile = load_profile(tmp_path / "t.json").profile
    assert (profile.calls, profile.memory_mb, profile.memory_growth_mb) == (3, 1 / 32, 0)
    assert entries(profile, "op")["aten::add"].inputs == "float32[64,128], float32[64,128]"
    assert list(entries(profile, "span")) in (['say "hi"'], ["say 'hi'"])  # torch 2.14 swaps them.
