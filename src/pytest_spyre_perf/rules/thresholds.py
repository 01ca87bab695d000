"""These thresholds decide how long to measure and what the verdict is. Each has its reason.

Noise floors belong to a metric, and are in `metrics.py`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """The benchmarks pass in a changed copy to see what a threshold is worth."""

    # When a verdict is read. Each tuple says how many rounds are added before each further look.
    more_processes: tuple[int, ...] = (2, 3, 4)
    """This many processes are added in turn. Three is the least that outvotes a wild one."""
    more_pairs: tuple[int, ...] = (2, 2, 4)
    """This many pairs are added in turn. They come in twos, so each side goes first equally
    often."""
    more_in_place: tuple[int, ...] = (1, 1)
    """These are further rounds in one process, for where no other can run."""
    recorded: int = 3
    """A baseline has this many processes, and twice as many where their spread is wide."""
    first_look: float = 0.5
    """One process passes a host time by itself only if that stays within this share of the
    tolerance."""
    ageing: float = 0.7
    """The host's speed can move by this log ratio since a recording, unseen by any probe. On a
    shared machine, unchanged code was seen to take twice as long after an hour."""
    confidence: float = 0.995
    """Each look has this two-sided confidence. `benchmarks/gate/simulate.py` has the overall
    rates."""
    least_degrees: int = 4
    """A spread has at least these degrees of freedom. With fewer, Student's t allows no verdict."""
    pair_floor: float = 0.015
    """Processes that took turns still differ by this much, because their memory layouts do."""

    # Warm-up and drift.
    least_warm_up_s: float = 0.08
    """A warm-up lasts at least this long, so that a few lucky calls cannot end it."""
    longest_warm_up_s: float = 2.0
    """A trend that outlasts this is left to sampling, which has more evidence of it."""
    settled: float = 0.05
    """A warm-up ends once its last third is less than this much faster than the one before."""
    drift: float = 0.10
    """Samples drift if they move one way by this log ratio, which is the default tolerance."""
    machine_drift: float = 0.03
    """Where the probes move the same way by this log ratio, it is the machine that drifts."""

    # How long to sample.
    first_sampling_s: float = 0.55
    """A first look samples for this long. With warm-up and the trace, a test then takes a
    second."""
    sampling_s: float = 1.0
    """A baseline or a suspect samples for this long, since a slow spell is often shorter."""
    in_place_s: float = 2.0
    """A further round in one process samples for this long, as it stands in for other processes."""
    patience_s: float = 3.0
    """A drift may take this long to end, and the turns of one pair may last this long."""
    least_calls: tuple[tuple[int, float], ...] = ((100, 1.0), (12, 3.0))
    """Sampling waits these seconds for these calls, to meet a cost that only a few calls pay."""
    least_samples: int = 5
    """With fewer samples than this, a long call could not be told from a usual one."""
    turns: int = 16
    """Each side of a pair takes this many turns, which makes their ratio as exact as
    `pair_floor`."""
    turn_s: float = 0.015
    """A turn is this short so that the two sides meet the machine in the same state."""
    crowded: float = 0.3
    """A process that queues for a CPU for this share of its time counts as crowded out."""

    # Two workloads in one process, for `compare`.
    compare_s: float = 5.0
    """The two take turns for at most this long."""
    compare_blocks: int = 6
    """The turns are split into this many blocks, which stand in for separate processes."""
    compare_floor: float = 0.005
    """This is the least spread assumed between blocks, and the precision at which timing ends."""
    compare_margin: float = 0.05
    """Timing ends early where the speed-up is this log ratio clear of what was asked for."""

    # Leaks. Growth is a leak once it has reached any one of these, where a cache would be full.
    leak_lasts_s: float = 2.0
    leak_lasts_calls: int = 20_000
    leak_lasts_mb: float = 512.0

    # Long calls.
    long_call: float = 1.3
    """A call this many times longer than its neighbours is set apart, to see whether it recurs."""
    cold_call: float = 3.0
    """A call whose caches were emptied, by a move or by another process, is set apart at this
    ratio."""
    recurs_after: int = 3
    """This many long calls of one size show how often they come. Two already count as a cost."""
    worth_waiting: float = 0.04
    """A long call prolongs sampling while it is more than this share of the time sampled."""
    longest_wait_s: float = 10.0
    """A long call prolongs sampling by no more than this."""

    # The machine's state.
    stretches: int = 12
    """A process keeps this many rows of probe times. More did not sharpen the fit."""
    little_queueing: float = 0.03
    """Waiting for a CPU for less than this share of the time is the same as not waiting."""
    alike: float = 0.05
    """Stretches whose probes are within this log ratio met the same machine."""
    quiet_share: float = 0.15
    """Both sides are corrected to the machine's state in the quietest stretches, this share of
    all."""
    own_load: float = 0.1
    """Probes are void if the workload's threads or children use this share of a CPU meanwhile."""
    negligible: float = 0.02
    """A change of CPU or estimated device time under this share of wall time counts as none."""
    worst_disturbance: float = 2.0
    """Chance never misses a limit by this ratio, and this much queueing spoils a baseline."""
    noticeable_queueing: float = 0.1
    """Queueing that could have cost less than this log ratio is not worth a word."""
    busy_machine: float = 0.4
    """The machine is busy while other programs take this share of the CPU time that is free."""
    other_work: float = 4.0
    """Processes this far apart did different work. No disturbance seen came near it."""

    # The priced change.
    price_error: float = 0.3
    """A price can err by this log ratio, because neighbours slow a copy and a product unequally."""
    enough_control: float = 0.3
    """This share of a call must be unchanged to show the machine's speed well."""
    uncontrolled_error: float = 0.5
    """This is added to a price's error where no op is unchanged. Speed was seen to vary 1.7x."""
    python_error: float = 0.06
    """The time between ops can be wrong by this share of itself."""
    kernel_price_error: float = 0.02
    """The price of traced kernels can err by this share, which is three times their spread."""
    mostly_varies: float = 0.5
    """A call has no price where more than this share of its ops differs from call to call."""
    explains: float = 0.4
    """Changed work is the cause of a slowdown if it accounts for this much of it."""


DEFAULTS = Thresholds()
