"""Why a series is nearer to one prototype than to another."""

from itertools import pairwise

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats
from protolvq.kinds.series.traces import filled
from protolvq.measures.base import object_array

_STRETCHES = 10
_MOST_CHANNELS_TRIED = 16
_MOST_POINTS_SHOWN = 1000
MEANING = (
    "Each contribution is how much of the label's lead is lost when that stretch is straightened, or that channel "
    "flattened. They do not add up to the log odds."
)


def as_json(series: Floats) -> JsonValue:
    """Give a series as a request holds it: a list of numbers, or a list of channels."""
    values: JsonValue = (series[0] if len(series) == 1 else series).tolist()
    return values


def trace(role: str, name: str | None, series: Floats) -> JsonValue:
    """Give a series for drawing. Of a long one, every `step`-th point is kept."""
    step = -(-series.shape[1] // _MOST_POINTS_SHOWN)
    return {
        "role": role,
        "id": name,
        "step": step,
        "values": as_json(filled(series)[:, ::step]),
    }


def _stretches(length: int) -> list[tuple[int, int]]:
    return list(
        pairwise(np.unique(np.linspace(0, length, _STRETCHES + 1).astype(int)).tolist())
    )


def _tried_channels(count: int) -> range:
    return range(count if 1 < count <= _MOST_CHANNELS_TRIED else 0)


def part_names(length: int, channels: list[str]) -> list[str]:
    """Name the stretches of a series, and then its channels."""
    stretches = [f"points {start + 1}-{end}" for start, end in _stretches(length)]
    return stretches + [
        f"channel {channels[each]}" for each in _tried_channels(len(channels))
    ]


def variants(series: Floats) -> np.ndarray:
    """Give the series itself, then with each stretch straightened in turn, and then with each channel flattened."""
    series = filled(series)
    length, found = series.shape[1], [series]
    for start, end in _stretches(length):
        before, after = series[:, max(start - 1, 0)], series[:, min(end, length - 1)]
        found.append(series.copy())
        found[-1][:, start:end] = np.linspace(before, after, end - start + 2, axis=1)[
            :, 1:-1
        ]
    for channel in _tried_channels(len(series)):
        found.append(series.copy())
        found[-1][channel] = series[channel].mean()
    return object_array(found)


def part_levels(values: np.ndarray, length: int) -> list[Floats]:
    """Give for each part the objects x readings that it sums up: a stretch's channels, or a channel's stretches."""
    ends = np.array(_stretches(length)) / length
    means = np.array(
        [
            [
                part[
                    :, int(start * part.shape[1]) : int(np.ceil(end * part.shape[1]))
                ].mean(axis=1)
                for start, end in ends
            ]
            for part in map(filled, values)
        ]
    )
    return [
        *means.transpose(1, 0, 2),
        *(means[:, :, channel] for channel in _tried_channels(means.shape[2])),
    ]
