"""Measures how far the folds' models agree with the stored one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.model.evidence.stability import RelevanceRange, Stability
from protolvq.model.rule import Model

# The ranges of at most this many relevances are listed.
_MOST_FEATURES = 20
# Relevances that differ by no more than this are constant, and have no correlation.
_CONSTANT_WITHIN = 1e-12


class FoldModel(NamedTuple):
    """What is kept of a fold's model.

    Attributes
    ----------
    left_out : ndarray
        The positions of the objects that it was not trained on.
    nearest : ndarray
        The nearest prototype of each of those.
    prototype_indices : ndarray or None
        The prototypes' rows in the training data, for median models.
    relevances : dict
        As `mean_relevances` gives them.
    """

    left_out: Ints
    nearest: Ints
    n_prototypes: int
    prototype_indices: Ints | None
    relevances: dict[str, float]


def mean_relevances(
    model: Model, feature_names: Sequence[str] | None
) -> dict[str, float]:
    """Give each feature's relevance, averaged over prototypes, if any were learned."""
    description = model.input_space.describe()
    if description.relevances is None:
        return {}
    values = description.relevances.mean(axis=0).tolist()
    names = description.relevance_names or feature_names
    if not names:
        names = [f"feature {column + 1}" for column in range(len(values))]
    return dict(zip(names, values, strict=True))


def stability(
    model: Model,
    nearest: Ints,
    rows: Ints,
    folds: Sequence[FoldModel],
    feature_names: Sequence[str] | None,
) -> Stability:
    """Compare the folds' models with the stored `model`.

    `nearest` is each object's nearest prototype in `model`, and `rows` is its row in
    the training data.
    """
    # Imported here, since checking a request imports this module and should not wait
    # for scikit-learn.
    from sklearn.metrics import adjusted_rand_score

    rand_indices = [
        adjusted_rand_score(nearest[fold.left_out], fold.nearest) for fold in folds
    ]
    recurrence = None
    if model.prototype_indices is not None:
        indices = model.prototype_indices.tolist()
        recurrence = [_recurrence(index, rows, folds) for index in indices]
    relevances = mean_relevances(model, feature_names)
    correlation, ranges = _relevance_figures(relevances, folds)
    return Stability(
        models=len(folds),
        n_prototypes=[fold.n_prototypes for fold in folds],
        regions=float(np.mean(rand_indices)),
        recurrence=recurrence,
        relevance_correlation=correlation,
        relevances=ranges,
    )


def _recurrence(index: int, rows: Ints, folds: Sequence[FoldModel]) -> float | None:
    """Give the share of the folds trained on an object that made it a prototype."""
    chosen = []
    for fold in folds:
        if fold.prototype_indices is not None and index not in rows[fold.left_out]:
            chosen.append(index in fold.prototype_indices)
    return float(np.mean(chosen)) if chosen else None


def _relevance_figures(
    stored: dict[str, float], folds: Sequence[FoldModel]
) -> tuple[float | None, list[RelevanceRange]]:
    """Give the folds' mean correlation with the stored relevances, and their ranges."""
    # A fold may have chosen another measure: one without relevances, or with other
    # features.
    of_folds = [fold.relevances for fold in folds if fold.relevances]
    if not stored or not of_folds:
        return None, []
    models = [stored, *of_folds]
    names = list(dict.fromkeys(name for model in models for name in model))
    table = np.empty((len(models), len(names)))
    for row, model in enumerate(models):
        table[row] = [model.get(name, 0.0) for name in names]
    stored_row = table[0]
    fold_rows = table[1:]

    correlations = [
        float(np.corrcoef(stored_row, fold_row)[0, 1])
        for fold_row in fold_rows
        if _varies(stored_row) and _varies(fold_row)
    ]
    mean_correlation = float(np.mean(correlations)) if correlations else None

    n_listed = min(len(stored), _MOST_FEATURES)
    ranges = [
        RelevanceRange(
            name=names[column],
            value=stored_row[column],
            lowest=fold_rows[:, column].min(),
            highest=fold_rows[:, column].max(),
        )
        for column in np.argsort(-stored_row, kind="stable")[:n_listed]
    ]
    return mean_correlation, ranges


def _varies(values: Floats) -> bool:
    return bool(np.ptp(values) > _CONSTANT_WITHIN)
