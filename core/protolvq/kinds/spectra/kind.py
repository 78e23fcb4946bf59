"""Reads spectra, and makes them a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted
from protolvq.dataset.values import name_of
from protolvq.kinds.base import Kind
from protolvq.kinds.spectra.candidates import MARGIN
from protolvq.kinds.spectra.checks import SpectrumCheck
from protolvq.kinds.spectra.learning import learn_peaks
from protolvq.kinds.spectra.peaks import MOST_REFERENCES, Peaks, root_heights
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.kinds.spectra.rows import read_rows
from protolvq.kinds.spectra.spectrum import checked_spectrum, thinned
from protolvq.kinds.vectors import (
    projected as projected,  # Stored models name its class.
)
from protolvq.measures.base import object_array
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort

_MOST_SKETCH_POINTS = 2000


class SpectrumKind(Kind):
    """Profiles or lists of peaks, each on an axis of its own."""

    name = "spectra"
    takes_options = ("mz_range",)

    def settle(self, options: MeasureOptions) -> MeasureOptions:
        if options.metric != "sqeuclidean":
            return super().settle(options)
        # An algorithm may bring this metric, which it uses between the peaks.
        settled = super().settle(replace(options, metric=None))
        return replace(settled, metric=options.metric)

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        return read_rows(rows, ids, columns, is_for_old_model=False)

    def from_rows_for_old_model(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        return read_rows(rows, ids, columns, is_for_old_model=True)

    def blanked(self, objects: Dataset, codes: MissingCodes) -> np.ndarray:
        """Give the spectra without the points whose intensity is a missing code."""
        spectra = []
        for row, spectrum in enumerate(objects.values):
            is_missing = np.isnan(codes.as_nan(spectrum[1]))
            mz, intensity = spectrum[:, ~is_missing]
            spectra.append(checked_spectrum(mz, intensity, name_of(objects.ids, row)))
        return object_array(spectra)

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Bring the spectra onto one axis, and mark those that are unusable.

        Doing so at once makes them one small table to store and to validate on.
        """
        # This refuses `feature_names`.
        super().for_training(objects, feature_names, options)
        preprocessing = Preprocessing.fit(objects.values, options.mz_range)
        signals, faults = preprocessing.table(objects.values)
        sound_rows = [row for row in range(len(signals)) if row not in faults]
        if sound_rows:
            faults |= _short_or_shifted(preprocessing, signals, sound_rows)

        processed = replace(
            objects, values=signals, unusable=faults, preparation=preprocessing.write()
        )
        mz_range = f"from m/z {preprocessing.low:.5g} to {preprocessing.high:.5g}"
        return processed.with_notes(layout=f"{objects.reading.layout}, {mz_range}")

    def sketch(self, objects: Dataset) -> Floats:
        """Give the roots of each signal at some points of the axis."""
        by_point = thinned(objects.values.T, _MOST_SKETCH_POINTS)
        return root_heights(by_point.T)

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        preprocessing = Preprocessing.read(objects.preparation or {})
        metric = options.metric or "euclidean"
        return RawCohort(
            objects.values,
            np.arange(len(objects.values)),
            *labelling,
            learn=partial(learn_peaks, preprocessing, metric),
        )


def _short_or_shifted(
    preprocessing: Preprocessing, signals: Floats, rows: list[int]
) -> dict[int, str]:
    """Give a reason for each of `rows` that lacks part of the axis, or lies far off."""
    examples = signals[thinned(np.array(rows), MOST_REFERENCES)]
    peaks = Peaks.fit(preprocessing, examples, len(rows))
    # Which peaks a rare class has is for training to learn, so likeness is not judged.
    check = replace(SpectrumCheck.fit(peaks, examples), least_likeness=-1)
    last_point = preprocessing.count - 1
    needed = (np.array([MARGIN, 1 - MARGIN]) * last_point).astype(int)

    reasons = {}
    for row in rows:
        reason = check.reason(peaks, signals[row], needed)
        if reason:
            reasons[row] = reason
    return reasons


KIND = SpectrumKind()
