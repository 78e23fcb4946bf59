"""One spectrum as it was measured: an array of two rows, m/z in rising order and intensity."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, LimitExceededError, listing

KIND = "spectra"
MOST_POINTS = 2_000_000
_MASS = re.compile(
    r"(?i)(?:x|m[/._]?z|mass)?[ _.=]*(\d+(?:[.,]\d+)?(?:e\+?\d+)?)(?: ?da)?"
)


def checked_spectrum(mz: ArrayLike, intensity: ArrayLike, name: str) -> Floats:
    """Refuse what is no spectrum, and keep the points of positive m/z. Single precision resolves 0.1 ppm."""
    masses, heights = np.asarray(mz, np.float64), np.asarray(intensity, np.float64)
    if masses.ndim != 1 or masses.shape != heights.shape:
        raise InvalidInputError(
            f"spectrum {name} has {masses.size} masses and {heights.size} intensities. Give one for each."
        )
    if len(masses) > MOST_POINTS:
        raise LimitExceededError(
            f"spectrum {name} has {len(masses)} points, and the limit is {MOST_POINTS}."
        )
    if not ((np.abs(masses) < 1e9) & (np.abs(heights) < 1e30)).all():
        raise InvalidInputError(
            f"spectrum {name} has a value that is missing, infinite or huge. Send finite numbers."
        )
    kept = np.flatnonzero(masses > 0)
    if len(kept) < 2 or np.ptp(masses[kept]) == 0:
        raise InvalidInputError(
            f"spectrum {name} has fewer than two points of positive m/z. Leave it out."
        )
    kept = kept[np.argsort(masses[kept], kind="stable")]
    return np.array([masses[kept], heights[kept]], np.float32)


def axis_of(columns: Sequence[object]) -> list[float]:
    """Read the m/z values that head a table's columns, such as 2016.2 or mz_2016.2."""
    found = [_MASS.fullmatch(str(name).strip()) for name in columns]
    if others := [
        name for name, match in zip(columns, found, strict=True) if match is None
    ]:
        raise InvalidInputError(
            f"the column {listing(others)} is no m/z value. Head each column of intensities with its m/z."
        )
    return [float(match[1].replace(",", ".")) for match in found if match]


def is_axis(name: str) -> bool:
    """Tell a column that is headed by its m/z."""
    return _MASS.fullmatch(name.strip()) is not None


def is_peak_list(spectrum: Floats) -> bool:
    """A profile's points follow each other evenly, and a list's do not."""
    steps = np.diff(
        spectrum[0, :: 1 if spectrum.shape[1] < 50_000 else 8].astype(np.float64)
    )
    return len(steps) < 3 or bool(
        np.median(np.abs(np.diff(steps)) / (steps[1:] + steps[:-1] + 1e-30)) > 0.15
    )
