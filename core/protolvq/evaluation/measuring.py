"""Plays through measuring held-out objects one prototype at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.answering.partial import first_prototype, measure_in_turn
from protolvq.dataset.arrays import Floats, Ints
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.model.evidence.stopping import EarlyStopping, MeasuredPoint, Stopping
from protolvq.model.rule import Model, decide

# Two prototypes leave nothing to save, and many make the walks a large part of a job.
_PROTOTYPES = range(3, 101)


class Walk(NamedTuple):
    """One object's label after each measurement until it settled, and its label from the complete row."""

    labels: Ints
    complete: int
    truth: int


def walks(
    model: Model, dissimilarities: Floats, truth: Ints, covariates: np.ndarray | None
) -> list[Walk]:
    """Measure each object as `partial` would lead a caller to."""
    if (
        model.profile is None
        or len(model.prototype_classes) not in _PROTOTYPES
        or not len(truth)
    ):
        return []
    first, found = first_prototype(model), []
    complete = decide(
        model.responsibilities(dissimilarities, covariates),
        model.positive,
        model.threshold,
    )[0]
    for i, row in enumerate(dissimilarities):
        steps = measure_in_turn(
            model, row, first, None if covariates is None else covariates[i : i + 1]
        )
        labels = decide(
            np.array([step.responsibilities for step in steps]),
            model.positive,
            model.threshold,
        )[0]
        found.append(Walk(labels, int(complete[i]), int(truth[i])))
    return found


def stopping(
    by_fold: Sequence[list[Walk]], point: OperatingPoint | None
) -> Stopping | None:
    """Pool the folds' walks. None where there are none."""
    if not (found := [walk for fold in by_fold for walk in fold]):
        return None
    lengths = np.array([len(walk.labels) for walk in found])
    labels = np.array(
        [
            np.pad(walk.labels, (0, lengths.max() - len(walk.labels)), "edge")
            for walk in found
        ]
    )
    complete, truth = np.array([(walk.complete, walk.truth) for walk in found]).T
    accuracies = (labels == truth[:, None]).mean(axis=0).tolist()
    summary = EarlyStopping(
        n=len(found),
        mean_measured=float(lengths.mean()),
        accuracy=accuracies[-1],
        complete_accuracy=float((complete == truth).mean()),
        same_label=float((labels[:, -1] == complete).mean()),
    )
    points = [
        MeasuredPoint(
            measured=count, accuracy=accuracy, settled=float((lengths <= count).mean())
        )
        for count, accuracy in enumerate(accuracies, 1)
    ]
    return Stopping(operating_point=point, summary=summary, points=points)
