"""This module fits level and sloping pieces to a series of logs, ignoring its spikes."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from scipy.special import bdtrc

from .windows import Floats

Places = NDArray[np.intp]

EXACT = 1e-6
"""This stands in for the noise of a series that has none."""

LEAST_RUNS = 3
"""A new level needs this many runs. Fewer count as a spike."""

_STEP_PRICE, _SLOPE_PRICE = 3.6, 2.6
"""A step or a slope must explain this many variances, times the log of the series' length."""

_SPIKE = 2.5
"""A point is pulled in to this many standard deviations from its neighbours' median."""

_BY_CHANCE = 0.002
"""This is the accepted chance that spikes pass for a level anywhere in a series."""

_REACH, _BANDWIDTH = 12, 0.3
"""A step may move by `_REACH` points. The noise's density is smoothed over `_BANDWIDTH` of it."""

_MOST_CANDIDATES = 400


@dataclass(frozen=True)
class Fit:
    """A fit has a value for each point. Its `steps` index the first points of new levels."""

    curve: Floats
    steps: list[int]


def noise(logs: Floats) -> float:
    """Estimate the standard deviation about the level from the jumps between neighbours.

    A change of level does not inflate it. A high quantile sees a second mode, as a median does not.
    """
    jumps = np.abs(np.diff(logs))
    return max(EXACT, float(np.quantile(jumps, 0.8, method="lower")) / 1.812) if len(jumps) else 0


def fit(logs: Floats, runs: Places) -> Fit:
    """Fit a series in which point `i` is the median of `runs[i]` runs."""
    if len(logs) < 2:
        return Fit(logs, [])
    spread = noise(logs)
    calm = _without_spikes(logs, runs, spread)
    variance = spread**2 * (1 + 10 / len(logs))  # A short series understates its noise.
    found = _pieces(calm, runs, variance)
    if (lasting := _lasting_variance(calm - found.curve)) > variance:
        found = _pieces(calm, runs, variance := lasting)
    for _ in range(len(found.steps)):
        if not (doubtful := _run_of_spikes(logs, found)):
            break
        start, end, level = doubtful
        calm[start:end] = level
        found = _pieces(calm, runs, variance)
    return _placed(logs, found, spread)


