"""The space of a model of spectra: it reads peaks, and compares those as vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.kinds.spectra.peaks import Peaks
from protolvq.kinds.spectra.spectrum import KIND
from protolvq.measures.card import CardSpace
from protolvq.measures.description import (
    Admitted,
    Contest,
    Contrast,
    Description,
    Spectra,
)
from protolvq.measures.space import ModelNames, Space
from protolvq.stored import Array, require


@dataclass(frozen=True, eq=False)
class SpectrumSpace(Space, tag="spectra"):
    """Measures spectra by their peaks' intensities.

    Attributes
    ----------
    peaks : Peaks
        Turns spectra into a table of peaks.
    inner : Space
        Measures that table: a panel, or the space of any algorithm for vectors.
    means : ndarray
        Classes x points: each class's mean spectrum, thinned for drawing.
    outlines : ndarray or None
        The same for each prototype, where they are training spectra that the model
        keeps whole.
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
        if self.inner.compared is not None:
            return self.peaks.places[np.sort(self.inner.compared)]
        return self.peaks.places

    def wanted(self, names: ModelNames) -> None:
        return None

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        signals, faults = self.peaks.preprocessing.table(objects.values)
        return Admitted(signals, faults, [])

    def measure(self, values: np.ndarray) -> Floats:
        return self.inner.measure(self.peaks.table(values))

    def signatures(self, values: np.ndarray, measured: Floats) -> Floats:
        if not isinstance(self.inner, CardSpace):
            # This spares reading the peaks again.
            return measured
        return self.inner.signatures(self.peaks.table(values), measured)

    def marker_names(self, names: ModelNames) -> list[str]:
        return self.inner.marker_names(self._inner_names(names))

    def marker_table(self, values: np.ndarray) -> Floats:
        return self.inner.marker_table(self.peaks.table(values))

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Explain an answer by its peaks, and add the spectra to draw beside it."""
        preprocessing = self.peaks.preprocessing
        traces = []
        if contest.value is not None:
            aligned = self.peaks.align(contest.value[0]).signal
            contest = contest._replace(value=self.peaks.intensities(aligned)[None])
            traces.append(_trace("object", None, preprocessing.outline(aligned)))
        if self.outlines is not None:
            nearest = [("own", contest.own), ("rival", contest.rival)]
            nearest += [("other", index) for index in contest.others]
            for role, index in nearest:
                name = names.prototypes[index]
                traces.append(_trace(role, name, self.outlines[index]))

        contrast = self.inner.contrast(contest, self._inner_names(names))
        mz = preprocessing.outline_axis().tolist()
        return contrast._replace(extras={"mz": mz, "traces": traces})

    def same_markers(self, relevances: dict[str, float]) -> dict[str, float]:
        """Give another fold's peaks the names of those that count here.

        Each fold finds the same peak a few points away, but within its width.
        """
        preprocessing = self.peaks.preprocessing
        if preprocessing.is_peak_table:
            # Every fold has the same columns.
            return relevances
        log_width = preprocessing.width * preprocessing.step
        counting = np.searchsorted(self.peaks.places, self.used)
        log_masses = np.log(self.peaks.masses[counting])
        renamed: dict[str, float] = {}
        for name, relevance in relevances.items():
            mass = float(name.removeprefix("m/z "))
            gaps = np.abs(log_masses - np.log(mass))
            if gaps.min() < log_width:
                name = self.peaks.names[counting[gaps.argmin()]]
            renamed[name] = renamed.get(name, 0) + relevance
        return renamed

    def describe(self) -> Description:
        inner = self.inner.describe()
        preprocessing = self.peaks.preprocessing
        shared: dict[str, JsonValue] = {
            "feature_names": [*self.peaks.names],
            "mz_range": [preprocessing.low, preprocessing.high],
        }
        spectra = Spectra(
            mz=preprocessing.outline_axis(),
            means=self.means,
            peaks=self.peaks.masses,
            used=preprocessing.axis[self.used],
        )
        return replace(
            inner,
            shared=inner.shared | shared,
            relevance_names=self.peaks.names,
            spectra=spectra,
        )

    def verify(self) -> None:
        require(self.inner.kind == "vectors", "inner")
        n_drawn = len(self.peaks.preprocessing.outline_axis())
        require(self.means.shape[1] == n_drawn, "inner")
        # This fails unless `inner` takes the table that `peaks` gives.
        self.measure(self.peaks.reference[None])

    def _inner_names(self, names: ModelNames) -> ModelNames:
        """Give a model's names as `inner` knows them, with the peaks as features."""
        return names._replace(features=self.peaks.names)


def _trace(role: str, name: str | None, outline: Floats) -> JsonValue:
    return {"role": role, "id": name, "values": outline.tolist()}
