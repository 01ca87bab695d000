"""`spyre-perf trace`."""

import json
import subprocess
import sys

import pytest

from pytest_spyre_perf.cli import main


def event(cat, name, start, length, **args):
    return {
        "ph": "X",
        "cat": cat,
        "name": name,
        "pid": 0,
        "tid": cat,
        "ts": start,
        "dur": length,
        "args": args,
    }


EVENTS = [
    event("cpu_op", "aten::mm", 10, 50),
    event("kernel", "gemm", 100, 300),
    event("kernel", "relu\x1b[2J", 900, 100),
    event("gpu_memcpy", "Memcpy DtoH", 950, 250),
    event("gpu_memset", "Memset", 1200, 50),
    {
        "ph": "i",
        "name": "[memory]",
        "ts": 5,
        "args": {"Bytes": 1, "Total Allocated": 3 << 20, "Device Type": 1},
    },
]


@pytest.fixture
def save(tmp_path):
    def write(events):
        (tmp_path / "t").write_text(json.dumps({"traceEvents": events}))
        return str(tmp_path / "t")

    return write


def test_json_has_whole_file_totals(save, capsys):
    assert main(["trace", save(EVENTS), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    figures = ("kernel_count", "kernel_ms", "transfer_ms", "busy_ms", "idle_ms", "memory_peak_mb")
    assert [result[name] for name in figures] == pytest.approx([2, 0.4, 0.25, 0.65, 0.5, 3])
    assert result["kernels"][0] == {"name": "gemm", "calls": 1, "total_ms": 0.3}
    assert result["warnings"] == []


def test_text_shows_kernels_ops_transfers_and_gaps_without_control_codes(save, capsys):
    assert main(["trace", save(EVENTS)]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["gemm", "1", "300", "us"] in lines
    assert ["aten::mm", "1", "50.0", "us", "50.0", "us"] in lines
    assert ["Memcpy", "DtoH", "1", "250", "us"] in lines
    assert ["gemm", "relu\\x1b[2J", "500", "us"] in lines


def test_spyre_allocations_are_no_device_time(save, capsys):
    events = [event("Trace", "__aiu_profiler__ (0)", 1, 99), event("gpu_memset", "Memset", 5, 50)]
    assert main(["trace", save([*events, EVENTS[0]]), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert not {"kernel_ms", "busy_ms", "transfer_ms"} & result.keys()
    assert "no kernel records" in result["warnings"][0]


def test_bad_input_exits_2_with_one_line(save, capsys):
    assert main(["trace", save([])]) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)


def test_the_command_imports_nothing_heavy(save):
    script = (
        "import sys; from pytest_spyre_perf.cli import main; main(['trace', sys.argv[1]]);"
        "sys.exit(' '.join({'torch', 'numpy', 'scipy', 'pytest'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script, save(EVENTS)], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
