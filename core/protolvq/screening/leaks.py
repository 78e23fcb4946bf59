"""Finds training columns that give the label away."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, lgamma, log

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.errors import Question, listing, question, quoted
from protolvq.screening.headings import names_label
from protolvq.screening.observed import Finding, Observed

_FEWEST_OBJECTS = 10
_SAMPLED_PER_CLASS = 300
_COLUMNS_AT_ONCE = 2000
_FALSE_ALARMS = 0.01
_GIVEAWAY_AUROC = 0.98
# A copy of the label may be wrong in one row, or in this share of a class.
_MOST_EXCEPTIONS = 0.04
# A smaller class may well agree with some column by chance.
_SMALLEST_CLASS = 5
MOST_NUMBERS_OF_A_COPY = 6
"""A column with more different numbers is a measurement."""
# Categories may be a diagnosis's subtypes.
_MOST_CATEGORIES = 30


def label_codes(labels: Sequence[str]) -> Ints:
    """Give each label's place among the sorted classes."""
    return np.unique(np.array(labels, object), return_inverse=True)[1]


def rank_area(low: Floats, high: Floats) -> float:
    """Give the AUROC: how often `high` is above `low`, where a tie counts half."""
    low = np.sort(low)
    below = np.searchsorted(low, high, "left")
    below_or_equal = np.searchsorted(low, high, "right")
    return float((below + below_or_equal).mean()) / (2 * len(low))


def _separates(block: Floats, members: Sequence[Ints]) -> Bools:
    """Which columns put the classes in stretches of their own."""
    # Below an AUROC of 1 - 0.15 * 0.15 these quantiles overlap, which rules out nearly
    # all columns at once.
    ends = np.array(
        [
            np.quantile(block[rows], [0.15, 0.85], axis=0, method="nearest")
            for rows in members
        ]
    )
    order = ends[:, 0].argsort(axis=0)
    ends = np.take_along_axis(ends, order[:, None], axis=0)
    found = np.asarray((ends[:-1, 1] < ends[1:, 0]).all(axis=0))
    for column in np.flatnonzero(found):
        parts = [block[members[code], column] for code in order[:, column]]
        found[column] = all(
            rank_area(low, high) >= _GIVEAWAY_AUROC for low, high in pairwise(parts)
        )
    return found


def could_be_chance(codes: Ints, columns: int) -> bool:
    """Whether one of so many columns might sort so few objects by class by chance."""
    sizes = np.bincount(codes)
    log_sorted = (
        sum(map(lgamma, sizes + 1)) + lgamma(len(sizes) + 1) - lgamma(len(codes) + 1)
    )
    return (
        len(codes) < _FEWEST_OBJECTS
        or len(sizes) < 2
        or log_sorted > log(_FALSE_ALARMS / max(columns, 1))
    )


def separating_columns(values: Floats, labels: Sequence[str]) -> list[int]:
    """Find the columns that alone tell the classes apart.

    They must do so more clearly than any of so many would by chance.
    """
    codes = label_codes(labels)
    classes = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    sampled = [rows[:: ceil(len(rows) / _SAMPLED_PER_CLASS)] for rows in classes]
    rows = np.concatenate(sampled)
    members = [np.flatnonzero(codes[rows] == code) for code in range(len(classes))]
    if could_be_chance(codes[rows], values.shape[1]):
        return []
    found: list[int] = []
    for start in range(0, values.shape[1], _COLUMNS_AT_ONCE):
        block = values[rows, start : start + _COLUMNS_AT_ONCE]
        separates = _separates(np.where(np.isnan(block), -np.inf, block), members)
        found += (start + np.flatnonzero(separates)).tolist()
    return found


def separation_warnings(
    values: Floats, names: Sequence[str], labels: Sequence[str]
) -> list[str]:
    """Point out measurements that alone tell the classes apart.

    They stay, as a strong marker must.
    """
    found = separating_columns(values, labels)
    if not found:
        return []
    return [
        f"The feature {listing(names[j] for j in found)} alone tells the classes "
        "apart. It was kept as a measurement. "
        "Check that it is known before the diagnosis."
    ]


