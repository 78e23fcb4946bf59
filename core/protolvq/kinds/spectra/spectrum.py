"""One spectrum as it was measured.

It is an array of two rows: m/z in rising order, and intensity.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, LimitExceededError, listing

KIND = "spectra"
MOST_POINTS = 2_000_000
_LARGEST_MASS = 1e9
_LARGEST_INTENSITY = 1e30
# The name of a column of intensities, such as 2016.2, X2016.2 or mz_2016.2.
_MASS_COLUMN = re.compile(
    r"(?i)(?:x|m[/._]?z|mass)?[ _.=]*(\d+(?:[.,]\d+)?(?:e\+?\d+)?)(?: ?da)?"
)
# What groups the thousands of a mass. A point or comma does only before the other mark.
_THOUSANDS = re.compile(
    r"(?<=\d)(,(?=\d{3}\.\d)|\.(?=\d{3},\d)|[\u00a0\u202f](?=\d{3}))"
)

# From this many points on, only every few decide whether a spectrum is a profile.
_LONG_SPECTRUM = 50_000
_LONG_STRIDE = 8
# In a profile, neighbouring steps in m/z mostly differ by less than this of their sum.
_UNEVENNESS = 0.15


def checked_spectrum(mz: ArrayLike, intensity: ArrayLike, name: str) -> Floats:
    """Refuse what is no spectrum, and give the points of positive m/z in order.

    The result has single precision, which resolves 0.1 ppm.
    """
    masses = np.asarray(mz, np.float64)
    heights = np.asarray(intensity, np.float64)
    if masses.ndim != 1 or masses.shape != heights.shape:
        raise InvalidInputError(
            f"spectrum {name} has {masses.size} masses and {heights.size} intensities. "
            "Give one for each."
        )
    if len(masses) > MOST_POINTS:
        raise LimitExceededError(
            f"spectrum {name} has {len(masses)} points, and the limit is {MOST_POINTS}."
        )
    is_sound = (np.abs(masses) < _LARGEST_MASS) & (np.abs(heights) < _LARGEST_INTENSITY)
    if not is_sound.all():
        raise InvalidInputError(
            f"spectrum {name} has a value that is missing, infinite or huge. "
            "Send finite numbers."
        )
    kept = np.flatnonzero(masses > 0)
    if len(kept) < 2 or np.ptp(masses[kept]) == 0:
        raise InvalidInputError(
            f"spectrum {name} has fewer than two points of positive m/z. Leave it out."
        )
    kept = kept[np.argsort(masses[kept], kind="stable")]
    return np.array([masses[kept], heights[kept]], np.float32)


def axis_of(columns: Sequence[object]) -> list[float]:
    """Read the m/z values that head a table's columns."""
    masses = []
    others = []
    for name in columns:
        match = _match_mass(str(name))
        if match:
            masses.append(float(match[1].replace(",", ".")))
        else:
            others.append(name)
    if others:
        raise InvalidInputError(
            f"the column {listing(others)} is no m/z value. "
            "Head each column of intensities with its m/z."
        )
    return masses


def names_a_mass(column: str) -> bool:
    """Tell whether a column is headed by its m/z."""
    return _match_mass(column) is not None


def _match_mass(column: str) -> re.Match[str] | None:
    return _MASS_COLUMN.fullmatch(_THOUSANDS.sub("", column.strip()))


def counts_points(masses: ArrayLike) -> bool:
    """Tell masses that only number the points, from 0 or from 1."""
    numbers = np.asarray(masses)
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def is_peak_list(spectrum: Floats) -> bool:
    """Tell a list of peaks from a profile, whose points follow each other evenly."""
    stride = 1 if spectrum.shape[1] < _LONG_SPECTRUM else _LONG_STRIDE
    steps = np.diff(spectrum[0, ::stride].astype(np.float64))
    if len(steps) < 3:
        return True
    unevenness = np.abs(np.diff(steps)) / (steps[1:] + steps[:-1] + 1e-30)
    return bool(np.median(unevenness) > _UNEVENNESS)


def thinned(items: np.ndarray, most: int) -> np.ndarray:
    """Give at most `most` evenly spaced entries of an array, as a view."""
    stride = math.ceil(len(items) / most)
    return items[::stride]
