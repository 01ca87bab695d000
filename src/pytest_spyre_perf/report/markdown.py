"""Results as a pull-request comment, and the wording that the HTML page shares with it."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..model import Result, Results
from ..text.quantities import printable
from . import causes, metrics, notes, sweeps, text
from .plan_overview import plan_overview
from .text import QUIET

MARKER = "<!-- pytest-spyre-perf -->"
"""A workflow finds the comment to update by this first line."""

NO_TESTS = 5
"""pytest exits with this status where it selected nothing, as in an empty CI shard."""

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
# GitHub acts on Markdown, HTML, mathematics, emoji, mentions, issue references and bare links.
_ACTIVE = re.compile(r"[\\`*_\[\]<&|~$@#]|^>|:\S|www\.|\bgh-\d", re.IGNORECASE)


@dataclass(frozen=True)
class RunOutcome:
    """A whole run at a glance. No text in it comes from a test."""

    tone: Literal["fail", "warn", "pass"]
    headline: str
    remarks: tuple[str, ...]


def render(results: Results) -> str:
    """Return the comment, worst first. What does not fit is dropped from the end, and counted."""
    ordered = text.worst_first(results.results)
    named = list(zip(titles(ordered), ordered, strict=True))
    loud = [(title, r) for title, r in named if r.failed or r.verdict not in QUIET]
    quiet = [(title, r) for title, r in named if not r.failed and r.verdict in QUIET]

    repeats = sweeps.repeats(ordered)
    blocks = [_heading(results), _bullets(map(_prose, run_notes(results)), _NOTES_ROOM, "notes")]
    rows = _fitting((_row(*pair) for pair in loud), _TABLE_ROOM)
    replaced = ((title, f"baseline {r.replaces}") for title, r in quiet if r.replaces)
    blocks += [_table(rows), _bullets(_once_each(replaced), _NOTES_ROOM, "baselines")]
    details = _fitting(
        (_details(t, r, repeat=id(r) in repeats) for t, r in loud[: len(rows)]), _room(blocks)
    )
    blocks += details
    # A passing test never takes the room of a worse one.
    said = [(title, f"changed: {line}") for title, r in quiet for line in r.changed]
    said += [(title, note) for title, r in quiet for note in r.notes]
    remarks = _bullets(_once_each(said), _NOTES_ROOM, "notes")
    room = _room([*blocks, remarks]) if len(details) == len(loud) else 0
    if rest := _fitting((_row(*pair) for pair in quiet), room):
        counts = text.counts([result for _, result in quiet]) + (", with notes" if said else "")
        blocks.append(_fold(counts, [_table(rest), remarks]))
    blocks.append(_left_out(len(named) - len(rows) - len(rest), len(rows) - len(details)))
    return "\n\n".join(block for block in blocks if block) + "\n"


def run_notes(results: Results) -> list[str]:
    """Return what there is to say about a run as a whole."""
    ordered = text.worst_first(results.results)
    changes = text.baseline_changes(results)
    return [*plan_overview(ordered), *results.notes, *changes, *sweeps.remarks(ordered)]


def outcome(results: Results) -> RunOutcome:
    """A run is green only where pytest passed, something was measured, and all of it was fine."""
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
        return RunOutcome("fail", f"{failed:,} of {len(every):,} failed", tuple(remarks))
    if code not in (0, NO_TESTS):
        headline = "The run failed" if every else "The run failed, and nothing was measured"
        return RunOutcome("fail", headline, tuple(remarks))
    if not every:
        return RunOutcome("warn", "Nothing was measured", tuple(remarks))
    if doubtful or code:
        return RunOutcome("warn", "No failures, but worth a look", tuple(remarks))
    return RunOutcome("pass", "Passed", tuple(remarks))


def devices(results: Sequence[Result]) -> list[str]:
    """Name the devices that were measured on, as people write them."""
    return sorted({_DEVICES.get(r.device, r.device) for r in results if r.device})


def titles(results: Sequence[Result]) -> list[str]:
    """Label each result, with its device, commit and date where the results have several."""
    several = len(devices(results)) > 1
    return [
        text.label(r)
        + (f" on {devices([r])[0]}" if several and r.device else "")
        + (f" at {r.commit[:12]}" if r.commit else "")
        + (f", {r.date[:16].replace('T', ' ')}" if r.date else "")
        for r in results
    ]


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
    if lead := metrics.leading(result):
        row, least = metrics.cells(*lead), metrics.sensitivity(result)
        change = f"{row.change} ({row.interval})" if row.change and row.interval else row.change
        allowed = f"{row.allowed} (would catch {least})" if least else row.allowed
        cells += map(_prose, (row.label, row.now, row.baseline, change or row.interval, allowed))
    return _cells(cells + [""] * (7 - len(cells)))


def _verdict(result: Result) -> str:
    if result.failed:
        return f"{_SIGNS['fail']} **{result.verdict}**"
    return result.verdict + (" (accepted)" if result.accepted else "")


def _details(title: str, result: Result, *, repeat: bool) -> str:
    """Fold what a terminal's failure says. A `repeat` leaves its causes to a worse result."""
    lines = []
    shown = [] if repeat else causes.leading(result)
    for cause in (*shown, *filter(None, [causes.remainder(result, shown)])):
        place = (_code(_clip(part, _LINE_LENGTH)) for part in (cause.source, cause.code) if part)
        said = (*causes.describe(cause).split("   "), causes.callers(cause))
        effect = _prose("; ".join(filter(None, said)))
        lines.append(" ".join(("**Where:**", *place, effect)))
    facts = text.facts(result, verbose=False)
    lines += [f"**{heading.title()}:** {_prose(line)}" for heading, line in facts]
    for heading, path in text.files(result)[:1]:
        lines.append(f"**{heading.title()}:** {_code(_clip(path, _LINE_LENGTH))}")
    blocks = [
        f"**{result.verdict}:** {_prose(result.reason)}",
        _bullets(lines, _DETAIL_ROOM, "lines"),
        _command(result),
        _metrics(result),
    ]
    # Markdown is not read inside <summary>, so this one place takes HTML's escaping.
    name = html.escape(printable(_clip(title, _ID_LENGTH)), quote=False)
    return _fold(f"<code>{name}</code> {result.verdict}", blocks)


