"""A Bruker flex spectrum: the intensities in `fid`, and the settings in `acqu`.

Bruker does not publish the format. What is known of it is documented in the R package
readBrukerFlexData.
"""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.spectra.remarks import READ_AS_BEFORE, Remarks
from protolvq.kinds.spectra.spectrum import checked_spectrum

FID = "fid"
SETTINGS_FILES = ("acqu", "acqus")
"""Either holds the settings. Where both are there, the first is read."""

# A setting, such as `##$TD= 20000`. A text in angle brackets may span lines.
_SETTING = re.compile(r"(?m)^##\$(\w+)= *(<[^>#]*>|[^\r\n]*)")
# The settings that decide what is read.
_DECISIVE = ("DELAY", "DW", "ML1", "ML2", "ML3", "NTBCal", "HPCStr", "BYTORDA")

_BYTES_PER_POINT = 4
# Instruments end a fid up to this share of its points early.
_MOST_SHARE_LACKING = 0.01

# In NTBCal: the kind of a calibration, and its numbers. The first is the one in use.
_CALIBRATION = re.compile(
    r"V\d+\.\d+C(?P<kind>\w+)CalibrationConstants(?P<numbers>[^V>]*)"
)
_HPC_COEFFICIENTS = re.compile(r"V1\.0VectorDouble\s+\d+\s([^c]*)c2\b")

_NEWTON_STEPS = 20
# In nanoseconds, where points are at least a tenth of one apart.
_TIME_TOLERANCE = 1e-6

_Settings = Mapping[str, str]


class _Calibration(NamedTuple):
    """How the time of flight t depends on the mass m.

    With u = sqrt(m + offset), t = ml2 + sqrt(1e12 / ml1) u + ml3 u^2 + cubic u^3.
    """

    ml1: float
    ml2: float
    ml3: float
    cubic: float = 0
    offset: float = 0


def read_flex(
    files: Mapping[str, bytes], name: str, remarks: Remarks, *, is_for_old_model: bool
) -> Floats:
    """Give the spectrum of one folder.

    Parameters
    ----------
    files : mapping
        The contents of `FID` and of at least one of `SETTINGS_FILES`, by name.
    name : str
        What a refusal calls the spectrum.
    remarks : Remarks
        Is told what the sender should know.
    is_for_old_model : bool
        Whether to take the masses from ML1 to ML3 alone, as the model's training did.
    """
    settings = _read_settings(files, remarks)
    try:
        intensity = _intensities(files[FID], settings, name, remarks)
        start = _number(settings["DELAY"])
        times = start + _number(settings["DW"]) * np.arange(len(intensity))
        with np.errstate(all="ignore"):
            if is_for_old_model:
                mz = _masses_as_before(times, settings, remarks)
            else:
                mz = _masses(times, settings, name)
    except InvalidInputError:
        raise
    except (KeyError, ValueError, ZeroDivisionError, OverflowError) as error:
        raise InvalidInputError(
            f"the acqu file of {quoted(name)} is cut short or damaged "
            f"({quoted(error)})."
        ) from None
    return checked_spectrum(mz, intensity, quoted(name))


def _read_settings(files: Mapping[str, bytes], remarks: Remarks) -> _Settings:
    """Read the first file of settings, and remark on a second that contradicts it."""
    contents = dict.fromkeys(files[name] for name in SETTINGS_FILES if name in files)
    first, *others = (_parsed(content) for content in contents)
    for other in others:
        if any(first.get(key) != other.get(key) for key in _DECISIVE):
            remarks.add(
                "the files acqu and acqus differ in their calibration, and acqu was "
                "read. If acqus is right, leave acqu out."
            )
    return first


def _parsed(content: bytes) -> _Settings:
    pairs = _SETTING.findall(content.decode("latin-1"))
    return {key: value.strip() for key, value in pairs}


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _is_set(settings: _Settings, key: str) -> bool:
    return _number(settings.get(key) or "0") != 0


def _is_of_fragments(settings: _Settings) -> bool:
    """Tell a spectrum of fragments, whose masses follow other constants."""
    has_lift = _is_set(settings, "Lift1") and _is_set(settings, "Lift2")
    return has_lift or _is_set(settings, "TLift") or _is_set(settings, "SPType")


def _has_high_precision(settings: _Settings) -> bool:
    if settings.get("HPClUse") != "yes":
        return False
    return all(_is_set(settings, key) for key in ("HPClOrd", "HPClBLo", "HPClBHi"))


def _further_calibration(settings: _Settings) -> re.Match[str] | None:
    """Find the calibration in NTBCal. None where it only repeats ML1 to ML3."""
    found = _CALIBRATION.search(settings.get("NTBCal", ""))
    return None if found is None or found["kind"] == "TOF" else found


