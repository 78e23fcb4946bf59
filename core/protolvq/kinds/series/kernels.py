"""Compiled loops over series.

Import this only where something is measured: numba is slow to load.

A series is channels x points. The filters work in integers, so every machine gets the
same digits.
"""

from itertools import combinations

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.runtime.compiling import compiled_exactly

_TAPS = 9
_TAPS_PER_SIDE = _TAPS // 2
# Filters x 3. A filter weighs these three taps by 2, and the other six by -1.
_POSITIVE_TAPS = np.array(list(combinations(range(_TAPS), 3)))


@compiled_exactly
def _pad_and_sum(series: Ints, dilation: int) -> tuple[Ints, Ints]:
    """Give the series between zeros, and the sum of all taps at each point.

    All filters of one dilation share both.
    """
    length = series.shape[1]
    padding = _TAPS_PER_SIDE * dilation
    padded = np.zeros((len(series), length + 2 * padding), np.int32)
    totals = np.zeros(series.shape, np.int32)
    for channel in range(len(series)):
        inner = padded[channel, padding:]
        total = totals[channel]
        for t in range(length):
            inner[t] = series[channel, t]
        for tap in range(_TAPS):
            shifted = padded[channel, tap * dilation :]
            for t in range(length):
                total[t] += shifted[t]
    return padded, totals


@compiled_exactly
def _convolve(
    padded: Ints,
    totals: Ints,
    dilation: int,
    filter_index: int,
    channels: Bools,
    out: Ints,
) -> None:
    """Write one filter's output into `out`, summed over the marked channels.

    2 * (three taps) - (the other six) = 3 * (three taps) - (all nine).
    """
    out[:] = 0
    for channel in range(len(channels)):
        if channels[channel]:
            first = padded[channel, _POSITIVE_TAPS[filter_index, 0] * dilation :]
            second = padded[channel, _POSITIVE_TAPS[filter_index, 1] * dilation :]
            third = padded[channel, _POSITIVE_TAPS[filter_index, 2] * dilation :]
            total = totals[channel]
            for t in range(len(out)):
                out[t] += 3 * (first[t] + second[t] + third[t]) - total[t]


@compiled_exactly
def response(series: Ints, dilation: int, filter_index: int, channels: Bools) -> Ints:
    """Give one filter's output at each point, summed over the marked channels."""
    out = np.empty(series.shape[1], np.int32)
    padded, totals = _pad_and_sum(series, dilation)
    _convolve(padded, totals, dilation, filter_index, channels, out)
    return out


@compiled_exactly
def pooled(
    series: Ints, dilations: Ints, counts: Ints, channels: Bools, thresholds: Ints
) -> Floats:
    """Run every filter over a series, and pool its output above each threshold.

    The arguments after `series` are the fields of `convolutions.Filters`.

    Returns
    -------
    ndarray
        3 x thresholds: the share of points above the threshold, their mean excess, and
        their mean place, from -0.5 at the start of the series to 0.5 at its end.
    """
    length = series.shape[1]
    features = np.empty((3, len(thresholds)), np.float32)
    out = np.empty(length, np.int32)
    feature = 0
    for index, dilation in enumerate(dilations):
        padded, totals = _pad_and_sum(series, dilation)
        overhang = _TAPS_PER_SIDE * dilation
        for filter_index in range(len(_POSITIVE_TAPS)):
            used = channels[index, filter_index]
            _convolve(padded, totals, dilation, filter_index, used, out)

            # Every other filter ignores the points at which it hangs over an end.
            margin = 0
            if (index + filter_index) % 2 and length > 2 * overhang:
                margin = overhang
            output = out[margin : length - margin]
            n_points = len(output)

            for _ in range(counts[index]):
                threshold = thresholds[feature]
                n_above = 0
                excess_sum = 0
                place_sum = 0
                for t in range(n_points):
                    if output[t] > threshold:
                        n_above += 1
                        excess_sum += output[t] - threshold
                        place_sum += t
                divisor = max(n_above, 1)
                # The sum of t - (n_points - 1) / 2, doubled so that it is an integer.
                centred_sum = 2 * place_sum - n_above * (n_points - 1)
                features[0, feature] = n_above / n_points
                features[1, feature] = excess_sum / divisor
                features[2, feature] = centred_sum / (2 * n_points * divisor)
                feature += 1
    return features


@compiled_exactly
def dtw_distance(first: Floats, second: Floats, window: float) -> float:
    """Give the distance between two series under dynamic time warping.

    It is the root of the least sum of squared gaps over all alignments in a band (Sakoe
    and Chiba 1978), which is the root of the last D in::

        D[i, j] = |first[:, i] - second[:, j]|^2
                  + min(D[i - 1, j - 1], D[i - 1, j], D[i, j - 1])

    The band reaches as far as the share `window` of the longer series, plus the
    difference in length.
    """
    n_rows = first.shape[1]
    n_columns = second.shape[1]
    radius = int(window * max(n_rows, n_columns))
    behind = radius + max(n_rows - n_columns, 0)
    ahead = radius + max(n_columns - n_rows, 0)

    # One row of D, which is updated in place: costs[j + 1] is D[i, j].
    costs = np.full(n_columns + 1, np.inf)
    costs[0] = 0
    buffer = np.empty(n_columns)
    for i in range(n_rows):
        start = max(i - behind, 0)
        end = min(i + ahead + 1, n_columns)
        band = costs[start + 1 : end + 1]

        squares = buffer[: end - start]
        squares[:] = 0
        for channel in range(len(first)):
            value = first[channel, i]
            others = second[channel, start:end]
            for j in range(len(squares)):
                squares[j] += (value - others[j]) ** 2

        diagonal = costs[start]
        left = np.inf
        costs[start] = np.inf
        for j in range(len(band)):
            above = band[j]
            left = min(min(diagonal, above), left) + squares[j]
            band[j] = left
            diagonal = above
    return float(np.sqrt(costs[n_columns]))
