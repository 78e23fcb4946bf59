"""The layout of DRIAMS, a public set of MALDI-TOF spectra (Weis and others 2022).

A site has its spectra in up to three forms, each as FORM/YEAR/CODE.txt, and its labels
in id/YEAR/.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted

RAW = "raw"
BIN_COLUMN = "bin_index"
"""Heads the first column of a binned spectrum."""

# From the least processed to the most.
_FORMS = (RAW, "preprocessed", "binned_6000")
_SPECTRUM = re.compile(rf"(.*/)?({'|'.join(_FORMS)})/(\d{{4}}/[^/]+)\.txt(?:\.gz)?")
_LABELS = re.compile(r"(.*/)?id/\d{4}/[^/]+\.csv")
# A spectrum's path that ends in a code, which begins with a UUID.
_CODED = re.compile(r"(?:.*/)?\d{4}/([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}[^/]*)")

_N_BINS = 6000
_LOWEST_MASS = 2000
_BIN_WIDTH = 3


class Place(NamedTuple):
    """Where a file lies in a site's folder: its form, and its path less the form."""

    form: str
    spectrum: str


def place_of(path: str) -> Place | None:
    """Give the place of a spectrum's file. None for a path of another layout."""
    match = _SPECTRUM.fullmatch(path)
    if match is None:
        return None
    site, form, year_and_code = match.groups(default="")
    return Place(form, site + year_and_code)


def least_processed_form(paths: Iterable[str]) -> str:
    """Choose the one form to read, since a model cannot compare two of them."""
    forms = {place.form for place in map(place_of, paths) if place}
    return min(forms, key=_FORMS.index)


def holds_labels(path: str) -> bool:
    """Tell a site's table of species and resistances."""
    return _LABELS.fullmatch(path) is not None


def code_of(path: str) -> str:
    """Give the code that a spectrum's path ends in, or else the whole path."""
    match = _CODED.fullmatch(path)
    return path if match is None else match[1]


def masses_of_bins(bins: Floats, name: str) -> Floats:
    """Give the m/z at which each bin of `binned_6000` begins."""
    if not np.array_equal(bins, np.arange(_N_BINS)):
        raise InvalidInputError(
            f"{quoted(name)} holds {len(bins)} numbers of bins, and no masses. Only "
            f"the {_N_BINS} bins of DRIAMS are known. If it is cut short, send it "
            "again; otherwise give each bin's m/z in a column called mz."
        )
    return _LOWEST_MASS + _BIN_WIDTH * bins
