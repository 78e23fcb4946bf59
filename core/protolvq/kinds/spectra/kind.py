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
from protolvq.errors import InvalidInputError
from protolvq.io.source import Source
from protolvq.kinds.base import Kind
from protolvq.kinds.spectra.peaks import Peaks, SpectrumCheck
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.kinds.spectra.space import SpectrumCohort, learn_peaks
from protolvq.kinds.spectra.spectrum import axis_of, checked_spectrum
from protolvq.kinds.vectors import projected as projected  # Stored models name its class.
from protolvq.measures.base import object_array
from protolvq.measures.cohort import Cohort

# A training spectrum may lack this much of the axis at either end.
_MARGIN = 0.02


class SpectrumKind(Kind):
    """Profiles or lists of peaks, each on an axis of its own."""

    name = "spectra"
    takes_options = ("mz_range",)

    def settle(self, options: MeasureOptions) -> MeasureOptions:
        # An algorithm may bring its own metric, between the peaks.
        return replace(
            super().settle(replace(options, metric=None if options.metric == "sqeuclidean" else options.metric)),
            metric=options.metric,
        )

    def from_rows(
        self, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Dataset:
        axis, spectra = None if columns is None else axis_of(columns), []
        for place, row in enumerate(rows):
            row = {"mz": axis, "intensity": row} if axis and isinstance(row, list) else row
            if not isinstance(row, dict) or row.keys() != {"mz", "intensity"}:
                raise InvalidInputError(
                    f'spectrum {name_of(ids, place)} needs the form {{"mz": [...], "intensity": [...]}}.'
                )
            spectra.append(checked_spectrum(row["mz"], row["intensity"], name_of(ids, place)))
        if not spectra:
            raise InvalidInputError("spectra: there are none. Send the m/z and the intensities of each object.")
        return Dataset(self.name, object_array(spectra), ids, None)

    def from_file(self, source: Source) -> Dataset:
        from protolvq.kinds.spectra.files import read_spectra

        return read_spectra(source)

    def blank(self, objects: Dataset, codes: MissingCodes) -> None:
        """A point whose intensity is missing is no point."""
        kept = (each[:, ~np.isnan(codes.as_nan(each[1]))] for each in objects.values)
        objects.values = object_array(
            checked_spectrum(each[0], each[1], name_of(objects.ids, row)) for row, each in enumerate(kept)
        )

    def for_training(self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions) -> None:
        """Spectra are processed at once, which makes them one small table to store and to validate on."""
        super().for_training(objects, feature_names, options)
        preprocessing = Preprocessing.fit(objects.values, options.mz_range)
        objects.values, objects.unusable = preprocessing.table(objects.values)
        objects.preparation = preprocessing.write()
        objects.reading.layout += f", from m/z {preprocessing.low:.5g} to {preprocessing.high:.5g}"
        if sound := [row for row in range(len(objects.values)) if row not in objects.unusable]:
            some = objects.values[sound[:: -(-len(sound) // 400)]]
            peaks, needed = (
                Peaks.fit(preprocessing, some),
                (np.array([_MARGIN, 1 - _MARGIN]) * (preprocessing.count - 1)).astype(int),
            )
            # Which peaks a rare class has is for training to learn, so likeness is not judged here.
            check = replace(SpectrumCheck.fit(peaks, some), least_likeness=-1)
            reasons = {row: check.reason(peaks, objects.values[row], needed) for row in sound}
            objects.unusable |= {row: reason for row, reason in reasons.items() if reason}

    def sketch(self, objects: Dataset) -> Floats:
        values = objects.values[:, :: -(-objects.values.shape[1] // 2000)]
        return np.asarray(np.sqrt(np.nan_to_num(values).clip(0)))

    def cohort(self, objects: Dataset, labelling: Labelling, options: MeasureOptions) -> Cohort:
        learn = partial(learn_peaks, Preprocessing.read(objects.preparation or {}), options.metric or "euclidean")
        return SpectrumCohort(objects.values, np.arange(len(objects.values)), *labelling, learn)


KIND = SpectrumKind()