def _exceptions(
    column: Floats, labels: Ints, most_values: int
) -> tuple[Floats, Floats] | None:
    """Count for each class the objects that a column of a few values gets wrong.

    Also gives how many a copy of the label may get wrong. None for many values.
    """
    values, places = np.unique(column, return_inverse=True)
    n_classes = labels.max() + 1
    if not 1 < len(values) <= min(len(column) / 5, max(most_values, 2 * n_classes)):
        return None
    table = np.zeros((len(values), n_classes))
    np.add.at(table, (places, labels), 1)
    # Each value votes for or against a class, and its minority is then wrong.
    others = table.sum(axis=1, keepdims=True) - table
    wrong = np.minimum(table, others).sum(axis=0)
    smaller_side = np.minimum(table.sum(axis=0), others.sum(axis=0))
    allowed = np.maximum(_MOST_EXCEPTIONS * smaller_side, 1)
    return wrong, np.where(smaller_side >= _SMALLEST_CLASS, allowed, 0)


def _is_absent_from_a_class(is_known: Bools, labels: Ints) -> bool:
    """Tell a column that one class lacks, though most of another class has it."""
    sizes = np.bincount(labels)
    filled = np.bincount(labels, weights=is_known)
    is_large = sizes >= _FEWEST_OBJECTS
    lacks_it = is_large & (filled <= _MOST_EXCEPTIONS * sizes)
    has_it = is_large & (filled > sizes / 2)
    return bool(lacks_it.any() and has_it.any())


def feature_or_not(observed: Observed, sign: str, suspicion: str) -> Question:
    """Ask whether to use a column. `sign` says why it may be `suspicion`."""
    return question(
        observed.name,
        f"{quoted(observed.name)} {sign}. Is it a measurement, or {suspicion}?",
        observed.says(f"It is {suspicion}: leave it out", role="ignore"),
        observed.says("It is a measurement: use it", role="feature"),
    )


def as_copy(observed: Observed, labels: Ints) -> Finding:
    """Find a copy of the label, also one that tells by being missing.

    Only an exact one is certain, since a strong marker is nearly one too.
    """
    suspicion = "known only from the diagnosis"
    is_known = ~np.isnan(observed.values)
    by_gaps = _exceptions(is_known.astype(float), labels, most_values=2)
    if by_gaps is not None:
        wrong, allowed = by_gaps
        if ((wrong == 0) & (allowed > 0)).any():
            return "it is filled in for some classes only, so it gives away the label"
        is_nearly_so = ((wrong <= allowed) & (allowed > 0)).any()
        if is_nearly_so or _is_absent_from_a_class(is_known, labels):
            sign = "is hardly ever filled in for some class"
            return feature_or_not(observed, sign, suspicion)

    most_values = MOST_NUMBERS_OF_A_COPY if observed.is_number else _MOST_CATEGORIES
    by_values = _exceptions(observed.values, labels, most_values)
    if by_values is not None:
        wrong, _ = by_values
        if not wrong.any():
            return "it gives away the label, like a copy of it"
    # Gaps must not hide a copy.
    if not is_known.all() and len(set(labels[is_known])) == labels.max() + 1:
        by_values = _exceptions(
            observed.values[is_known], labels[is_known], most_values
        )
    if by_values is not None:
        wrong, allowed = by_values
        if (wrong <= allowed).all() and allowed.any():
            sign = "agrees with the label in nearly every row"
            return feature_or_not(observed, sign, suspicion)

    if observed.is_number and names_label(observed.name):
        names = [str(code) for code in labels]
        if separating_columns(observed.values[:, None], names):
            sign = "alone tells the classes apart, and is named like a label"
            return feature_or_not(observed, sign, suspicion)
    return None
