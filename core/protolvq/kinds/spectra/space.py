"""Spectra as their peaks' intensities, to which a panel or any algorithm for vectors is fitted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, cast

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.dataset.objects import Dataset
from protolvq.kinds.spectra.peaks import Peaks, SpectrumCheck
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.kinds.spectra.spectrum import KIND
from protolvq.kinds.vectors.space import VectorCohort
from protolvq.measures.checks import Check
from protolvq.measures.cohort import MeasuredCohort, Placed
from protolvq.measures.costly import RawCohort
from protolvq.measures.description import (
    Admitted,
    Contest,
    Contrast,
    Description,
    Spectra,
)
from protolvq.measures.families import PANEL_ONLY
from protolvq.measures.metrics import Metric
from protolvq.measures.panel import PanelSpace
from protolvq.measures.space import ModelNames, Space
from protolvq.runtime.context import Runtime
from protolvq.stored import Array, require


@dataclass(frozen=True, eq=False)
class SpectrumSpace(Space, tag="spectra"):
    """`inner` measures the table of peaks.

    Attributes
    ----------
    means : ndarray
        Classes x points: each class's mean spectrum, thinned for drawing.
    outlines : ndarray or None
        The same for each prototype, where they are training spectra.
    """

    peaks: Peaks
    inner: Space
    means: Annotated[Floats, Array("classes drawn")]
    outlines: Annotated[Floats, Array("prototypes drawn")] | None

    kind = KIND
    own_sizes = ("features",)

    @cached_property
    def used(self) -> Ints:
        """The points of the axis whose peaks count."""
        return self.peaks.places[
            np.sort(self.inner.markers.columns)
            if isinstance(self.inner, PanelSpace)
            else slice(None)
        ]

    def wanted(self, names: ModelNames) -> None:
        return None

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        return Admitted(*self.peaks.preprocessing.table(objects.values), [])

    def measure(self, values: np.ndarray) -> Floats:
        return self.inner.measure(self.peaks.table(values))

    def marker_names(self, names: ModelNames) -> list[str]:
        return self.inner.marker_names(names._replace(features=self.peaks.names))

    def marker_table(self, values: np.ndarray) -> Floats:
        return self.inner.marker_table(self.peaks.table(values))

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        preprocessing, drawn = self.peaks.preprocessing, dict[str, JsonValue]()
        if (value := contest.value) is not None:
            aligned = self.peaks.align(value[0]).signal
            value, drawn["object"] = (
                self.peaks.intensities(aligned)[None],
                preprocessing.outline(aligned).tolist(),
            )
        found = self.inner.contrast(
            contest._replace(value=value), names._replace(features=self.peaks.names)
        )
        nearest = [
            ("own", contest.own),
            ("rival", contest.rival),
            *(("other", r) for r in contest.others),
        ]
        traces: list[JsonValue] = [
            {"role": role, "id": None, "values": values}
            for role, values in drawn.items()
        ]
        traces += [
            {
                "role": role,
                "id": names.prototypes[r],
                "values": cast(Floats, self.outlines)[r].tolist(),
            }
            for role, r in (() if self.outlines is None else nearest)
        ]
        return found._replace(
            extras={"mz": preprocessing.outline_axis().tolist(), "traces": traces}
        )

    def same_markers(self, relevances: dict[str, float]) -> dict[str, float]:
        """Another fold finds the same peak a few points away."""
        own, found = (
            np.log(self.peaks.preprocessing.axis[self.peaks.places]),
            dict[str, float](),
        )
        for name, relevance in relevances.items():
            gaps = np.abs(own - np.log(float(name.removeprefix("m/z "))))
            name = (
                self.peaks.names[gaps.argmin()]
                if gaps.min()
                < self.peaks.preprocessing.width * self.peaks.preprocessing.step
                else name
            )
            found[name] = found.get(name, 0) + relevance
        return found

    def describe(self) -> Description:
        inner, preprocessing = self.inner.describe(), self.peaks.preprocessing
        shared: dict[str, JsonValue] = {
            "feature_names": [*self.peaks.names],
            "mz_range": [preprocessing.low, preprocessing.high],
        }
        spectra = Spectra(
            preprocessing.outline_axis(),
            self.means,
            preprocessing.axis[self.peaks.places],
            preprocessing.axis[self.used],
        )
        return replace(
            inner,
            shared=inner.shared | shared,
            relevance_names=self.peaks.names,
            spectra=spectra,
        )

    def verify(self) -> None:
        require(
            self.inner.kind == "vectors"
            and self.means.shape[1] == len(self.peaks.preprocessing.outline_axis()),
            "inner",
        )
        self.measure(self.peaks.reference[None])


@dataclass(frozen=True, eq=False)
class _PeakCohort(VectorCohort):
    """`values` are the peaks of all spectra, as this cohort's own reference reads them."""

    peaks: Peaks
    signals: Floats

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        return self.checks

    def raw_space(self, model: Placed) -> Space:
        assert model.space is not None
        outline = self.peaks.preprocessing.outline

        def aligned(row: int) -> Floats:
            return self.peaks.align(self.signals[row]).signal

        some = (
            self.rows[members[:: -(-len(members) // 100)]] for members in self.members
        )
        means = np.array(
            [
                outline(np.nan_to_num([aligned(row) for row in rows]).mean(axis=0))
                for rows in some
            ]
        )
        cases = (
            None
            if model.prototype_indices is None
            else np.array([outline(aligned(row)) for row in model.prototype_indices])
        )
        return SpectrumSpace(self.peaks, model.space, means, cases)


def learn_peaks(
    preprocessing: Preprocessing, metric: Metric, cohort: RawCohort, runtime: Runtime
) -> MeasuredCohort:
    """Learn the reference from a cohort's own spectra, and read their peaks."""
    own = cohort.values[cohort.rows[sample(len(cohort), 400, runtime.rng())]]
    peaks = Peaks.fit(preprocessing, own)
    common = cohort.common_fields()
    common["values"] = peaks.table(cohort.values)
    return _PeakCohort(
        **common,
        checks=(SpectrumCheck.fit(peaks, own),),
        families=PANEL_ONLY,
        metric=metric,
        standardize=True,
        impute=False,
        names=peaks.names,
        peaks=peaks,
        signals=cohort.values,
    )
