"""The probability that a change at the end of the history still holds some periods later."""

import numpy as np

from lagwise.models.preprocessing.events import EventKind, EventSet
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array

# The fraction of temporary changes that last d periods is d to minus a power.
DURATION_EXPONENT = 1.0
OUTAGE_DURATION_EXPONENT = 2.5  # Most runs of zeros are dropouts of a period or two.
# The fraction of changes that are permanent.
PERMANENT_FRACTION = 0.005
COARSE_PERMANENT_FRACTION = 0.1  # In weekly or coarser data, where one period already is a long time.
OUTAGE_PERMANENT_FRACTION = 0.001
DRIFT_PERMANENT_FRACTION = 0.4  # In a random walk.
RECOVERY_PERMANENT_FRACTION = 0.9  # Of those that reverse the last level shift,
MAX_RECOVERY_RATIO = 1.3  # by at most this multiple of its logarithm.
MIN_CONTINUATION_FACTOR = 0.03  # It multiplies the probability that a change reaches its second period.
CONTINUATION_PER_PERMANENT = 4
MAX_COARSE_YEAR = 100  # In periods.
PRIOR_EVENT_COUNT = 4  # The prior counts as this many of the series' own earlier changes.
CONFIRMATION_EXPONENT = 4  # The probability rises to one as the duration nears the confirmation length.
RELAUNCH_PROBABILITY = 0.02  # For a series that has only just been confirmed as discontinued.


def compute_persistence(
    events: EventSet, index: int, random_walk_fraction: float, scales: TimeScales, step: Array
) -> Array:
    """Return the probability that the ongoing event at `index` still holds at each `step` after its end.

    It is the ratio of a survival function at the future and at the present duration. That function mixes a prior
    with the durations of the series' earlier events.
    """
    duration = float(events.end[index] - events.start[index])
    if events.kind[index] == EventKind.DISCONTINUED.value:
        return np.full(step.shape, 1 - RELAUNCH_PROBABILITY * min(scales.confirmation_length / duration, 1))
    factor = events.factor[index]
    own = events.select_events((events.row == events.row[index]) & events.is_target_event & ~events.is_ongoing)
    shifts = own.select_events(own.is_shift & (factor > 0))
    ended = own.select_events(~own.is_shift & (own.factor == own.factor) & ((own.factor == 0) == (factor == 0)))
    ended_durations = np.sort(ended.end - ended.start)
    exponent, permanent = _select_prior(factor, random_walk_fraction, scales)
    # A single value is more probably wrong than the start of a change, and the more so the higher it is.
    continuation_factor = (
        min(MIN_CONTINUATION_FACTOR + CONTINUATION_PER_PERMANENT * permanent, 1) / max(factor, 1) ** 0.75
    )
    if len(shifts) and shifts.start[-1] > events.start[index] - scales.max_regime_length:
        is_recovery = 0 < -np.log(factor) / np.log(shifts.factor[-1]) < MAX_RECOVERY_RATIO
        permanent = RECOVERY_PERMANENT_FRACTION if is_recovery else permanent

    def compute_survival(durations: Array) -> Array:
        observed_count = len(ended) - ended_durations.searchsorted(durations) + len(shifts)
        survival = permanent + (1 - permanent) * durations**-exponent
        return (PRIOR_EVENT_COUNT * survival + observed_count) * np.where(durations > 1, continuation_factor, 1)

    ratio = compute_survival(duration + step) / compute_survival(np.array(duration))
    confirmed_fraction = min(duration / scales.confirmation_length, 1) ** CONFIRMATION_EXPONENT
    return confirmed_fraction + (1 - confirmed_fraction) * ratio


def _select_prior(factor: float, random_walk_fraction: float, scales: TimeScales) -> tuple[float, float]:
    """Return the duration exponent and the permanent fraction of changes by `factor`."""
    if factor == 0:
        return OUTAGE_DURATION_EXPONENT, OUTAGE_PERMANENT_FRACTION
    permanent = COARSE_PERMANENT_FRACTION if 0 < scales.year < MAX_COARSE_YEAR else PERMANENT_FRACTION
    return DURATION_EXPONENT, permanent + DRIFT_PERMANENT_FRACTION * random_walk_fraction