def _intensities(
    fid: bytes, settings: _Settings, name: str, remarks: Remarks
) -> np.ndarray:
    """Give the points of a fid, and refuse one that is cut short."""
    n_declared = int(_number(settings["TD"]))
    n_stored, n_odd_bytes = divmod(len(fid), _BYTES_PER_POINT)
    n_lacking = n_declared - n_stored
    ends_within_a_point = n_lacking > 0 and n_odd_bytes > 0
    lacks_too_many = n_lacking > _MOST_SHARE_LACKING * n_declared
    if n_declared <= 0 or ends_within_a_point or lacks_too_many:
        raise InvalidInputError(
            f"the fid file of {quoted(name)} is cut short: it has {n_stored} of "
            f"{n_declared} points."
        )
    if n_lacking > 0:
        remarks.add(
            "the fid file has a few points less than its TD says, as some instruments "
            "write it. The points that are there were read."
        )
    is_big_endian = settings.get("BYTORDA") == "1"
    dtype = ">i4" if is_big_endian else "<i4"
    return np.frombuffer(fid, dtype, min(n_declared, n_stored))


def _masses(times: Floats, settings: _Settings, name: str) -> Floats:
    """Give the m/z at each time of flight. It is not positive before ions can come."""
    if _is_of_fragments(settings):
        raise InvalidInputError(
            f"{quoted(name)} is a spectrum of fragments (LIFT or PSD). "
            "Leave it out, and send the spectrum of the whole sample."
        )
    further = _further_calibration(settings)
    if further is None:
        mz = _quadratic_masses(times, _quadratic_calibration(settings))
    else:
        mz = _cubic_masses(times, _cubic_calibration(further, name))
    return _with_high_precision(mz, settings) if _has_high_precision(settings) else mz


def _masses_as_before(times: Floats, settings: _Settings, remarks: Remarks) -> Floats:
    """Give the masses of ML1 to ML3 alone, with a remark if they are not right."""
    if _is_of_fragments(settings):
        remarks.add(
            "the peaks are fragments (LIFT or PSD), whose masses are not known. "
            "Do not rely on those answers."
        )
    elif _further_calibration(settings) or _has_high_precision(settings):
        remarks.add(
            "the masses lack the file's cubic or high-precision calibration. "
            + READ_AS_BEFORE
        )
    return _quadratic_masses(times, _quadratic_calibration(settings))


def _quadratic_calibration(settings: _Settings) -> _Calibration:
    return _Calibration(*(_number(settings[key]) for key in ("ML1", "ML2", "ML3")))


def _cubic_calibration(found: re.Match[str], name: str) -> _Calibration:
    """Read the calibration that was found in NTBCal, or refuse its kind."""
    kind = found["kind"]
    if kind != "TOF2":
        raise InvalidInputError(
            f"{quoted(name)} has a calibration of the unknown kind {quoted(kind)}, "
            "so its masses cannot be told. Export it as mzML."
        )
    numbers = map(_number, found["numbers"].split())
    _delay, _dwell, ml2, ml1, ml3, cubic, offset, _order = numbers
    return _Calibration(ml1, ml2, ml3, cubic, offset)


def _quadratic_masses(times: Floats, calibration: _Calibration) -> Floats:
    slope = math.sqrt(1e12 / calibration.ml1)
    flight = times - calibration.ml2
    # This form of the quadratic's root stays exact as ML3 goes to 0.
    discriminant = slope**2 + 4 * calibration.ml3 * flight
    roots = 2 * flight / (slope + np.sqrt(discriminant))
    return np.asarray(roots * np.abs(roots))


def _cubic_masses(times: Floats, calibration: _Calibration) -> Floats:
    """Solve the cubic by Newton's method, from the root of its linear term."""
    slope = math.sqrt(1e12 / calibration.ml1)
    flight_at = Polynomial([0, slope, calibration.ml3, calibration.cubic])
    rise_at = flight_at.deriv()
    flight = (times - calibration.ml2).clip(0)

    roots = flight / slope
    for _ in range(_NEWTON_STEPS):
        errors = flight_at(roots) - flight
        if np.abs(errors).max() < _TIME_TOLERANCE and (np.diff(roots) >= 0).all():
            return np.where(flight > 0, roots**2 - calibration.offset, 0)
        roots = roots - errors / rise_at(roots)
    raise ValueError("NTBCal gives no mass for some times of flight")


def _with_high_precision(mz: Floats, settings: _Settings) -> Floats:
    """Subtract the polynomial of a high-precision calibration, within its limits."""
    found = _HPC_COEFFICIENTS.search(settings["HPCStr"])
    if found is None:
        raise ValueError("HPCStr has no coefficients")
    correction = Polynomial([_number(word) for word in found[1].split()])
    low = _number(settings["HPClBLo"])
    high = _number(settings["HPClBHi"])
    return np.where((mz >= low) & (mz <= high), mz - correction(mz), mz)
