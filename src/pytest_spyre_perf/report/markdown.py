"""Results as a pull-request comment, and the wording that the HTML page shares with it."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..model import VERDICTS, Cause, Metric, Result, Results
from ..rules.metrics import WALL, definition
from ..text.quantities import format_change, format_value, printable
from . import sweeps, text
from .plan_overview import plan_overview

MARKER = "<!-- pytest-spyre-perf -->"
"""The first line, by which a workflow finds the comment to update."""

QUIET = ("ok", "recorded")
NO_TESTS = 5
"""pytest's exit status where it selected nothing, as an empty CI shard does."""

_LIMIT = 64_000
"""GitHub takes 65,536 characters. Counting bytes is safe however it counts, and the remainder
leaves room for the closing line and for a link that a workflow appends."""

_NOTES_ROOM = 8_000
_TABLE_ROOM = 24_000
_DETAIL_ROOM = 10_000
_ID_LENGTH = 200
_LINE_LENGTH = 600
_COMMAND_LENGTH = 2_000

_SIGNS = {
    "fail": "\N{CROSS MARK}",
    "warn": "\N{WARNING SIGN}\N{VARIATION SELECTOR-16}",
    "pass": "\N{WHITE HEAVY CHECK MARK}",
}
_EXITS = {
    1: "a test failed for another reason",
    2: "the run was interrupted or could not collect its tests",
    3: "it had an internal error",
    4: "its options were wrong",
    NO_TESTS: "no test was selected",
}
_DEVICES = {"spyre": "Spyre", "cpu": "CPU", "cuda": "CUDA", "xpu": "XPU"}
_HEADER = (
    "| Test | Verdict | Metric | Now | Baseline | Change | Allowed |\n|---|---|---|--:|--:|--:|--:|"
)
# Markdown, HTML, mathematics, emoji, mentions, issue references and bare links.
_ACTIVE = re.compile(r"[\\`*_\[\]<&|~$@#]|^>|:\S|www\.|\bgh-\d", re.IGNORECASE)


@dataclass(frozen=True)
class Outcome:
    """A whole run at a glance. No text in it comes from a test."""

    tone: Literal["fail", "warn", "pass"]
    headline: str
    remarks: tuple[str, ...]


def render(results: Results) -> str:
    """The comment, worst first. What does not fit is dropped from the end, and counted."""
    ordered = text.worst_first(results.results)
    named = list(zip(titles(ordered), ordered, strict=True))
    loud = [(title, r) for title, r in named if r.failed or r.verdict not in QUIET]
    quiet = [(title, r) for title, r in named if not r.failed and r.verdict in QUIET]

    notes, repeats = (
        (
            *plan_overview(ordered),
            *results.notes,
            *text.baseline_changes(results),
            *sweeps.remarks(ordered),
        ),
        sweeps.repeats(ordered),
    )
    blocks = [_heading(results), _bullets(map(_prose, notes), _NOTES_ROOM, "notes")]
    rows = _fitting((_row(*pair) for pair in loud), _TABLE_ROOM)
    blocks += [_table(rows), _bullets(_remarks(quiet), _NOTES_ROOM, "remarks")]
    details = _fitting(
        (_details(t, r, repeat=id(r) in repeats) for t, r in loud[: len(rows)]), _room(blocks)
    )
    blocks += details
    # A passing test never takes the room of a worse one.
    rest = _fitting((_row(*pair) for pair in quiet), _room(blocks) * (len(details) == len(loud)))
    if rest:
        blocks.append(_fold(text.counts([result for _, result in quiet]), [_table(rest)]))
    blocks.append(_left_out(len(named) - len(rows) - len(rest), len(rows) - len(details)))
    return "\n\n".join(block for block in blocks if block) + "\n"


def outcome(results: Results) -> Outcome:
    """Green only where pytest passed, something was measured, and all of it was found fine."""
    every, code = results.results, results.exit_code
    failed = sum(result.failed for result in every)
    doubtful = sum(result.verdict not in (*QUIET, "improved") for result in every)
    remarks = []
    if code and not (failed and code == 1):
        why = f": {_EXITS[code]}" if code in _EXITS else ""
        remarks.append(f"pytest exited with status {code}{why}.")
    if accepted := sum(result.accepted for result in every):
        remarks.append(f"{accepted:,} accepted as intended.")
    if failed:
        return Outcome("fail", f"{failed:,} of {len(every):,} failed", tuple(remarks))
    if code not in (0, NO_TESTS):
        headline = "The run failed" if every else "The run failed, and nothing was measured"
        return Outcome("fail", headline, tuple(remarks))
    if not every:
        return Outcome("warn", "Nothing was measured", tuple(remarks))
    if doubtful or code:
        return Outcome("warn", "No failures, but worth a look", tuple(remarks))
    return Outcome("pass", "Passed", tuple(remarks))


