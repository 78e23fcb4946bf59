"""The traits by which a series can be unlike the training series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.kinds.series.convolutions import channel_scales
from protolvq.kinds.series.traces import channel_names, channel_subjects, filled
from protolvq.measures.checks import Measured, Trait, TraitCheck, plausible_range
from protolvq.stored import Array

UNUSUAL_SHAPE = "Its shape is unlike that of any training series."
# Keeps the logarithms finite for a flat channel.
_TINY = 1e-9

_LOG_LENGTH = Trait(
    below="It is much shorter than the training series.",
    above="It is much longer than the training series.",
    slack=0.25,
)
_MISSING_SHARE = Trait(
    below=None,
    above="Much of it is missing, and was filled in by straight lines.",
    slack=0.2,
)
# These three are traits of each channel, whose name begins the sentence.
_LOG_AMPLITUDE = Trait(
    below="is flat, or varies far less than in training; check its units.",
    above="varies far more than in training; check its units.",
    slack=np.log(1.5),
)
_LEVEL = Trait(
    below="lies at a lower level than in training; check its baseline.",
    above="lies at a higher level than in training; check its baseline.",
    slack=0.5,
)
_LOG_ROUGHNESS = Trait(
    below="is much smoother than in training; check its sampling rate.",
    above=(
        "is much noisier than in training; check the recording and its sampling rate."
    ),
    slack=np.log(1.5),
)


@dataclass(frozen=True, eq=False)
class SignalCheck(TraitCheck, tag="signal"):
    """Checks length, gaps, and each channel's amplitude, level and roughness.

    Attributes
    ----------
    spread : ndarray
        Each channel's typical spread in training.
    """

    spread: Annotated[Floats, Array("features", 1e-100)]

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Learn the limits from training series."""
        _, spread = channel_scales(values)
        channels = channel_names(None, len(spread))
        low, high = plausible_range(_trait_table(values, spread), _traits(channels))
        return cls(low, high, spread)

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        channels = channel_names(objects.names, len(self.spread))
        return _trait_table(objects.values, self.spread), _traits(channels)


def _traits(channels: list[str]) -> list[Trait]:
    """List the traits, in the order of `_trait_values`."""
    traits = [_LOG_LENGTH, _MISSING_SHARE]
    for below, above, slack in (_LOG_AMPLITUDE, _LEVEL, _LOG_ROUGHNESS):
        for subject in channel_subjects(channels):
            traits.append(Trait(f"{subject} {below}", f"{subject} {above}", slack))
    return traits


def _trait_table(values: np.ndarray, spread: Floats) -> Floats:
    """Give series x traits."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array([_trait_values(series, spread) for series in values])


def _trait_values(series: Floats, spread: Floats) -> Floats:
    """Measure one series, with each channel in units of its `spread`."""
    log_length = np.log(series.shape[1])
    missing_share = np.isnan(series).mean(axis=1).max()

    scaled = filled(series) / spread[:, None]
    amplitude = scaled.std(axis=1) + _TINY
    level = scaled.mean(axis=1)
    # Roughness is the root mean square of the slopes, over the amplitude.
    mean_square_slope = (np.diff(scaled) ** 2).mean(axis=1)
    roughness = np.sqrt(mean_square_slope) / amplitude + _TINY
    return np.concatenate(
        [[log_length, missing_share], np.log(amplitude), level, np.log(roughness)]
    )
