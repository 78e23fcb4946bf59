"""How far beyond its training values a positive measurement may plausibly lie.

Another unit multiplies a value, so the limits are set on the log scale. There the tail
of a laboratory value falls off exponentially, or faster. If the k most extreme of n
values lie on average b beyond the next one (Hill, 1975), a new value passes the most
extreme by m * b with a probability of about

    (1 + m / k) ^ -k / (n + 1)

Each function takes objects x columns values, with each column sorted.
"""

import numpy as np

from protolvq.dataset.arrays import Floats

# With fewer values, no tail is estimated.
_FEWEST_VALUES = 30
_FEWEST_IN_TAIL = 10
# A value may always be this many times more extreme than any in training, and m is at
# least this, since the rare values of a large cohort may be its most telling ones.
_SMALLEST_FACTOR = 3
_SMALLEST_MULTIPLE = 2
# Keeps exp from overflowing.
_LARGEST_LOG = 100


def log_ceilings(ordered: Floats, false_alarms: float) -> Floats:
    """Give each column's highest plausible value, or infinity where it has none."""
    factors = _factors(ordered[::-1], false_alarms)
    return np.where(np.isnan(factors), np.inf, ordered[-1] * factors)


def log_floors(ordered: Floats, false_alarms: float) -> Floats:
    """Give each column's lowest plausible value, or -infinity where it has none."""
    floors = ordered[0] / _factors(ordered, false_alarms)
    # A value near a floor below half a step would be written as 0, which must pass.
    steps = np.diff(ordered[: _tail_size(len(ordered)) + 1], axis=0)
    finest_step = steps.min(axis=0, where=steps > 0, initial=np.inf)
    return np.where(floors > finest_step / 2, floors, -np.inf)


def _tail_size(n_values: int) -> int:
    return max(_FEWEST_IN_TAIL, int(np.sqrt(n_values)))


def _factors(extreme_first: Floats, false_alarms: float) -> Floats:
    """Give exp(m * b) for each column, or NaN where its tail is not all positive."""
    n_values, n_columns = extreme_first.shape
    if n_values < _FEWEST_VALUES:
        return np.full(n_columns, np.nan)
    size = _tail_size(n_values)
    tail = extreme_first[: size + 1]
    logs = np.log(np.where(tail > 0, tail, np.nan))
    mean_excess = np.abs(logs[:-1] - logs[-1]).mean(axis=0)

    multiple = size * (((n_values + 1) * false_alarms) ** (-1 / size) - 1)
    margins = max(multiple, _SMALLEST_MULTIPLE) * mean_excess
    return np.asarray(np.exp(margins.clip(np.log(_SMALLEST_FACTOR), _LARGEST_LOG)))
