"""Puts back the zeros that an exporter left out of a profile.

What is left of such a profile still lies on the instrument's even axis: some points are
one step apart, and the others a whole number of steps. A list of peaks has no such
step.
"""

import numpy as np
from numpy.polynomial import Polynomial

from protolvq.dataset.arrays import Bools, Floats
from protolvq.kinds.spectra.remarks import READ_AS_BEFORE, Remarks
from protolvq.kinds.spectra.spectrum import MOST_POINTS, is_peak_list

# Fewer points or gaps than these could lie on an axis by chance.
_FEWEST_POINTS = 60
_FEWEST_GAPS = 3
# A gap of this many steps cannot come from rounding the masses.
_EVIDENT_GAP = 2.5

# The step is first measured in this many parts of the spectrum, as a low quantile of
# the distances between points.
_PARTS = 6
_LOW_QUANTILE = 0.015
# A distance is a whole number of steps if it is within this much of one.
_TOLERANCE = 0.25
# On an axis, at least this share of the distances are one step,
_LEAST_SHARE_ADJACENT = 0.03
# and this share of those up to `_SHORT` steps are whole. By chance, half would be.
_LEAST_SHARE_WHOLE = 0.9
_SHORT = 6.5
# Most of this many highest points of a profile have a neighbour on both sides.
_HIGHEST_POINTS = 15
# A profile with longer steps, as a share of the mass, could show no peak.
_LONGEST_STEP = 0.002

# Listed peaks can be evenly spaced too: whole masses by 1, and isotopes by this much
# over their charge.
_ISOTOPE_SPACING = 1.003
_CHARGES = np.arange(2, 7)

# Beside a gap, the intensity is within this many typical changes of zero.
_CHANGES_TO_ZERO = 3
# Memory is bounded by giving long gaps fewer zeros than they had.
_MOST_ZEROS_PER_POINT = 30


def with_zeros(spectrum: Floats, remarks: Remarks, is_for_old_model: bool) -> Floats:
    """Give a profile with zeros in its gaps. Any other spectrum stays as it is."""
    if not _may_lack_zeros(spectrum):
        return spectrum
    mz, intensity = spectrum.astype(np.float64)
    steps = _axis_steps(mz)
    if steps is None:
        return spectrum
    lengths = np.diff(mz) / steps
    is_profile = _lies_on_axis(lengths) and _has_wide_peaks(intensity, lengths)
    if not is_profile or not _falls_to_zero(intensity, lengths):
        return spectrum
    if is_for_old_model:
        remarks.add(f"the points at zero are left out of a profile. {READ_AS_BEFORE}")
        return spectrum
    remarks.add("the points at zero were left out of a profile, and were put back.")
    return _filled(spectrum, steps, lengths)


def _may_lack_zeros(spectrum: Floats) -> bool:
    """Rule out most spectra quickly: those without gaps, and whole profiles."""
    mz, intensity = spectrum
    if len(mz) < _FEWEST_POINTS:
        return False
    distances = np.diff(mz)
    n_gaps = np.count_nonzero(distances[1:] > _EVIDENT_GAP * distances[:-1])
    if n_gaps < _FEWEST_GAPS or distances.min() <= 0:
        return False
    lowest = intensity.min()
    # Some exporters keep a zero on either side of a gap. Once such a spectrum is taken
    # for a profile, the line between the two is right.
    return bool(lowest > 0 or (lowest == 0 and is_peak_list(spectrum)))


def _axis_steps(mz: Floats) -> Floats | None:
    """Estimate the axis's step between each two points. None if no profile has it.

    For every kind of analyser, the step is close to a power of the mass.
    """
    distances = np.diff(mz)
    middles = mz[:-1] + distances / 2
    log_masses = np.log(middles)
    log_distances = np.log(distances)

    # Each round takes the trend out of the parts, in which the step then varies less.
    log_steps = np.zeros_like(distances)
    centres = [np.median(part) for part in np.array_split(log_masses, _PARTS)]
    for _ in range(3):
        parts = np.array_split(log_distances - log_steps, _PARTS)
        lows = [np.quantile(part, _LOW_QUANTILE) for part in parts]
        log_steps += _robust_line(np.array(centres), np.array(lows))(log_masses)

    # A low quantile is too short by the rounding of the masses, and the mean is not.
    is_single = np.abs(log_distances - log_steps) < np.log(1.6)
    if is_single.sum() < 2 * _PARTS:
        return None
    trend = Polynomial.fit(log_masses[is_single], log_distances[is_single], deg=1)
    steps: Floats = np.exp(trend(log_masses))
    is_too_coarse = np.median(steps / middles) > _LONGEST_STEP
    if is_too_coarse or _is_spacing_of_peaks(steps[is_single]):
        return None
    return steps


