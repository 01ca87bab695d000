"""The thresholds that decide how long to measure, and what the verdict is, each with its reason.

Noise floors belong to a metric, and are in `metrics.py`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """The benchmarks pass in a changed copy to see what a threshold is worth."""

    # When a verdict is read. Each tuple says how many rounds are added before each further look.
    more_processes: tuple[int, ...] = (2, 3, 4)
    """The first process can pass a test, and three is the least that outvotes a wild one."""
    more_pairs: tuple[int, ...] = (2, 2, 4)
    """Pairs come in twos, so that each side goes first equally often."""
    more_in_place: tuple[int, ...] = (1, 1)
    """These are further rounds in one process, for where no other can run."""
    recorded: int = 3
    """A baseline has this many processes, and twice as many where their spread is wide."""
    first_look: float = 0.5
    """One process passes a host time by itself only within this share of the tolerance."""
    ageing: float = 0.3
    """The log ratio by which the host's speed can move since a recording, unseen by any probe."""
    confidence: float = 0.995
    """Two-sided, at each look. `benchmarks/gate/simulate.py` has the rates of the whole."""
    least_degrees: int = 4
    """Of freedom, for a spread. With fewer processes, Student's t would allow no verdict at all."""
    pair_floor: float = 0.015
    """Least spread between the ratios of processes that took turns: their memory layouts differ."""

    # How long to sample.
    first_sampling_s: float = 0.55
    """With warm-up and the trace, a passing test then takes about a second."""
    sampling_s: float = 1.0
    """For a baseline or a suspect. A machine's slow spells often last less than this."""
    in_place_s: float = 2.0
    """For each further round in one process, which has to stand in for other processes."""
    patience_s: float = 3.0
    """How long a drift may take to end, and the turns of one pair may last."""
    least_calls: tuple[tuple[int, float], ...] = ((100, 1.0), (12, 3.0))
    """Calls that are worth waiting this many seconds for, to meet a cost that few of them pay."""
    least_samples: int = 5
    """Fewer would not tell a long call from a usual one."""
    turns: int = 16
    """For each side of a pair. Their median ratio is then as exact as `pair_floor`."""
    turn_s: float = 0.015
    """Short enough that opposite turns meet the same machine."""
    crowded: float = 0.3
    """The share of queueing from which a process counts as crowded out."""

    # Long calls.
    long_call: float = 1.3
    """A call this many times longer than its neighbours is set apart, to see whether it recurs."""
    cold_call: float = 3.0
    """The same for a call whose caches were emptied, by a move or by another process."""
    recurs_after: int = 3
    """Long calls of one size that show how often they come. Two already count as a cost."""
    worth_waiting: float = 0.04
    """A long call prolongs sampling while it is more than this share of the time sampled."""
    longest_wait_s: float = 10.0
    """And for no longer than this."""

    # The machine's state.
    stretches: int = 12
    """Rows of probe times that a process keeps. More did not sharpen the fit."""
    little_queueing: float = 0.03
    """Waiting for a CPU for less than this share of the time is the same as not waiting."""
    alike: float = 0.05
    """Stretches whose probes are within this log ratio met the same machine."""
    quiet_share: float = 0.15
    """Both sides are brought to the quietest this share of the baseline's stretches."""
    own_load: float = 0.1
    """Probes are void if the workload's threads or children use this share of a CPU meanwhile."""
    negligible: float = 0.02
    """A change of CPU or estimated device time under this share of wall time counts as none."""
    worst_disturbance: float = 2.0
    """A limit is not missed by this ratio by chance, and this much queueing spoils a baseline."""
    noticeable_queueing: float = 0.1
    """Queueing that could have cost less than this log ratio is not worth a word."""
    other_work: float = 4.0
    """Processes this far apart did different work. No disturbance seen came near it."""

    # The priced change.
    price_error: float = 0.3
    """The log ratio by which a price can err: a copy and a product feel neighbours unequally."""
    enough_control: float = 0.3
    """The share of a call that must be unchanged to show the machine's speed well."""
    uncontrolled_error: float = 0.5
    """What is added to that ratio where nothing shows it. Speed was seen to vary 1.7x."""
    python_error: float = 0.06
    """Of the time between ops, the share by which it can be out."""
    kernel_price_error: float = 0.02
    """The same for traced kernels: three times their spread."""
    explains: float = 0.4
    """Changed work is the cause of a slowdown if it accounts for this much of it."""


DEFAULTS = Thresholds()
