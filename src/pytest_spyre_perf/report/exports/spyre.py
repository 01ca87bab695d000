"""The exports for Spyre's own pipeline: its two XML files for ClickHouse, and spyre-bench."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from xml.etree import ElementTree

from ...model import Entry, Result, Results
from ...rules.metrics import CPU, MIB, WALL
from ...text.errors import InputError
from ...text.quantities import printable

_Case = tuple[str, float, Mapping[str, object]]
"""A testcase's name, figure and tags."""
_SIZES = re.compile(r"bs\d+(?:_pl\d+)?")
"""The batch size and the prompt length, as the pipeline reads them from a Granite op's name."""
_TO_SPYRE_BENCH = {
    "kernel_ms": ("kernel.time.mean", 1e-3),
    "wall_clock_ms": ("kernel.total_duration", 1e-3),
    "cpu_ms": ("cpu.time.mean", 1e-3),
    "memory_transfer_ms": ("transfer.time.mean", 1e-3),
    "compile_ms": ("compile.time", 1e-3),
    "mem_size_MB": ("memory.peak", MIB),
}


def report_xml(results: Results, version_info: str | None = None) -> str:
    """Write one testcase for each figure, which goes in `time` as milliseconds or megabytes."""
    cases: list[_Case] = []
    for op, shapes, result in _rows(results):
        tags = {"num_runs": result.processes or 1, "pt_util": _value(result, "pt_util")}
        shared = {**tags, **_granite_tags(op)}
        for metric, figure in _figures(result).items():
            status = {"regression_status": result.verdict} if metric == "kernel_ms" else {}
            cases.append((f"perf_{op}_{metric}_{shapes}".rstrip("_"), figure, shared | status))
    return _xml(results, "benchmark", cases, version_info)


def kernel_xml(results: Results, version_info: str | None = None) -> str:
    """Write one testcase for each kernel, and one for their sum."""
    cases: list[_Case] = []
    for op, shapes, result in _rows(results):
        rows = [(each.name, each.self_ms, each.pt_util) for each in _kernels(result)]
        total = ("Total", sum(ms for _, ms, _ in rows), _value(result, "pt_util"))
        for name, ms, pt_util in [*rows, total] if rows else ():
            tags = {"kernel": name, "op": op, "input_shape": shapes, "metric": "kernel_ms"}
            more = {"num_runs": result.processes or 1, "pt_util": pt_util}
            cases.append((f"kernel_{op}_{_word(name)}", ms, tags | more | _granite_tags(op)))
    return _xml(results, "kernel_benchmark", cases, version_info)


def bench(results: Results) -> str:
    """Write seconds and bytes. Only a lone measurement gets the names that spyre-bench judges."""
    rows, samples = list(_rows(results)), {}
    for op, shapes, result in rows:
        prefix = f"{op}_{shapes}".rstrip("_") + "." if len(rows) > 1 else ""
        for metric, figure in _figures(result).items():
            name, scale = _TO_SPYRE_BENCH[metric]
            samples[prefix + name] = [figure * scale]
    return json.dumps({"samples": samples}, indent=1)


def _rows(results: Results) -> Iterator[tuple[str, str, Result]]:
    """Give each result an op and shapes that the pipeline will not merge with another's."""
    taken = set()
    for result in (result for result in results.results if _figures(result)):
        inputs = result.inputs or (result.candidate.inputs if result.candidate else "")
        sizes = [size.replace(",", "x") for size in re.findall(r"\[([\d,]+)\]", inputs)]
        test = result.test.rpartition("/")[2].partition("::")[2] or result.test
        op = _word(f"{test.removeprefix('test_')}_{result.name or ''}") or "op"
        op = re.sub(r"_(ms|MB)(?=_|$)", r"\1", op)  # The pipeline would take it for a unit.
        tokens = re.match(r"int\d+\[(\d+),(\d+)\]", inputs)
        if op.startswith("granite_") and tokens and not _SIZES.search(op):
            op += f"_bs{tokens[1]}_pl{tokens[2]}"
        shapes, unique, number = "_".join(sizes[:4]), op, 1
        while _row_key(unique, shapes) in taken:
            number += 1
            unique = f"{op}_{number}"
        taken.add(_row_key(unique, shapes))
        yield unique, shapes, result


def _granite_tags(op: str) -> dict[str, str]:
    """Tell Granite's ops apart by `mode` and `config`, since the pipeline calls all `granite`."""
    if not op.startswith("granite_"):
        return {}
    words = [word for word in _SIZES.sub("", op, count=1).split("_")[1:] if word]
    mode = next((word for word in words if word in ("prefill", "decode", "generate")), "other")
    config = "_".join(word for word in words if word != mode)
    if not config or config.isdigit():
        config = f"full_model_{config}".rstrip("_")
    return {"config": config, "mode": mode}


def _row_key(op: str, shapes: str) -> tuple[str, ...]:
    """Return all that the pipeline keeps to tell one row from another."""
    tags = _granite_tags(op)
    return (*tags.values(), *_SIZES.findall(op)[:1]) if tags else (op, shapes)


def _figures(result: Result) -> dict[str, float]:
    """Follow the pipeline's rules: kernel time is a sum, and memsets count as transfers."""
    kernels, compile_s = _kernels(result), _value(result, "compile")
    moved = [ms for name in ("transfer", "memset") if (ms := _value(result, name)) is not None]
    figures = {
        "wall_clock_ms": _value(result, WALL),
        "cpu_ms": _value(result, CPU),
        "kernel_ms": sum(kernel.self_ms for kernel in kernels) if kernels else None,
        "memory_transfer_ms": sum(moved) if moved else None,
        "compile_ms": compile_s and compile_s * 1e3,
        "mem_size_MB": _value(result, "memory"),
    }
    return {name: figure for name, figure in figures.items() if figure is not None}


def _kernels(result: Result) -> Sequence[Entry]:
    """List a result's kernels, which release 0.1 kept only in its candidate for a baseline."""
    profile = result.candidate and result.candidate.profile
    return result.kernels or [e for e in (profile.entries if profile else ()) if e.kind == "kernel"]


def _value(result: Result, metric: str) -> float | None:
    return result.metrics[metric].value if metric in result.metrics else None


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def _xml(results: Results, kind: str, cases: Sequence[_Case], version_info: str | None) -> str:
    def add_properties(parent: ElementTree.Element, name: str, values: Sequence[str]) -> None:
        properties = ElementTree.SubElement(parent, "properties")
        for value in values:
            ElementTree.SubElement(properties, "property", name=name, value=printable(value))

    if not cases:
        wanted = "traced kernel" if kind == "kernel_benchmark" else "measured time or memory"
        raise InputError(f"these results hold no {wanted}; export a timed run on a card")
    root = ElementTree.Element("testsuites")
    counts = {"tests": str(len(cases)), "failures": "0", "errors": "0", "skipped": "0"}
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name="spyre_perf", timestamp=results.date or ""
    )
    if version_info:
        add_properties(suite, "version_info", [version_info])
    for name, figure, tags in cases:
        attributes = {"classname": f"spyre_perf_suite.{kind}", "name": name}
        shown = {key: f"{v:.1f}" if isinstance(v, float) else v for key, v in tags.items()}
        pairs = [f"{key}__{value}" for key, value in shown.items() if value not in (None, "")]
        case = ElementTree.SubElement(suite, "testcase", attributes, time=f"{figure:.6f}")
        add_properties(case, "tag", pairs)
    ElementTree.indent(root)
    return str(ElementTree.tostring(root, "us-ascii", xml_declaration=True), "ascii")