def _robust_line(x: Floats, y: Floats) -> Polynomial:
    """Fit Theil and Sen's line, which a part without adjacent points does not move."""
    left, right = np.triu_indices(len(x), k=1)
    slope = np.median((y[right] - y[left]) / (x[right] - x[left]))
    return Polynomial([np.median(y - slope * x), slope])


def _is_spacing_of_peaks(steps: Floats) -> bool:
    """Tell the constant spacing of whole masses or of isotopes."""
    step = steps.mean()
    if np.ptp(steps) > 0.05 * step:
        return False
    is_dalton = abs(step - 1) < 0.02
    is_charged = np.abs(step * _CHARGES - _ISOTOPE_SPACING).min() < 0.002
    return bool(is_dalton or is_charged)


def _is_adjacent(lengths: Floats) -> Bools:
    return np.asarray(np.rint(lengths) <= 1)


def _lies_on_axis(lengths: Floats) -> bool:
    """Tell whether distances, counted in steps, are whole numbers and often 1."""
    if _is_adjacent(lengths).mean() < _LEAST_SHARE_ADJACENT:
        return False
    if np.count_nonzero(lengths > _EVIDENT_GAP) < _FEWEST_GAPS:
        return False
    short = lengths[lengths < _SHORT]
    is_whole = np.abs(short - np.rint(short).clip(1)) < _TOLERANCE
    return bool(is_whole.mean() >= _LEAST_SHARE_WHOLE)


def _has_wide_peaks(intensity: Floats, lengths: Floats) -> bool:
    """Tell a profile from a long list of peaks whose masses were rounded."""
    is_adjacent = _is_adjacent(lengths)
    has_both_neighbours = is_adjacent[:-1] & is_adjacent[1:]
    highest = np.argsort(intensity[1:-1])[-_HIGHEST_POINTS:]
    return bool(has_both_neighbours[highest].mean() > 0.5)


def _falls_to_zero(intensity: Floats, lengths: Floats) -> bool:
    """Tell gaps of zeros from ranges that were cut out of a high baseline."""
    is_adjacent = _is_adjacent(lengths)
    beside_gaps = np.append(intensity[:-1][~is_adjacent], intensity[1:][~is_adjacent])
    changes = np.abs(np.diff(intensity))[is_adjacent]
    # Single counts change by 0 or 1, so the change is at least the smallest of them.
    is_counted = beside_gaps.min() == 1
    typical_change = max(changes.mean(), 1 if is_counted else 0)
    return bool(np.median(beside_gaps) <= _CHANGES_TO_ZERO * typical_change)


def _filled(spectrum: Floats, steps: Floats, lengths: Floats) -> Floats:
    """Spread zeros over each gap, with the outer ones a step from its ends."""
    mz = spectrum[0].astype(np.float64)
    n_zeros = (np.rint(lengths) - 1).clip(0, MOST_POINTS).astype(np.int64)
    room = min(_MOST_ZEROS_PER_POINT * len(mz), MOST_POINTS - len(mz))
    if n_zeros.sum() > room:
        n_zeros = n_zeros.clip(max=room // np.count_nonzero(n_zeros))

    # For each zero: the point before its gap, and how far through the gap it is.
    before = np.repeat(np.arange(len(n_zeros)), n_zeros)
    ranks = np.arange(len(before)) - (np.cumsum(n_zeros) - n_zeros)[before]
    shares = ranks / np.maximum(n_zeros[before] - 1, 1)
    first = mz[before] + steps[before]
    last = mz[before + 1] - steps[before]
    zeros = np.array([first + shares * (last - first), np.zeros(len(before))])
    return np.insert(spectrum, before + 1, zeros, axis=1)