def _placed(logs: Floats, found: Fit, spread: float) -> Fit:
    """Move each step to where this series' own noise, with its skew, makes it likeliest."""
    curve, steps = found.curve.copy(), list(found.steps)
    seen = np.quantile(logs - curve, np.linspace(0, 1, 100)) if steps else logs

    def likelihood(residuals: Floats) -> Floats:
        kernels = np.exp(-0.5 * ((residuals[:, None] - seen) / (_BANDWIDTH * spread)) ** 2)
        return np.asarray(np.log(kernels.mean(axis=1) + 1e-3))

    for index, at in enumerate(found.steps):
        left, right = [0, *steps][index], [*steps, len(logs)][index + 1]
        reach = min(_REACH, (at - left) // 3, (right - at) // 3)
        near, old, new = slice(at - reach, at + reach), curve[at - 1], curve[at]
        odds = np.cumsum([0, *(likelihood(logs[near] - old) - likelihood(logs[near] - new))])
        mass = np.cumsum(np.exp(odds - odds.max()))
        steps[index] = best = at - reach + int(np.searchsorted(mass, mass[-1] / 2))
        curve[at:best], curve[best:at] = old, new
    return Fit(curve, steps)


def _without_spikes(logs: Floats, runs: Places, spread: float) -> Floats:
    width = min(2 * LEAST_RUNS - 1, len(logs))
    medians = np.median(np.lib.stride_tricks.sliding_window_view(logs, width), axis=1)
    near = np.pad(medians, ((width - 1) // 2, width // 2), "edge")
    clipped = np.clip(logs, near - _SPIKE * spread, near + _SPIKE * spread)
    return np.where(runs >= LEAST_RUNS, logs, clipped)


def _lasting_variance(residuals: Floats) -> float:
    """Return the variance, raised where noise comes in spells and so averages out slowly."""
    variance = float(residuals @ residuals) / len(residuals)
    echo = float(residuals[1:] @ residuals[:-1]) / len(residuals) / max(variance, EXACT**2)
    echo = min(0.9, max(0.0, echo))
    return variance * (1 + echo) / (1 - echo)


def _candidates(logs: Floats, variance: float) -> Places:
    """Find the places where the means of two adjoining windows, of any size, differ most."""
    count, sums = len(logs), np.concatenate([[0], np.cumsum(logs)])
    at, strength = np.arange(1, count), np.zeros(count - 1)
    for width in (2**power for power in range(count.bit_length())):
        left, right = np.minimum(at, width), np.minimum(count - at, width)
        gap = (sums[at + right] - sums[at]) / right - (sums[at] - sums[at - left]) / left
        score = gap**2 / (1 / left + 1 / right) / variance
        peaks = score == maximum_filter1d(score, width + 1 - width % 2)
        strength = np.maximum(strength, np.where(peaks, score, 0))
    best = np.argsort(-strength)[:_MOST_CANDIDATES]
    return np.concatenate([[0], np.sort(at[best[strength[best] > 8]]), [count]])


def _pieces(logs: Floats, runs: Places, variance: float) -> Fit:
    """Find the cheapest way to cut the series into pieces, by dynamic programming."""
    count, centred = len(logs), logs - np.median(logs)
    cuts, price = _candidates(centred, variance), variance * math.log(max(count, 20))

    def between(values: Floats | Places) -> Floats:
        sums = np.concatenate([[0], np.cumsum(values, dtype=float)])[cuts]
        return np.asarray(sums[None] - sums[:, None])

    length, total = np.maximum(between(np.ones(count)), 1), between(centred)
    moment = between(centred * np.arange(count)) - (cuts[None] + cuts[:, None] - 1) / 2 * total
    slopes = moment / np.maximum(length * (length**2 - 1) / 12, 1)
    gains = np.where(length >= 2 * LEAST_RUNS, slopes * moment - _SLOPE_PRICE * price, 0)
    costs = _STEP_PRICE * price - total**2 / length - np.maximum(gains, 0)
    costs[between(runs) < min(LEAST_RUNS, runs.sum())] = np.inf
    least, before = np.zeros(len(cuts)), [0] * len(cuts)
    for end in range(1, len(cuts)):
        options = least[:end] + costs[:end, end]
        before[end] = int(options.argmin())
        least[end] = options[before[end]]
    curve, steps, end = np.empty(count), list[int](), len(cuts) - 1
    while end:
        start = before[end]
        offsets = np.arange(length[start, end]) - (length[start, end] - 1) / 2
        slope = slopes[start, end] if gains[start, end] > 0 else 0.0
        curve[cuts[start] : cuts[end]] = logs[cuts[start] : cuts[end]].mean() + slope * offsets
        if start:
            steps.insert(0, int(cuts[start]))
        end = start
    return Fit(curve, steps)


def _run_of_spikes(logs: Floats, found: Fit) -> tuple[int, int, float] | None:
    """Find a piece that could be spikes by chance. Return its ends and its neighbour's level."""
    residuals, pieces = logs - found.curve, list(pairwise([0, *found.steps, len(logs)]))
    for left, right in pairwise(pieces):
        is_left = left[1] - left[0] < right[1] - right[0]
        (start, end), at = left if is_left else right, right[0]
        before, after = found.curve[at - 1], found.curve[at]
        own, level = (before, after) if is_left else (after, before)
        others = np.delete(residuals, slice(start, end)) * np.sign(own - level)
        share = float(np.mean(others > abs(own - level) / 2))
        beyond = int(((logs[start:end] - (own + level) / 2) * (own - level) > 0).sum())
        if len(logs) * bdtrc(beyond - 1, end - start, share) > _BY_CHANCE and end - start < 40:
            return start, end, float(level)
    return None
