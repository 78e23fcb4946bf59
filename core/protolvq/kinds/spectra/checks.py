"""Compares a spectrum with the reference. `preprocessing.py` finds its other faults."""

from dataclasses import dataclass
from typing import Annotated, Self, cast

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.spectra.peaks import MOST_REFERENCES, Peaks
from protolvq.kinds.spectra.space import SpectrumSpace
from protolvq.kinds.spectra.spectrum import thinned
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Bounded

# An error of calibration up to this share of the mass is always put right silently.
_TOLERATED_SHIFT = 0.004


@dataclass(frozen=True, eq=False)
class SpectrumCheck(Check, tag="spectrum"):
    """Flags spectra that lack peaks in use, are unlike the reference, or lie far off.

    Attributes
    ----------
    most_shift : float
        The largest error of calibration that passes, as a share of the mass.
    least_likeness : float
        The least likeness to the reference that passes. At -1, every spectrum does.
    """

    most_shift: Bounded
    least_likeness: Annotated[float, Field(ge=-1, le=1)]

    @classmethod
    def fit(cls, peaks: Peaks, signals: Floats) -> Self:
        """Learn the limits from training signals.

        Quantiles keep a few bad ones from setting them.
        """
        shifts = []
        likenesses = []
        for signal in thinned(signals, MOST_REFERENCES):
            aligned = peaks.align(signal)
            shifts.append(abs(aligned.shift))
            likenesses.append(aligned.likeness)

        large_shift = float(np.quantile(shifts, 0.9))
        most_shift = max(_TOLERATED_SHIFT, 2 * large_shift * peaks.preprocessing.step)
        if peaks.preprocessing.is_peak_table:
            return cls(most_shift, least_likeness=-1.0)

        low_likeness = float(np.quantile(likenesses, 0.1))
        # Each spectrum is part of the reference, which flatters it where they are few.
        discount = 1 - len(signals) ** -0.5
        return cls(most_shift, least_likeness=0.5 * low_likeness * discount)

    def flags(self, objects: Measured) -> Flags:
        space = cast(SpectrumSpace, objects.space)
        reasons = {}
        for row, signal in enumerate(objects.values):
            reason = self.reason(space.peaks, signal, space.used)
            if reason:
                reasons[row] = reason
        return Flags(reasons)

    def reason(self, peaks: Peaks, signal: Floats, used: Ints) -> str | None:
        """Say what is wrong with a signal that a model reads at the points `used`."""
        aligned, shift, likeness = peaks.align(signal)

        # A peak at the very end of the axis may be lost to a tolerated shift.
        distance_to_end = np.minimum(used, len(signal) - used)
        needed = used[distance_to_end > 2 * abs(shift) + 2]
        lacking = peaks.preprocessing.axis[needed[np.isnan(aligned[needed])]]
        if len(lacking):
            return (
                "It lacks part of the range that the model reads: "
                f"m/z {lacking[0]:.5g} to {lacking[-1]:.5g}."
            )
        if likeness < self.least_likeness:
            return (
                "Its peaks are not those of the training spectra. "
                "It may be noise, another kind of sample, or its calibration is far "
                "off."
            )
        error = shift * peaks.preprocessing.step
        if abs(error) > self.most_shift:
            ppm = round(1e6 * error, -2)
            return (
                f"Its calibration is too far off, by about {ppm:+.0f} ppm. "
                "Calibrate the instrument again."
            )
        return None
