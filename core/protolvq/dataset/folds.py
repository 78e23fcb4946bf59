"""Stratified folds that keep each group whole and every class in every part."""

import numpy as np

from protolvq.dataset.arrays import Bools, Ints

Split = tuple[Ints, Ints]


def units_per_class(labels: Ints, groups: Ints | None, n_classes: int) -> Ints:
    """How many independent units (groups, or else objects) hold each class."""
    if groups is not None:
        labels = np.unique(groups * n_classes + labels) % n_classes
    return np.bincount(labels, minlength=n_classes)


def _assign_objects(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    fold_of = np.empty(len(labels), np.int64)
    fold_of[np.lexsort((rng.random(len(labels)), labels))] = (
        np.arange(len(labels)) % count
    )
    return fold_of


def _assign_groups(
    labels: Ints, groups: Ints, count: int, rng: np.random.Generator, shuffled: bool
) -> Ints:
    """The groups that weigh most in some class go first, each to the fold that has least of its classes.

    scikit-learn's StratifiedGroupKFold can leave a fold without a class where this does not.
    """
    _, groups = np.unique(groups, return_inverse=True)
    shares = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(shares, (groups, labels), 1 / np.bincount(labels)[labels])
    load = np.zeros((count, shares.shape[1]))
    fold_of = np.empty(len(shares), np.int64)
    # Groups of unequal sizes would otherwise be dealt the same way whatever the seed.
    priority = shares.max(axis=1) * (rng.random(len(shares)) if shuffled else 1)
    for group in np.lexsort((rng.random(len(shares)), -priority)):
        newly_covered = ((load == 0) & (shares[group] > 0)).sum(axis=1)
        fold_of[group] = np.lexsort(
            (load.sum(axis=1), load @ shares[group], -newly_covered)
        )[0]
        load[fold_of[group]] += shares[group]
    return fold_of[groups]


def can_train(labels: Ints, eligible: Bools, splits: list[Split]) -> bool:
    """Whether every training part holds a possible prototype of every class."""
    return all(
        len(np.unique(labels[kept[eligible[kept]]])) == labels.max() + 1
        for kept, _ in splits
    )


def exact_folds(
    labels: Ints,
    groups: Ints | None,
    count: int,
    seed: int,
    *,
    eligible: Bools | None = None,
    shuffled: bool = False,
) -> list[Split] | None:
    """Give `count` (train, test) pairs of positions, or None where some part would lack a class.

    `eligible` marks the possible prototypes, of which every training part needs one per class. `shuffled` gives up
    a little balance between folds of groups, so that each seed gives other folds.
    """
    n_classes = int(labels.max()) + 1
    if count < 2 or units_per_class(labels, groups, n_classes).min() < count:
        return None
    rng = np.random.default_rng(seed)
    if groups is None:
        fold_of = _assign_objects(
            labels if eligible is None else 2 * labels + eligible, count, rng
        )
    else:
        fold_of = _assign_groups(labels, groups, count, rng, shuffled)
    if len(np.unique(fold_of * n_classes + labels)) < count * n_classes:
        return None
    splits: list[Split] = [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(count)
    ]
    return splits if eligible is None or can_train(labels, eligible, splits) else None


def folds_up_to(
    labels: Ints,
    groups: Ints | None,
    most: int,
    seed: int,
    *,
    eligible: Bools | None = None,
) -> list[Split]:
    """Give as many folds as the data allows, which may be none."""
    for count in range(most, 1, -1):
        if splits := exact_folds(labels, groups, count, seed, eligible=eligible):
            return splits
    return []
