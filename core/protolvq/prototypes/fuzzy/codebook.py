"""From the SNPC family's codebook, in its frame, to a model in the caller's units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.vectors.space import VectorSpace
from protolvq.model.assignment import SoftNearest
from protolvq.prototypes.assembly import assemble, best_assignment
from protolvq.prototypes.candidates import FittedModel
from protolvq.prototypes.descents import Frame
from protolvq.prototypes.fuzzy.kernels import Codebook
from protolvq.runtime.context import Runtime


def _owners(fuzzy_labels: Floats, class_sizes: Ints) -> Ints:
    """The class in which each label is richest, relative to its prior; every class gets a prototype."""
    enrichment = fuzzy_labels / class_sizes
    owners = enrichment.argmax(axis=1)
    prototypes, classes = linear_sum_assignment(
        enrichment / enrichment.max(axis=1, keepdims=True), True
    )
    owners[prototypes] = classes
    return np.asarray(owners)


def freeze(
    frame: Frame,
    book: Codebook,
    width: float,
    algorithm: str,
    params: dict[str, Any],
    widenings: Sequence[float] = (1,),
) -> FittedModel:
    """Calibration may multiply the width by one of `widenings`, of which the first is 1."""
    cohort = frame.cohort
    owners = _owners(book.labels, cohort.class_sizes)
    order = np.argsort(owners, kind="stable")
    fuzzy_labels = (book.labels / book.labels.sum(axis=1, keepdims=True))[order]
    relevances = np.broadcast_to(book.relevances, book.vectors.shape)[order].astype(
        np.float64
    )
    relevances /= relevances.sum(axis=1, keepdims=True)
    space = VectorSpace(
        "sqeuclidean", cohort.scaling, frame.to_caller(book.vectors[order]), relevances
    )
    measured = space.measure(cohort.values[cohort.rows])
    rules = [SoftNearest(factor * width * frame.unit**2) for factor in widenings]
    nearest = measured.min(axis=1, keepdims=True)
    evidence, parts = best_assignment(
        rules, measured, nearest, fuzzy_labels, cohort.masses, Runtime()
    )
    parts |= {
        "algorithm": algorithm,
        "prototype_classes": owners[order],
        "space": space,
        "params": params,
    }
    return assemble(cohort, None, evidence, cohort.masses, measured, **parts)._replace(
        trained_assignment=rules[0]
    )