def devices(results: Sequence[Result]) -> list[str]:
    """The devices measured on, as people write them."""
    return sorted({_DEVICES.get(r.device, r.device) for r in results if r.device})


def titles(results: Sequence[Result]) -> list[str]:
    """Each result's label, with its device, commit and date where the results have several."""
    several = len(devices(results)) > 1
    return [
        text.label(r)
        + (f" on {devices([r])[0]}" if several and r.device else "")
        + (f" at {r.commit[:12]}" if r.commit else "")
        + (f", {r.date[:16].replace('T', ' ')}" if r.date else "")
        for r in results
    ]


def leading_metric(result: Result) -> tuple[str, Metric] | None:
    """The metric that decided the verdict, or wall time where none stands out."""

    def rank(item: tuple[str, Metric]) -> tuple[int, bool, bool, bool]:
        name, metric = item
        stands_out = metric.verdict not in QUIET
        is_exact = stands_out and metric.source == "traced"
        order = VERDICTS.index(metric.verdict if stands_out else "ok")
        return order, not is_exact, name != "speedup", name != WALL

    return min(result.metrics.items(), key=rank, default=None)


def interval(metric: Metric) -> str:
    """`+3.9% to +5.7%`. A speed-up's interval is in its own unit."""
    if metric.interval is None:
        return ""
    if metric.unit == "x":
        return " to ".join(format_value(end, "x") for end in metric.interval)
    return " to ".join(map(format_change, metric.interval))


def allowance(name: str, metric: Metric) -> str:
    """`+5%, at most 40.0 ms`; empty for a metric that is only reported."""
    parts = [] if metric.tolerance is None else [f"+{metric.tolerance * 100:g}%"]
    if metric.limit is not None:
        bound = "at least" if definition(name).higher_is_better else "at most"
        parts.append(f"{bound} {format_value(metric.limit, metric.unit)}")
    return ", ".join(parts)


def catches(result: Result) -> str:
    """What a green row could have seen, to follow its allowance."""
    least = text.sensitivity(result) if result.verdict in QUIET else ""
    return least and f" (catches {least})"


def _heading(results: Results) -> str:
    found = outcome(results)
    counts = f": {text.counts(results.results)}" if results.results else ""
    lines = list(found.remarks)
    if used := devices(results.results):
        lines.append(f"Measured on {_prose(', '.join(used))}.")
    if results.against:
        lines.append(f"Compared with {_code(_clip(results.against, _ID_LENGTH))}.")
    title = f"### {_SIGNS[found.tone]} spyre-perf \N{MIDDLE DOT} {found.headline}{counts}"
    return f"{MARKER}\n{title}\n\n{' '.join(lines)}".strip()


def _row(title: str, result: Result) -> str:
    cells = [_code(_clip(title, _ID_LENGTH)), _verdict(result)]
    if lead := leading_metric(result):
        name, now, before, change, _ = text.metric_cells(*lead)
        if span := interval(lead[1]):
            change = f"{change} ({span})" if change else span
        cells += map(_prose, (name, now, before, change, allowance(*lead) + catches(result)))
    return _cells(cells + [""] * (7 - len(cells)))


def _verdict(result: Result) -> str:
    if result.failed:
        return f"{_SIGNS['fail']} **{result.verdict}**"
    return result.verdict + (" (accepted)" if result.accepted else "")


def _details(title: str, result: Result, *, repeat: bool) -> str:
    """A `repeat` has the same first cause as a worse result, which tells it."""
    leading = text.leading_causes(result)
    causes = leading + [cause for cause in result.causes if cause not in leading]
    facts = [
        *(_where(cause) for cause in causes[repeat:6]),
        *(f"**Tokens:** {_prose(line)}" for line in text.token_percentiles(result)),
        *[f"**Achieved:** {_prose('; '.join(map(text.describe_rate, result.rates)))}"]
        * bool(result.rates),
        *(f"**Why:** {_prose(line)}" for line in result.diagnosis),
        *(f"**Changed:** {_prose(line)}" for line in result.changed),
        *[f"**Trend:** {_prose(result.trend)}"] * bool(result.trend),
        *(f"**Note:** {_prose(line)}" for line in result.notes),
        *(f"**File:** {_code(_clip(path, _LINE_LENGTH))}" for path in result.artifacts),
    ]
    blocks = [
        f"**{result.verdict}:** {_prose(result.reason)}",
        _metrics(result),
        _bullets(facts, _DETAIL_ROOM, "lines"),
        _command(result),
    ]
    # Markdown is not read inside <summary>, so this one place takes HTML's escaping.
    name = html.escape(printable(_clip(title, _ID_LENGTH)), quote=False)
    return _fold(f"<code>{name}</code> {result.verdict}", blocks)


