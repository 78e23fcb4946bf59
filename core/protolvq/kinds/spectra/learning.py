"""Learns the peaks of one fold, which makes its spectra a cohort of vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.kinds.spectra.checks import SpectrumCheck
from protolvq.kinds.spectra.peaks import MOST_REFERENCES, Peaks
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.kinds.spectra.promise import promise
from protolvq.kinds.spectra.space import SpectrumSpace
from protolvq.kinds.spectra.spectrum import thinned
from protolvq.kinds.vectors.space import Features, VectorCohort
from protolvq.measures.checks import Check
from protolvq.measures.cohort import MeasuredCohort, Placed
from protolvq.measures.costly import RawCohort
from protolvq.measures.encoding import Encoding
from protolvq.measures.families import PANEL_ONLY
from protolvq.measures.metrics import Metric
from protolvq.measures.space import Space
from protolvq.runtime.context import Runtime

# The mean spectrum that is drawn for a class comes from at most this many.
_MOST_AVERAGED = 100


def learn_peaks(
    preprocessing: Preprocessing, metric: Metric, cohort: RawCohort, runtime: Runtime
) -> MeasuredCohort:
    """Learn the reference from a cohort's own spectra, and read their peaks."""
    chosen = sample(len(cohort), MOST_REFERENCES, runtime.rng())
    examples = cohort.values[cohort.rows[chosen]]
    peaks = Peaks.fit(preprocessing, examples, len(cohort))
    common = cohort.common_fields()
    common["values"] = peaks.table(cohort.values)
    return _PeakCohort(
        **common,
        checks=(SpectrumCheck.fit(peaks, examples),),
        families=PANEL_ONLY,
        metric=metric,
        standardize=True,
        impute=False,
        names=peaks.names,
        peaks=peaks,
        signals=cohort.values,
    )


@dataclass(frozen=True, eq=False)
class _Candidates(Features):
    """Peaks, while a panel is chosen among them. The panel stores plain features."""

    peaks: Peaks

    def relatives(self, column: int) -> list[int]:
        """Give the candidates that may lie on this one's flank."""
        gaps = np.abs(self.peaks.places - self.peaks.places[column])
        return np.flatnonzero(gaps <= self.peaks.flank_reach).tolist()

    def narrowed(self, columns: Ints) -> Encoding:
        return Features(self.names, self.imputes)


@dataclass(frozen=True, eq=False)
class _PeakCohort(VectorCohort):
    """Spectra as vectors of peaks.

    `signals` holds all spectra on the common axis, and `values` their peaks, as this
    cohort's own reference reads them.
    """

    peaks: Peaks
    signals: Floats

    @property
    def encoding(self) -> Encoding:
        return _Candidates(self.names, self.impute, self.peaks)

    @cached_property
    def promise(self) -> Floats:
        n_patients = len(np.unique(self.patients))
        return promise(self.peaks, self.values[self.rows], self.masses, n_patients)

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        """Give the check of spectra alone, without those of vectors."""
        return self.checks

    def raw_space(self, model: Placed) -> Space:
        assert model.space is not None
        means = np.array([self._mean_outline(members) for members in self.members])
        outlines = None
        # A case's spectrum would give back the values that a panel rounds.
        rounds_cases = model.space.describe().rounds_cases
        if model.prototype_indices is not None and not rounds_cases:
            outlines = np.array([self._outline(row) for row in model.prototype_indices])
        return SpectrumSpace(self.peaks, model.space, means, outlines)

    def _aligned(self, row: int) -> Floats:
        return self.peaks.align(self.signals[row]).signal

    def _outline(self, row: int) -> Floats:
        return self.peaks.preprocessing.outline(self._aligned(row))

    def _mean_outline(self, members: Ints) -> Floats:
        """Give the mean spectrum of these positions, thinned for drawing."""
        rows = self.rows[thinned(members, _MOST_AVERAGED)]
        aligned = np.nan_to_num([self._aligned(row) for row in rows])
        return self.peaks.preprocessing.outline(aligned.mean(axis=0))
