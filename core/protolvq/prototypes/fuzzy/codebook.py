"""From the caller's units into the frame where free prototypes are trained, and back into a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.vectors.space import VectorCohort, VectorSpace
from protolvq.model.assignment import SoftNearest
from protolvq.model.rule import Model
from protolvq.prototypes.calibration import fit_calibration, outlier_limit
from protolvq.prototypes.candidates import Draft
from protolvq.prototypes.fuzzy.kernels import Codebook


class Frame:
    """Centred float32 data of unit size, so that no rate depends on the caller's units."""

    def __init__(self, cohort: VectorCohort) -> None:
        self.cohort = cohort
        self.origin = cohort.scaled.mean(axis=0)
        self.unit = max(float(np.sqrt(cohort.scaled.var(axis=0).mean())), 1e-100)
        self.data = np.ascontiguousarray((cohort.scaled - self.origin) / self.unit, np.float32)
        self.bounds = self.data.min(axis=0), self.data.max(axis=0)

    def to_caller(self, vectors: Floats) -> Floats:
        """Give prototypes in the caller's units. Not even rounding may take one beyond the training values."""
        scaling, values = self.cohort.scaling, self.cohort.scaling.filled(self.cohort.values[self.cohort.rows])
        found = (vectors.astype(np.float64) * self.unit + self.origin) * scaling.scale + scaling.center
        return np.asarray(found.clip(values.min(axis=0), values.max(axis=0)))


def _owners(fuzzy_labels: Floats, class_sizes: Ints) -> Ints:
    """The class in which each label is richest, relative to its prior; every class gets a prototype."""
    enrichment = fuzzy_labels / class_sizes
    owners = enrichment.argmax(axis=1)
    prototypes, classes = linear_sum_assignment(enrichment / enrichment.max(axis=1, keepdims=True), True)
    owners[prototypes] = classes
    return np.asarray(owners)


def freeze(
    frame: Frame,
    book: Codebook,
    width: float,
    algorithm: str,
    params: dict[str, Any],
    widenings: Sequence[float] = (1,),
) -> Draft:
    """Calibration may multiply the width by one of `widenings`, of which the first is 1."""
    cohort = frame.cohort
    owners = _owners(book.labels, cohort.class_sizes)
    order = np.argsort(owners, kind="stable")
    fuzzy_labels = (book.labels / book.labels.sum(axis=1, keepdims=True))[order]
    relevances = np.broadcast_to(book.relevances, book.vectors.shape)[order].astype(np.float64)
    relevances /= relevances.sum(axis=1, keepdims=True)
    space = VectorSpace("sqeuclidean", cohort.scaling, frame.to_caller(book.vectors[order]), relevances)
    measured = space.measure(cohort.values[cohort.rows])
    nearest = measured.min(axis=1, keepdims=True)
    assignments = [SoftNearest(factor * width * frame.unit**2) for factor in widenings]
    evidences = [each.log_evidence(each.shares(measured, nearest), fuzzy_labels) for each in assignments]
    fits = [fit_calibration(evidence, cohort.masses) for evidence in evidences]
    best = int(np.argmin([round(fit.loss, 7) for fit in fits]))
    model = Model(
        algorithm=algorithm,
        classes=cohort.classes,
        prototype_classes=owners[order],
        fuzzy_labels=fuzzy_labels,
        assignment=assignments[best],
        calibration=fits[best].calibration,
        outlier_above=outlier_limit(measured),
        space=space,
        params=params,
    )
    return Draft(model, evidences[best], cohort.masses, assignments[0])
