"""Simulates measuring held-out objects one prototype at a time, until they settle."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.answering.partial import first_prototype, measure_in_turn
from protolvq.dataset.arrays import Floats, Ints
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.model.evidence.stopping import EarlyStopping, MeasuredPoint, Stopping
from protolvq.model.rule import Model, decide

# Two prototypes leave nothing to save, and many make the walks a large part of a job.
_FEWEST_PROTOTYPES = 3
_MOST_PROTOTYPES = 100


class Walk(NamedTuple):
    """One object, measured one prototype at a time.

    Attributes
    ----------
    labels : ndarray
        Its label after each measurement, until it settled.
    complete : int
        Its label from the complete row.
    truth : int
        Its true class.
    """

    labels: Ints
    complete: int
    truth: int


def walks(
    model: Model, dissimilarities: Floats, truth: Ints, covariates: np.ndarray | None
) -> list[Walk]:
    """Measure each object as `partial` would lead a caller to."""
    if model.profile is None or not len(truth):
        return []
    if not _FEWEST_PROTOTYPES <= len(model.prototype_classes) <= _MOST_PROTOTYPES:
        return []
    first = first_prototype(model)
    complete_labels = _labels(
        model, model.responsibilities(dissimilarities, covariates)
    )

    by_object = []
    for row, complete_row in enumerate(dissimilarities):
        row_covariates = None if covariates is None else covariates[row : row + 1]
        steps = measure_in_turn(model, complete_row, first, row_covariates)
        by_step = np.array([step.responsibilities for step in steps])
        walk = Walk(
            labels=_labels(model, by_step),
            complete=int(complete_labels[row]),
            truth=int(truth[row]),
        )
        by_object.append(walk)
    return by_object


def _labels(model: Model, responsibilities: Floats) -> Ints:
    labels, _ = decide(responsibilities, model.positive, model.threshold)
    return labels


def stopping(
    by_fold: Sequence[list[Walk]], point: OperatingPoint | None
) -> Stopping | None:
    """Pool the folds' walks into figures. None where there are no walks."""
    pooled = [walk for fold in by_fold for walk in fold]
    if not pooled:
        return None
    lengths = np.array([len(walk.labels) for walk in pooled])
    complete = np.array([walk.complete for walk in pooled])
    truth = np.array([walk.truth for walk in pooled])

    # Objects x measurements. An object that has settled keeps its last label.
    labels = np.empty((len(pooled), lengths.max()), np.int64)
    for row, walk in enumerate(pooled):
        labels[row] = walk.labels[-1]
        labels[row, : len(walk.labels)] = walk.labels
    accuracies = (labels == truth[:, None]).mean(axis=0).tolist()

    summary = EarlyStopping(
        n=len(pooled),
        mean_measured=float(lengths.mean()),
        accuracy=accuracies[-1],
        complete_accuracy=float((complete == truth).mean()),
        same_label=float((labels[:, -1] == complete).mean()),
    )
    points = []
    for count, accuracy in enumerate(accuracies, 1):
        settled = float((lengths <= count).mean())
        points.append(MeasuredPoint(measured=count, accuracy=accuracy, settled=settled))
    return Stopping(operating_point=point, summary=summary, points=points)
