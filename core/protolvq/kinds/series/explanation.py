"""Why a series is nearer to one prototype than to another.

The parts of a series are its stretches in time, and then its channels. Each part is
erased in turn, to see how much the answer rests on it.
"""

import math
from itertools import pairwise

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats
from protolvq.kinds.series.traces import filled
from protolvq.measures.base import object_array

MEANING = (
    "Each contribution is how much of the label's lead is lost when that stretch is "
    "straightened, or that channel flattened. They do not add up to the log odds."
)
_STRETCHES = 10
_MOST_CHANNELS_TRIED = 16
_MOST_POINTS_SHOWN = 1000


def as_json(series: Floats) -> JsonValue:
    """Give a series as a request holds it: a list of numbers, or a list of channels."""
    values: JsonValue = series[0].tolist() if len(series) == 1 else series.tolist()
    return values


def trace(role: str, name: str | None, series: Floats) -> JsonValue:
    """Give a series for drawing. Of a long one, every `step`-th point is kept."""
    step = math.ceil(series.shape[1] / _MOST_POINTS_SHOWN)
    shown = filled(series)[:, ::step]
    return {"role": role, "id": name, "step": step, "values": as_json(shown)}


def part_names(length: int, channels: list[str]) -> list[str]:
    """Name the stretches of a series, and then its channels."""
    names = [f"points {start + 1}-{end}" for start, end in stretches(length)]
    for channel in _tried_channels(len(channels)):
        names.append(f"channel {channels[channel]}")
    return names


def with_parts_erased(series: Floats) -> np.ndarray:
    """Give the series itself, and then a copy without each of its parts.

    A stretch is replaced by a straight line, and a channel by its mean.
    """
    series = filled(series)
    variants = [series]
    for start, end in stretches(series.shape[1]):
        variants.append(_straightened(series, start, end))
    for channel in _tried_channels(len(series)):
        flattened = series.copy()
        flattened[channel] = series[channel].mean()
        variants.append(flattened)
    return object_array(variants)


def part_levels(values: np.ndarray, length: int) -> list[Floats]:
    """Give the mean levels of some series in each part of a series of this `length`.

    A stretch has a table of series x channels, and a channel one of series x stretches.
    """
    bounds = np.array(stretches(length)) / length
    # Series x stretches x channels.
    means = np.array([_stretch_means(series, bounds) for series in map(filled, values)])
    levels = list(means.transpose(1, 0, 2))
    for channel in _tried_channels(means.shape[2]):
        levels.append(means[:, :, channel])
    return levels


def stretches(length: int) -> list[tuple[int, int]]:
    """Give the start and end of each stretch. A very short series has fewer."""
    edges = np.linspace(0, length, _STRETCHES + 1).astype(int)
    distinct_edges = np.unique(edges).tolist()
    return list(pairwise(distinct_edges))


def _tried_channels(count: int) -> range:
    """Give the channels that count as parts: none, if there is one or very many."""
    if 1 < count <= _MOST_CHANNELS_TRIED:
        return range(count)
    return range(0)


def _straightened(series: Floats, start: int, end: int) -> Floats:
    """Copy a series, with a straight line between the two neighbours of a stretch."""
    before = series[:, max(start - 1, 0)]
    after = series[:, min(end, series.shape[1] - 1)]
    line = np.linspace(before, after, end - start + 2, axis=1)
    result = series.copy()
    result[:, start:end] = line[:, 1:-1]
    return result


def _stretch_means(series: Floats, bounds: Floats) -> list[Floats]:
    """Give each stretch's mean by channel. `bounds` are shares of the length."""
    length = series.shape[1]
    means = []
    for start_share, end_share in bounds:
        start = int(start_share * length)
        end = int(np.ceil(end_share * length))
        means.append(series[:, start:end].mean(axis=1))
    return means
