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
from protolvq.prototypes.descents import CoordinateFrame
from protolvq.prototypes.fuzzy.kernels import Codebook
from protolvq.runtime.context import Runtime


def codebook_to_model(
    frame: CoordinateFrame,
    codebook: Codebook,
    width: float,
    algorithm: str,
    params: dict[str, Any],
    widenings: Sequence[float] = (1,),
) -> FittedModel:
    """Make a model of a codebook, calibrated on the training objects.

    `width` is the 2 tau^2 of training, in the frame's units. Calibration may multiply
    it by one of `widenings`, of which the first is 1.
    """
    cohort = frame.cohort
    classes = _prototype_classes(codebook.labels, cohort.class_sizes)
    order = np.argsort(classes, kind="stable")
    fuzzy_labels = codebook.labels / codebook.labels.sum(axis=1, keepdims=True)
    space = _space(frame, codebook, order)

    measured = space.measure(cohort.values[cohort.rows])
    nearest = measured.min(axis=1, keepdims=True)
    rules = [SoftNearest(factor * width * frame.unit**2) for factor in widenings]
    evidence, parts = best_assignment(
        rules, measured, nearest, fuzzy_labels[order], cohort.masses, Runtime()
    )
    fitted = assemble(
        cohort,
        None,
        evidence,
        cohort.masses,
        measured,
        algorithm=algorithm,
        prototype_classes=classes[order],
        space=space,
        params=params,
        **parts,
    )
    return fitted._replace(trained_assignment=rules[0])


def _prototype_classes(fuzzy_labels: Floats, class_sizes: Ints) -> Ints:
    """Give the class in which each label is richest, relative to the class's prior.

    Every class gets a prototype, even one in which no label is richest.
    """
    enrichment = fuzzy_labels / class_sizes
    classes = enrichment.argmax(axis=1)
    # Match each class with a prototype of its own, so that those lose the least.
    relative = enrichment / enrichment.max(axis=1, keepdims=True)
    prototypes, matched_classes = linear_sum_assignment(relative, maximize=True)
    classes[prototypes] = matched_classes
    return np.asarray(classes)


def _space(frame: CoordinateFrame, codebook: Codebook, order: Ints) -> VectorSpace:
    """Give the prototypes in this order, each with its own row of relevances."""
    by_prototype = np.broadcast_to(codebook.relevances, codebook.vectors.shape)
    relevances = by_prototype[order].astype(np.float64)
    relevances /= relevances.sum(axis=1, keepdims=True)
    prototypes = frame.to_caller(codebook.vectors[order])
    return VectorSpace("sqeuclidean", frame.cohort.scaling, prototypes, relevances)
