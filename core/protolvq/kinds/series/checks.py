"""The traits by which a series can be unlike the training series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.kinds.series.convolutions import channel_scales
from protolvq.kinds.series.traces import channel_names, filled
from protolvq.measures.checks import Measured, Trait, TraitCheck, plausible_range
from protolvq.stored import Array

_TINY = 1e-9
SHAPE = "Its shape is unlike that of any training series."


def _traits(channels: list[str]) -> list[Trait]:
    """Name the columns of `_table`."""
    subjects = (
        ["It"] if len(channels) == 1 else [f"Its channel {name}" for name in channels]
    )
    per_channel = [
        (
            "is flat, or varies far less than in training; check its units.",
            "varies far more than in training; check its units.",
            np.log(1.5),
        ),
        (
            "lies at a lower level than in training; check its baseline.",
            "lies at a higher level than in training; check its baseline.",
            0.5,
        ),
        (
            "is much smoother than in training; check its sampling rate.",
            "is much noisier than in training; check the recording and its sampling rate.",
            np.log(1.5),
        ),
    ]
    return [
        Trait(
            "It is much shorter than the training series.",
            "It is much longer than the training series.",
            0.25,
        ),
        Trait(None, "Much of it is missing, and was filled in by straight lines.", 0.2),
        *(
            Trait(f"{it} {below}", f"{it} {above}", slack)
            for below, above, slack in per_channel
            for it in subjects
        ),
    ]


def _measured(series: Floats, spread: Floats) -> Floats:
    whole = filled(series) / spread[:, None]
    amplitude = whole.std(axis=1) + _TINY
    roughness = np.sqrt((np.diff(whole) ** 2).mean(axis=1)) / amplitude + _TINY
    general = [np.log(series.shape[1]), np.isnan(series).mean(axis=1).max()]
    return np.concatenate(
        [general, np.log(amplitude), whole.mean(axis=1), np.log(roughness)]
    )


def _table(values: np.ndarray, spread: Floats) -> Floats:
    """Give series x traits. `spread` is each channel's typical spread in training."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array([_measured(series, spread) for series in values])


@dataclass(frozen=True, eq=False)
class SignalCheck(TraitCheck, tag="signal"):
    """Length, gaps, and each channel's amplitude, level and roughness. `spread` is each channel's in training."""

    spread: Annotated[Floats, Array("features", 1e-100)]

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Learn the limits from training series."""
        spread = channel_scales(values)[1]
        return cls(
            *plausible_range(
                _table(values, spread), _traits(channel_names(None, len(spread)))
            ),
            spread,
        )

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        return _table(objects.values, self.spread), _traits(
            channel_names(objects.names, len(self.spread))
        )
