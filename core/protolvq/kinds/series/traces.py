"""Series as arrays of channels x points, in which NaN is a gap. Each refusal names the series and the remedy."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.values import LARGEST_FEATURE, Names, name_of
from protolvq.errors import InvalidInputError, LimitExceededError, listing

MOST_POINTS = 250_000
MOST_CHANNELS = 256
MOST_VALUES = 2_000_000
_LONGEST_NAME = 100
_NUMBERED = re.compile(
    r"(.*?)(?:(?<=\w)[ _.-]+)?(?<!\d)(-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)(\D*)"
)


def check_size(channels: int, points: int, name: str) -> None:
    """Refuse a series past the limits."""
    if (
        points > MOST_POINTS
        or channels > MOST_CHANNELS
        or channels * points > MOST_VALUES
    ):
        raise LimitExceededError(
            f"series {name} has {points} points in {channels} channels. The limits are {MOST_POINTS} points, "
            f"{MOST_CHANNELS} channels and {MOST_VALUES} values in all. Give one list for each channel, and "
            "downsample a long recording or cut it into windows."
        )


def _checked(series: Floats, name: str) -> Floats:
    known = ~np.isnan(series)
    # Tables pad their shorter series with empty cells.
    seen = np.flatnonzero(known.any(axis=0))
    if len(seen) < 2:
        count = "only one value" if len(seen) else "no values: it is empty, or all NaN"
        raise InvalidInputError(
            f"series {name} has {count}. Leave it out, or send at least two points."
        )
    series = np.ascontiguousarray(series[:, seen[0] : seen[-1] + 1], np.float64)
    check_size(len(series), series.shape[1], name)
    if not (has_values := known.any(axis=1)).all():
        raise InvalidInputError(
            f"series {name} has no values in channel {has_values.argmin() + 1}: it is empty, or all NaN. "
            "Leave the series out, or train without that channel."
        )
    if (huge := np.abs(series) > LARGEST_FEATURE).any():
        raise InvalidInputError(
            f"series {name} is infinite or beyond {LARGEST_FEATURE:g} at point "
            f"{seen[0] + huge.any(axis=0).argmax() + 1}. Send a finite value, or null for a gap."
        )
    return series


def checked_series(traces: Iterable[Floats], ids: Names) -> np.ndarray:
    """Give one array per series, without the gaps at its ends."""
    values = np.fromiter(
        (_checked(series, name_of(ids, row)) for row, series in enumerate(traces)),
        object,
    )
    if not len(values):
        raise InvalidInputError(
            "series: there are none. Send a list of numbers for each object."
        )
    channels = np.array([len(series) for series in values])
    if (odd := channels != (usual := np.bincount(channels).argmax())).any():
        raise InvalidInputError(
            f"series {name_of(ids, int(odd.argmax()))} has {channels[odd.argmax()]} channels where others have "
            f"{usual}. Give every object the same channels, as one list of points for each channel."
        )
    return values


def filled(series: Floats) -> Floats:
    """Bridge each gap by a straight line."""
    if not (gaps := np.isnan(series)).any():
        return series
    points = np.arange(series.shape[1])
    return np.array(
        [
            np.interp(points, points[~gap], line[~gap])
            for line, gap in zip(series, gaps, strict=True)
        ]
    )


def wide_columns(names: Sequence[str]) -> tuple[list[str] | None, list[list[int]]]:
    """Find the points among a table's columns, which are numbered, as in `II_1`, `II_2`.

    Gives the channels' names, if there are several, and for each channel its columns in order.
    """
    found: dict[str, list[tuple[float, int]]] = {}
    for place, name in enumerate(names):
        if len(name) < _LONGEST_NAME and (match := _NUMBERED.fullmatch(name.strip())):
            found.setdefault(match[1] + match[3], []).append(
                (float(match[2].replace(",", ".")), place)
            )
    longest = max(map(len, found.values()), default=0)
    runs = {stem: run for stem, run in found.items() if 2 * len(run) > longest}
    if longest < 3 or 2 * sum(map(len, runs.values())) <= len(names):
        raise InvalidInputError(
            f"the columns {listing(names, 5)} are not numbered like the points of a series. Name them as in "
            "t1, t2, t3, or send a table of features as vectors or records."
        )
    if short := [stem for stem, run in runs.items() if len(run) < longest]:
        raise InvalidInputError(
            f"the channels {listing(short)} have fewer columns than others. Give each as many."
        )
    # Where numbers repeat, as in `t-1`, `t0`, `t1`, they are no order, and the file's own is kept.
    ordered = [
        sorted(run) if len(dict(run)) == len(run) else run for run in runs.values()
    ]
    return list(runs) if len(runs) > 1 else None, [
        [place for _, place in run] for run in ordered
    ]


def channel_names(names: list[str] | None, count: int) -> list[str]:
    """Give the channels' names, or else their numbers."""
    return names or [str(number + 1) for number in range(count)]