def _where(cause: Cause) -> str:
    code = f": {_code(_clip(cause.code, _LINE_LENGTH))}" if cause.code else ""
    return f"**Where:** {_prose(text.describe_cause(cause))}{code}"


def _metrics(result: Result) -> str:
    rows = []
    for name, metric in result.metrics.items():
        label, now, before, change, _ = text.metric_cells(name, metric)
        allowed = allowance(name, metric)
        cells = (label, now, before, change, interval(metric), allowed, allowed and metric.verdict)
        rows.append(_cells(map(_prose, cells)))
    shown = _fitting(rows, _DETAIL_ROOM)
    if len(shown) < len(rows):
        shown.append(_cells([f"and {len(rows) - len(shown)} more", *[""] * 6]))
    header = "| Metric | Now | Baseline | Change | Interval | Allowed | Verdict |"
    return "\n".join([header, "|---|--:|--:|--:|--:|--:|---|", *shown]) if rows else ""


def _command(result: Result) -> str:
    # Half a command would do something else, so a long one is left out, never clipped.
    if not result.command or len(result.command) > _COMMAND_LENGTH:
        return ""
    command = printable(result.command)
    fence = _backticks(command, least=3)
    verb = "record a baseline" if result.verdict == "not-compared" else "accept this"
    return f"To {verb}:\n\n{fence}sh\n{command}\n{fence}"


def _remarks(quiet: Sequence[tuple[str, Result]]) -> Iterator[str]:
    """What passing tests have to say, once each: an upgrade is the same line on every test."""
    about: dict[str, list[str]] = {}
    for title, result in quiet:
        replaced = [f"baseline {result.replaces}"] if result.replaces else []
        for remark in (*replaced, *(f"changed: {line}" for line in result.changed), *result.notes):
            about.setdefault(remark, []).append(title)
    for remark, names in about.items():
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        yield f"{_code(_clip(names[0], _ID_LENGTH))}{more}: {_prose(remark)}"


def _left_out(rows: int, details: int) -> str:
    parts = [f"{rows:,} more results"] * bool(rows) + [f"the details of {details}"] * bool(details)
    if not parts:
        return ""
    return (
        f"Left out to fit a comment: {', and '.join(parts)}. "
        "The counts above are complete, and the JSON and HTML reports hold every result."
    )


def _table(rows: Sequence[str]) -> str:
    return "\n".join([_HEADER, *rows]) if rows else ""


def _cells(cells: Iterable[str]) -> str:
    # A table splits at a pipe even inside a code span.
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _bullets(items: Iterable[str], room: int, noun: str) -> str:
    lines = [f"- {item}" for item in items]
    shown = _fitting(lines, room)
    if len(shown) < len(lines):
        shown.append(f"- and {len(lines) - len(shown):,} more {noun}, left out to fit a comment")
    return "\n".join(shown)


def _fold(summary: str, blocks: Sequence[str]) -> str:
    body = "\n\n".join(block for block in blocks if block)
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _fitting(blocks: Iterable[str], room: int) -> list[str]:
    kept = []
    for block in blocks:
        room -= len(block.encode()) + 2
        if room < 0:
            break
        kept.append(block)
    return kept


def _room(blocks: Sequence[str]) -> int:
    return _LIMIT - sum(len(block.encode()) + 2 for block in blocks)


def _prose(line: str) -> str:
    """Words that GitHub would act on go into code spans: a backslash does not stop a mention."""
    words = re.findall(r"`[^`]+`[,;]?(?!\S)|\S+", printable(_clip(line, _LINE_LENGTH)))
    shown = []
    for word in words:
        core = word.rstrip(",;")
        code = _code(core[1:-1] if re.fullmatch("`[^`]+`", core) else core)
        shown.append(code + word[len(core) :] if _ACTIVE.search(core) else word)
    if words and re.fullmatch(r"-+|\+|\d+[.)]", words[0]):  # It would open a list or a rule.
        shown[0] = _code(words[0])
    return " ".join(shown)


def _code(content: str) -> str:
    content = printable(content) or " "
    fence = _backticks(content, least=1)
    pad = " " if content[0] in "` " or content[-1] in "` " else ""
    return f"{fence}{pad}{content}{pad}{fence}"


def _backticks(content: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])


def _clip(line: str, most: int) -> str:
    """Both ends stay, because ids of one test differ at the end."""
    if len(line) <= most:
        return line
    return f"{line[: most // 2]}\N{HORIZONTAL ELLIPSIS}{line[1 - most // 2 :]}"
