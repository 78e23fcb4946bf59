"""Stratified folds that keep each group whole and every class in every part."""

import numpy as np

from protolvq.dataset.arrays import Bools, Ints

Split = tuple[Ints, Ints]
"""The positions to train on, and those to test on."""


def units_per_class(labels: Ints, groups: Ints | None, n_classes: int) -> Ints:
    """Count the independent units (groups, or else objects) that hold each class."""
    if groups is None:
        return np.bincount(labels, minlength=n_classes)
    # One code for each pair of a group and a class that occurs.
    pairs = np.unique(groups * n_classes + labels)
    return np.bincount(pairs % n_classes, minlength=n_classes)


def can_train(labels: Ints, eligible: Bools, splits: list[Split]) -> bool:
    """Tell whether every training part holds a possible prototype of every class."""
    for train, _ in splits:
        candidates = train[eligible[train]]
        if len(np.unique(labels[candidates])) != labels.max() + 1:
            return False
    return True


def exact_folds(
    labels: Ints,
    groups: Ints | None,
    count: int,
    seed: int,
    *,
    eligible: Bools | None = None,
    shuffled: bool = False,
) -> list[Split] | None:
    """Divide the objects into exactly `count` folds.

    Parameters
    ----------
    labels, groups : ndarray
        Each object's class and group, as codes. Without groups, objects stand alone.
    count : int
        The number of folds.
    seed : int
        For the random order in which objects or groups are dealt.
    eligible : ndarray, optional
        Marks the possible prototypes, of which every training part needs one per class.
    shuffled : bool
        Gives up a little balance between folds of groups, so that each seed gives other
        folds.

    Returns
    -------
    list of (train, test) or None
        None where some part would lack a class.
    """
    n_classes = int(labels.max()) + 1
    if count < 2 or units_per_class(labels, groups, n_classes).min() < count:
        return None

    rng = np.random.default_rng(seed)
    if groups is not None:
        fold_of = _assign_groups(labels, groups, count, rng, shuffled=shuffled)
    elif eligible is None:
        fold_of = _assign_objects(labels, count, rng)
    else:
        # Two strata for each class, so that its possible prototypes are spread too.
        fold_of = _assign_objects(2 * labels + eligible, count, rng)

    fold_class_pairs = np.unique(fold_of * n_classes + labels)
    if len(fold_class_pairs) < count * n_classes:
        return None
    splits: list[Split] = [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(count)
    ]
    if eligible is not None and not can_train(labels, eligible, splits):
        return None
    return splits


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
        splits = exact_folds(labels, groups, count, seed, eligible=eligible)
        if splits:
            return splits
    return []


def _assign_objects(strata: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Give each object's fold: shuffle each stratum, and deal them round in turn."""
    # lexsort sorts by its last key first.
    order = np.lexsort((rng.random(len(strata)), strata))
    fold_of = np.empty(len(strata), np.int64)
    fold_of[order] = np.arange(len(strata)) % n_folds
    return fold_of


def _assign_groups(
    labels: Ints,
    groups: Ints,
    n_folds: int,
    rng: np.random.Generator,
    *,
    shuffled: bool,
) -> Ints:
    """Give each object's fold, by dealing whole groups greedily.

    The groups that weigh most in some class go first, each to the fold that has least
    of its classes. scikit-learn's StratifiedGroupKFold can leave a fold without a class
    where this does not.
    """
    _, group_of = np.unique(groups, return_inverse=True)
    n_groups = group_of.max() + 1
    n_classes = labels.max() + 1
    # Groups x classes: the share of each class's objects that a group holds.
    shares = np.zeros((n_groups, n_classes))
    np.add.at(shares, (group_of, labels), 1 / np.bincount(labels)[labels])

    priority = shares.max(axis=1)
    if shuffled:
        # Groups of unequal sizes would otherwise be dealt alike whatever the seed.
        priority = priority * rng.random(n_groups)
    order = np.lexsort((rng.random(n_groups), -priority))

    # Folds x classes: the share of each class that a fold has been dealt.
    load = np.zeros((n_folds, n_classes))
    fold_of_group = np.empty(n_groups, np.int64)
    for group in order:
        n_new_classes = ((load == 0) & (shares[group] > 0)).sum(axis=1)
        load_in_its_classes = load @ shares[group]
        total_load = load.sum(axis=1)
        # The fold that gains most classes wins, and the lighter one breaks a tie.
        fold = np.lexsort((total_load, load_in_its_classes, -n_new_classes))[0]
        fold_of_group[group] = fold
        load[fold] += shares[group]
    return fold_of_group[group_of]
