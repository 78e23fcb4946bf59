"""Series as arrays of channels x points, in which NaN is a gap.

Each refusal names the series and the remedy.
"""

from collections.abc import Iterable

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.values import LARGEST_FEATURE, Names, name_of
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.measures.base import object_array

# The limits for one series. Its values are the points of all its channels.
MOST_POINTS = 250_000
MOST_CHANNELS = 256
MOST_VALUES = 2_000_000


def check_size(channels: int, points: int, name: str) -> None:
    """Refuse a series past the limits."""
    n_values = channels * points
    if points > MOST_POINTS or channels > MOST_CHANNELS or n_values > MOST_VALUES:
        raise LimitExceededError(
            f"series {name} has {points} points in {channels} channels. The limits are "
            f"{MOST_POINTS} points, {MOST_CHANNELS} channels and {MOST_VALUES} values "
            "in all. Give one list for each channel, and downsample a long recording "
            "or cut it into windows."
        )


def checked_series(traces: Iterable[Floats], ids: Names) -> np.ndarray:
    """Check series, and give one array for each, without the gaps at its ends."""
    trimmed = (_trimmed(series, name_of(ids, row)) for row, series in enumerate(traces))
    values = object_array(trimmed)
    if not len(values):
        raise InvalidInputError(
            "series: there are none. Send a list of numbers for each object."
        )
    _check_channel_counts(values, ids)
    return values


def _trimmed(series: Floats, name: str) -> Floats:
    """Drop the gaps at both ends of one series, and refuse it if it is unusable."""
    is_known = ~np.isnan(series)
    known_points = np.flatnonzero(is_known.any(axis=0))
    if len(known_points) < 2:
        count = "no values: it is empty, or all NaN"
        if len(known_points):
            count = "only one value"
        raise InvalidInputError(
            f"series {name} has {count}. Leave it out, or send at least two points."
        )

    # Tables pad their shorter series with empty cells.
    span = known_span(series)
    series = np.ascontiguousarray(series[:, span], np.float64)
    check_size(len(series), series.shape[1], name)

    has_values = is_known.any(axis=1)
    if not has_values.all():
        channel = has_values.argmin() + 1
        raise InvalidInputError(
            f"series {name} has no values in channel {channel}: it is empty, or all "
            "NaN. Leave the series out, or train without that channel."
        )
    is_huge = np.abs(series) > LARGEST_FEATURE
    if is_huge.any():
        point = span.start + is_huge.any(axis=0).argmax() + 1
        raise InvalidInputError(
            f"series {name} is infinite or beyond {LARGEST_FEATURE:g} at point "
            f"{point}. Send a finite value, or null for a gap."
        )
    return series


def known_span(series: Floats) -> slice:
    """Give the stretch from a series' first value to its last. It must have some."""
    known_points = np.flatnonzero(~np.isnan(series).all(axis=0))
    return slice(known_points[0], known_points[-1] + 1)


def _check_channel_counts(values: np.ndarray, ids: Names) -> None:
    """Refuse the first series whose number of channels is not the commonest."""
    counts = np.array([len(series) for series in values])
    usual = np.bincount(counts).argmax()
    differs = counts != usual
    if differs.any():
        row = int(differs.argmax())
        raise InvalidInputError(
            f"series {name_of(ids, row)} has {counts[row]} channels where others have "
            f"{usual}. Give every object the same channels, as one list of points for "
            "each channel."
        )


def filled(series: Floats) -> Floats:
    """Bridge each gap by a straight line. A series without gaps is not copied."""
    gaps = np.isnan(series)
    if not gaps.any():
        return series
    points = np.arange(series.shape[1])
    channels = [
        np.interp(points, points[~is_gap], channel[~is_gap])
        for channel, is_gap in zip(series, gaps, strict=True)
    ]
    return np.array(channels)


def gap_warnings(values: np.ndarray) -> list[str]:
    """Warn of series that have gaps, if there are any."""
    has_gaps = [np.isnan(series).any() for series in values]
    count = np.count_nonzero(has_gaps)
    if not count:
        return []
    return [f"{count} of the series have gaps, which were bridged by straight lines."]


def channel_names(names: list[str] | None, count: int) -> list[str]:
    """Give the channels' names, or else their numbers."""
    return names or [str(number + 1) for number in range(count)]


def channel_subjects(channels: list[str]) -> list[str]:
    """Give the words with which a sentence about each channel of a series begins."""
    if len(channels) == 1:
        return ["It"]
    return [f"Its channel {name}" for name in channels]
