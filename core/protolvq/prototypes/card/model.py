"""From a teacher's lesson to the model that is a card."""

from dataclasses import dataclass

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.measures.card import CardSpace, Item, dissimilarities_of
from protolvq.model.assignment import SoftNearest
from protolvq.model.rule import Model
from protolvq.prototypes.calibration import fit_calibration
from protolvq.prototypes.candidates import FittedModel
from protolvq.prototypes.card.bands import score_columns
from protolvq.prototypes.card.bins import Bins, binned
from protolvq.prototypes.card.selection import select_columns
from protolvq.prototypes.panel.lesson import Lesson

# The columns are chosen among so many of the teacher's best markers.
_POOL = 64
# In choosing, the teacher's own ranking of a marker counts to this power.
_RANKING_POWER = 0.75
# A few markers that were picked from many look stronger than they are.
_SHRINKAGE = 0.8


@dataclass(frozen=True)
class CardSize:
    """A card of at most so many markers."""

    n_markers: int


def fit_card(lesson: Lesson, size: CardSize) -> FittedModel:
    """Train a card, whose points count for the second of the two classes."""
    # A row counts less where the teacher is sure, since an error there changes little.
    probabilities = softmax(lesson.logits)
    weights = lesson.weights * np.sqrt(probabilities.prod(axis=1) + 1e-9)
    weights /= weights.sum()
    log_odds = lesson.logits[:, 1] - lesson.logits[:, 0]
    log_odds = log_odds - weights @ log_odds

    pool, merits = _pool(lesson, weights)
    n_required = len(lesson.required)
    columns = select_columns(
        pool, merits, log_odds, weights, count=size.n_markers, n_required=n_required
    )
    points = score_columns(columns, log_odds, weights, n_required)

    # A column without points is no part of the card, but one must stay.
    kept = [
        place
        for place in range(len(columns))
        if points[place].any() or place < n_required
    ]
    kept = kept or [0]
    items = [_item(columns[place], points[place]) for place in kept]
    totals = sum(points[place][columns[place].of_rows] for place in kept)
    return _model(lesson, _space(lesson, items), np.asarray(totals), size)


def _pool(lesson: Lesson, weights: Floats) -> tuple[list[Bins], Floats]:
    """Give the columns to choose among, the required ones first, and their merits."""
    reliabilities = lesson.reliabilities
    markers = lesson.best_markers(lesson.importances * reliabilities, _POOL)
    _, first_of_columns = np.unique(lesson.columns[markers], return_index=True)
    markers = markers[np.sort(first_of_columns)]

    by_column = np.bincount(lesson.columns, lesson.importances)
    importances = by_column[lesson.columns[markers]]
    merits = importances**_RANKING_POWER * reliabilities[markers] + 1e-12
    pool = [binned(lesson, marker, weights) for marker in markers]
    return pool, merits / merits.max()


def _item(bins: Bins, points: Ints) -> Item:
    """Write a column's points down, with only the cuts at which they change."""
    known = points[:-1]
    missing = int(points[-1])
    if bins.cuts is None:
        return Item(bins.column, None, known.tolist(), missing)
    changes = np.flatnonzero(np.diff(known))
    by_band = known[np.append(0, changes + 1)]
    return Item(bins.column, bins.cuts[changes].tolist(), by_band.tolist(), missing)


def _space(lesson: Lesson, items: list[Item]) -> CardSpace:
    """Give the card's measure, with the most important item first."""
    table = lesson.table
    spreads = np.array([item.score(table[:, item.column]).std() for item in items])
    spreads += 1e-12
    ranking = np.argsort(-spreads.round(9), kind="stable")

    prototypes = np.full((2, table.shape[1]), np.nan)
    for item in items:
        prototypes[0, item.column] = _value_scoring(item, 0)
        prototypes[1, item.column] = _value_scoring(item, item.highest)
    return CardSpace(
        encoding=lesson.encoding.narrowed(np.array([item.column for item in items])),
        rows=prototypes,
        items=[items[place] for place in ranking],
        importances=spreads[ranking] / spreads.sum(),
    )


def _value_scoring(item: Item, points: int) -> float:
    """Make up a cell that gives so many points."""
    if points not in item.points:
        return np.nan
    band = item.points.index(points)
    if item.cuts is None:
        return band
    if band > 0:
        return item.cuts[band - 1]
    first_cut = item.cuts[0] if item.cuts else 1
    return 0 if first_cut > 0 else 2 * first_cut - 1


def _model(
    lesson: Lesson, space: CardSpace, totals: Ints, size: CardSize
) -> FittedModel:
    """Make the model, a little less sure than the teacher is of the rows' `totals`.

    `learn/selection.py` then corrects it on held-out objects.
    """
    cohort = lesson.cohort
    # With a width of 1, each class's log evidence is -d, apart from a shared term.
    of_rows = -dissimilarities_of(totals, space.highest_total, space.positive)
    targets = softmax(lesson.logits) * lesson.weights[:, None]
    slope = _SHRINKAGE * fit_calibration(of_rows, targets).calibration.gamma
    calibration = fit_calibration(of_rows, targets, slope).calibration
    model = Model(
        algorithm="card",
        classes=cohort.classes,
        prototype_classes=np.arange(2),
        fuzzy_labels=np.eye(2),
        assignment=SoftNearest(width=1.0),
        calibration=calibration,
        # No total is remote.
        outlier_above=float(space.highest_total),
        space=space,
        params={"max_features": size.n_markers, "features": len(space.items)},
    )
    evidence = model.log_evidence(space.measure(lesson.table))
    return FittedModel(model, evidence, cohort.masses, trained_calibration=calibration)
