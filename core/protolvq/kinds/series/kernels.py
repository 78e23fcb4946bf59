"""Compiled loops over series. Import this only where something is measured: numba is slow to load.

A series is channels x points. The filters work in integers, so every machine gets the same digits.
"""

from itertools import combinations

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.runtime.compiling import compiled_exactly

# A filter has nine taps: 2 at these three, and -1 at the other six.
_PEAKS = np.array(list(combinations(range(9), 3)))


@compiled_exactly
def _spread_out(series: Ints, dilation: int) -> tuple[Ints, Ints]:
    """The series between zeros, and the sum of the nine taps at each point, which all filters share."""
    length = series.shape[1]
    padded = np.zeros((len(series), length + 8 * dilation), np.int32)
    totals = np.zeros(series.shape, np.int32)
    for channel in range(len(series)):
        line, total = padded[channel, 4 * dilation :], totals[channel]
        for t in range(length):
            line[t] = series[channel, t]
        for tap in range(9):
            line = padded[channel, tap * dilation :]
            for t in range(length):
                total[t] += line[t]
    return padded, totals


@compiled_exactly
def _respond(
    padded: Ints, totals: Ints, dilation: int, shape: int, channels: Bools, out: Ints
) -> None:
    out[:] = 0
    for channel in range(len(channels)):
        if channels[channel]:
            first = padded[channel, _PEAKS[shape, 0] * dilation :]
            second = padded[channel, _PEAKS[shape, 1] * dilation :]
            third = padded[channel, _PEAKS[shape, 2] * dilation :]
            total = totals[channel]
            for t in range(len(out)):
                out[t] += 3 * (first[t] + second[t] + third[t]) - total[t]


@compiled_exactly
def response(series: Ints, dilation: int, shape: int, channels: Bools) -> Ints:
    """One filter's output at each point, summed over the marked channels."""
    out = np.empty(series.shape[1], np.int32)
    padded, totals = _spread_out(series, dilation)
    _respond(padded, totals, dilation, shape, channels, out)
    return out


@compiled_exactly
def pooled(
    series: Ints, dilations: Ints, counts: Ints, channels: Bools, thresholds: Ints
) -> Floats:
    """3 x thresholds: how often a filter's output is above the threshold, by how much, and where.

    Each filter has `counts[i]` thresholds at `dilations[i]`. `channels` is dilations x filters x channels.
    """
    length = series.shape[1]
    features, out, feature = (
        np.empty((3, len(thresholds)), np.float32),
        np.empty(length, np.int32),
        0,
    )
    for step, dilation in enumerate(dilations):
        padded, totals = _spread_out(series, dilation)
        for shape in range(len(_PEAKS)):
            _respond(padded, totals, dilation, shape, channels[step, shape], out)
            # Every other filter ignores the points at which it hangs over an end.
            margin = 4 * dilation if (step + shape) % 2 and length > 8 * dilation else 0
            seen = out[margin : length - margin]
            for _ in range(counts[step]):
                threshold, above, excess, places = thresholds[feature], 0, 0, 0
                for t in range(len(seen)):
                    if seen[t] > threshold:
                        above += 1
                        excess += seen[t] - threshold
                        places += t
                features[0, feature] = above / len(seen)
                features[1, feature] = excess / max(above, 1)
                features[2, feature] = (2 * places - above * (len(seen) - 1)) / (
                    2 * len(seen) * max(above, 1)
                )
                feature += 1
    return features


@compiled_exactly
def warped(first: Floats, second: Floats, window: float) -> float:
    """The root of the least sum of squared gaps over all alignments of two series within the window."""
    rows, columns = first.shape[1], second.shape[1]
    reach = int(window * max(rows, columns))
    behind, ahead = reach + max(rows - columns, 0), reach + max(columns - rows, 0)
    # costs[j + 1] is the best alignment that ends at point j of the second series.
    costs, gaps = np.full(columns + 1, np.inf), np.empty(columns)
    costs[0] = 0
    for i in range(rows):
        start, end = max(i - behind, 0), min(i + ahead + 1, columns)
        band, squares = costs[start + 1 : end + 1], gaps[: end - start]
        squares[:] = 0
        for channel in range(len(first)):
            value, others = first[channel, i], second[channel, start:end]
            for j in range(len(squares)):
                squares[j] += (value - others[j]) ** 2
        diagonal, left = costs[start], np.inf
        costs[start] = np.inf
        for j in range(len(band)):
            above = band[j]
            left = min(min(diagonal, above), left) + squares[j]
            band[j], diagonal = left, above
    return float(np.sqrt(costs[columns]))