def _metrics(result: Result) -> str:
    """List the telling metrics, unless there is only the one that the main table has."""
    names = text.telling_metrics(result)
    rows = [
        _cells(
            map(_prose, (row.label, row.now, row.baseline, row.change, row.allowed, row.verdict))
        )
        for row in (metrics.cells(name, result.metrics[name]) for name in names)
    ]
    shown = _fitting(rows, _DETAIL_ROOM)
    if len(shown) < len(rows):
        shown.append(_cells([f"and {len(rows) - len(shown)} more", *[""] * 5]))
    header = "| Metric | Now | Baseline | Change | Allowed | Verdict |"
    return "\n".join([header, "|---|--:|--:|--:|--:|---|", *shown]) if len(rows) > 1 else ""


def _command(result: Result) -> str:
    # Half a command would do something else, so a long one is left out, never clipped.
    if not result.command or len(result.command) > _COMMAND_LENGTH:
        return ""
    command = printable(result.command)
    fence = _backticks(command, least=3)
    verb = "record a baseline" if text.command_verb(result) == "record" else "accept this"
    return f"To {verb}:\n\n{fence}sh\n{command}\n{fence}"


def _once_each(remarks: Iterable[tuple[str, str]]) -> Iterator[str]:
    for title, more, remark in notes.grouped(remarks):
        yield f"{_code(_clip(title, _ID_LENGTH))}{more}: {_prose(remark)}"


def _left_out(rows: int, details: int) -> str:
    parts = [f"{rows:,} more results"] if rows else []
    if details:
        parts.append(f"the details of {details}")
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
    words = re.findall(r"`[^`]+`[,;:]?(?!\S)|\S+", printable(_clip(line, _LINE_LENGTH)))
    shown = []
    for word in words:
        core = word.rstrip(",;:")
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
    """Cut out the middle, because the ids of one test's cases differ at the end."""
    if len(line) <= most:
        return line
    return f"{line[: most // 2]}\N{HORIZONTAL ELLIPSIS}{line[1 - most // 2 :]}"
