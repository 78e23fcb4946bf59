"""Measures how far the folds' models agree with the stored one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.model.evidence.stability import RelevanceRange, Stability
from protolvq.model.rule import Model

_MOST_FEATURES = 20


class FoldModel(NamedTuple):
    """What is kept of a fold's model. `nearest` is each left-out object's nearest prototype."""

    left_out: Ints
    nearest: Ints
    n_prototypes: int
    prototype_indices: Ints | None
    relevances: dict[str, float]


def mean_relevances(
    model: Model, feature_names: Sequence[str] | None
) -> dict[str, float]:
    """Give each feature's relevance, averaged over prototypes; nothing where none were learned."""
    description = model.input_space.describe()
    if description.relevances is None:
        return {}
    values = description.relevances.mean(axis=0).tolist()
    names = (
        description.relevance_names
        or feature_names
        or [f"feature {j + 1}" for j in range(len(values))]
    )
    return dict(zip(names, values, strict=True))


def _correlation(first: Floats, second: Floats) -> float | None:
    return (
        float(np.corrcoef(first, second)[0, 1])
        if min(np.ptp(first), np.ptp(second)) > 1e-12
        else None
    )


def _relevance_figures(
    own: dict[str, float], folds: Sequence[FoldModel]
) -> tuple[float | None, list[RelevanceRange]]:
    # A fold may have chosen another measure: one without relevances, or with other features.
    others = [fold.relevances for fold in folds if fold.relevances]
    if not own or not others:
        return None, []
    names = list(dict.fromkeys(name for each in (own, *others) for name in each))
    table = np.array(
        [[each.get(name, 0.0) for name in names] for each in (own, *others)]
    )
    known = [
        value for row in table[1:] if (value := _correlation(table[0], row)) is not None
    ]
    ranges = [
        RelevanceRange(
            name=names[j],
            value=table[0, j],
            lowest=table[1:, j].min(),
            highest=table[1:, j].max(),
        )
        for j in np.argsort(-table[0], kind="stable")[: min(len(own), _MOST_FEATURES)]
    ]
    return float(np.mean(known)) if known else None, ranges


def _recurrence(index: int, rows: Ints, folds: Sequence[FoldModel]) -> float | None:
    chosen = [
        index in fold.prototype_indices
        for fold in folds
        if fold.prototype_indices is not None and index not in rows[fold.left_out]
    ]
    return float(np.mean(chosen)) if chosen else None


def stability(
    model: Model,
    nearest: Ints,
    rows: Ints,
    folds: Sequence[FoldModel],
    feature_names: Sequence[str] | None,
) -> Stability:
    """Compare. `nearest` is each object's nearest prototype in `model`, and `rows` its row in the training data."""
    # Imported here, since checking a request imports this module and should not wait for scikit-learn.
    from sklearn.metrics import adjusted_rand_score

    indices = model.prototype_indices
    correlation, ranges = _relevance_figures(
        mean_relevances(model, feature_names), folds
    )
    return Stability(
        models=len(folds),
        n_prototypes=[fold.n_prototypes for fold in folds],
        regions=float(
            np.mean(
                [
                    adjusted_rand_score(nearest[fold.left_out], fold.nearest)
                    for fold in folds
                ]
            )
        ),
        recurrence=None
        if indices is None
        else [_recurrence(index, rows, folds) for index in indices.tolist()],
        relevance_correlation=correlation,
        relevances=ranges,
    )
