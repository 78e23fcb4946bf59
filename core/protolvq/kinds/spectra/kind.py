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
from protolvq.kinds.base import Kind
from protolvq.kinds.spectra.peaks import Peaks, SpectrumCheck
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.kinds.spectra.space import learn_peaks
from protolvq.kinds.spectra.spectrum import axis_of, checked_spectrum
from protolvq.kinds.vectors import (
    projected as projected,  # Stored models name its class.
)
from protolvq.measures.base import object_array
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort

# A training spectrum may lack this much of the axis at either end.
_MARGIN = 0.02


class SpectrumKind(Kind):
    """Profiles or lists of peaks, each on an axis of its own."""

    name = "spectra"
    takes_options = ("mz_range",)

    def settle(self, options: MeasureOptions) -> MeasureOptions:
        # An algorithm may bring its own metric, between the peaks.
        return replace(
            super().settle(
                replace(
                    options,
                    metric=None if options.metric == "sqeuclidean" else options.metric,
                )
            ),
            metric=options.metric,
        )

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        axis, spectra = None if columns is None else axis_of(columns), []
        for place, row in enumerate(rows):
            row = (
                {"mz": axis, "intensity": row}
                if axis and isinstance(row, list)
                else row
            )
            if not isinstance(row, dict) or row.keys() != {"mz", "intensity"}:
                raise InvalidInputError(
                    f'spectrum {name_of(ids, place)} needs the form {{"mz": [...], "intensity": [...]}}.'
                )
            spectra.append(
                checked_spectrum(row["mz"], row["intensity"], name_of(ids, place))
            )
        if not spectra:
            raise InvalidInputError(
                "spectra: there are none. Send the m/z and the intensities of each object."
            )
        return Dataset(self.name, object_array(spectra), ids, None)

    def blanked(self, objects: Dataset, codes: MissingCodes) -> np.ndarray:
        """A point whose intensity is missing is no point."""
        kept = (each[:, ~np.isnan(codes.as_nan(each[1]))] for each in objects.values)
        return object_array(
            checked_spectrum(each[0], each[1], name_of(objects.ids, row))
            for row, each in enumerate(kept)
        )

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Spectra are processed at once, which makes them one small table to store and to validate on."""
        super().for_training(objects, feature_names, options)
        preprocessing = Preprocessing.fit(objects.values, options.mz_range)
        signals, unusable = preprocessing.table(objects.values)
        if sound := [row for row in range(len(signals)) if row not in unusable]:
            peaks = Peaks.fit(
                preprocessing, some := signals[sound[:: -(-len(sound) // 400)]]
            )
            needed = (
                np.array([_MARGIN, 1 - _MARGIN]) * (preprocessing.count - 1)
            ).astype(int)
            # Which peaks a rare class has is for training to learn, so likeness is not judged here.
            check = replace(SpectrumCheck.fit(peaks, some), least_likeness=-1)
            unusable |= {
                row: reason
                for row in sound
                if (reason := check.reason(peaks, signals[row], needed))
            }
        layout = f"{objects.reading.layout}, from m/z {preprocessing.low:.5g} to {preprocessing.high:.5g}"
        return replace(
            objects,
            values=signals,
            unusable=unusable,
            preparation=preprocessing.write(),
        ).noting(layout=layout)

    def sketch(self, objects: Dataset) -> Floats:
        values = objects.values[:, :: -(-objects.values.shape[1] // 2000)]
        return np.asarray(np.sqrt(np.nan_to_num(values).clip(0)))

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        learn = partial(
            learn_peaks,
            Preprocessing.read(objects.preparation or {}),
            options.metric or "euclidean",
        )
        return RawCohort(
            objects.values, np.arange(len(objects.values)), *labelling, learn
        )


KIND = SpectrumKind()
