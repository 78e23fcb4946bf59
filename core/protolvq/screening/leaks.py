"""Columns of training data that would flatter a model: ids, dates and copies of the label."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import lgamma, log

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.ids import suggests_ids
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError, listing, quoted

_FEWEST_OBJECTS = 10
_SAMPLED_PER_CLASS = 300
_COLUMNS_AT_ONCE = 2000
_FALSE_ALARMS = 0.01
_GIVEAWAY_AUROC = 0.98
# In a wide table, only columns at either end or with a telling name are taken for anything but measurements.
_OUTER_COLUMNS = 25
_DATE_NAME = re.compile(
    r"(?<![a-z])(?i:date|datum|dob|timestamp|datetime)(?![a-z])|[a-z]Date"
)
_LABEL_NAME = re.compile(
    r"(?i)label|diagnos|(?<![a-z])(dx|class|outcome|target|status|case|y)(?![a-z])"
)
_MOST_EXCEPTIONS = 0.02
_YEAR_NAME = re.compile(r"(?i)(?<![a-z])(year|yr)")


def label_codes(labels: Sequence[str]) -> Ints:
    return np.unique(np.array(labels, object), return_inverse=True)[1]


def rank_area(low: Floats, high: Floats) -> float:
    low = np.sort(low)
    return float(
        (
            np.searchsorted(low, high, "left") + np.searchsorted(low, high, "right")
        ).mean()
    ) / (2 * len(low))


def _separates(block: Floats, members: Sequence[Ints]) -> Bools:
    """Which columns put the classes in stretches of their own."""
    # Below an AUROC of 1 - 0.15 * 0.15 these quantiles overlap, which rules out nearly all columns at once.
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


def _is_date(name: str, known: Floats, *, whole: bool) -> bool:
    low, high = known.min(), known.max()
    if _DATE_NAME.search(name) or (
        whole and _YEAR_NAME.search(name) and 1900 <= low <= high <= 2100
    ):
        return True
    if not whole:
        return False
    months, days = known // 100 % 100, known % 100
    is_compact = (
        19000101 <= low <= high <= 21001231
        and 1 <= months.min() <= months.max() <= 12
        and days.max() <= 31
    )
    # A spreadsheet's days and Unix time, both from 2000 to about 2035.
    return bool(
        is_compact
        or any(
            a <= low <= high <= b
            for a, b in ((36526, 49400), (9.4e8, 2.1e9), (9.4e11, 2.1e12))
        )
    )


def _nature(name: str, column: Floats, *, among_counts: bool) -> str | None:
    """What a column looks like, if not a measurement."""
    known = column[np.isfinite(column)].astype(np.float64)
    if len(known) < _FEWEST_OBJECTS or known.min() == known.max():
        return None
    whole = bool((known % 1 == 0).all())
    if _is_date(name, known, whole=whole and not among_counts):
        return (
            "it looks like a date, which often only tells when each class was collected"
        )
    # A table may be sorted by a measurement, whose values are then seldom all different and evenly spaced.
    if (
        whole
        and (steps := np.diff(known)).min() > 0
        and (steps.std() < steps.mean() or len(known) >= 30)
    ):
        return "it only counts upwards, like an id or a row number"
    distinct = whole and len(np.unique(known)) == len(known)
    is_dense = np.ptp(known) < 1.2 * len(known) or (np.diff(known) < 0).all()
    is_long = (
        not among_counts
        and known.min() >= 1e4
        and len(f"{known.min():.0f}") == len(f"{known.max():.0f}")
    )
    if (whole and suggests_ids(name)) or (distinct and (is_dense or is_long)):
        return "it looks like an id or a row number"
    return None


def _could_be_chance(codes: Ints, columns: int) -> bool:
    """Whether, among so few objects, one of so many columns might sort them by class."""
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
    """Find the columns that alone tell the classes apart, more clearly than any of so many would by chance."""
    codes = label_codes(labels)
    classes = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    rows = np.concatenate(
        [each[:: -(-len(each) // _SAMPLED_PER_CLASS)] for each in classes]
    )
    members, found = (
        [np.flatnonzero(codes[rows] == code) for code in range(len(classes))],
        list[int](),
    )
    for start in range(
        0,
        0 if _could_be_chance(codes[rows], values.shape[1]) else values.shape[1],
        _COLUMNS_AT_ONCE,
    ):
        block = values[rows, start : start + _COLUMNS_AT_ONCE]
        found += (
            start
            + np.flatnonzero(
                _separates(np.where(np.isnan(block), -np.inf, block), members)
            )
        ).tolist()
    return found


def separation_warnings(
    values: Floats, names: Sequence[str], labels: Sequence[str]
) -> list[str]:
    """Point out measurements that alone tell the classes apart. They stay, as a strong marker must."""
    if not (found := separating_columns(values, labels)):
        return []
    return [
        f"The feature {listing(names[j] for j in found)} alone tells the classes apart. It was kept as a measurement. "
        "Check that it is known before the diagnosis."
    ]


def _exceptions(column: Floats, codes: Ints, *, every_class: bool) -> float | None:
    """Where a few values mark out the classes, or some class, the share of objects that they get wrong."""
    values, places = np.unique(column, return_inverse=True)
    if not 1 < len(values) <= min(len(column) / 5, max(6, 2 * codes.max() + 2)):
        return None
    table = np.zeros((len(values), codes.max() + 1))
    np.add.at(table, (places, codes), 1)
    wrong = np.minimum(table, table.sum(axis=1, keepdims=True) - table).sum(axis=0)
    sides = np.minimum(table.sum(axis=0), len(column) - table.sum(axis=0))
    shares = np.where(
        sides >= 5, wrong / np.maximum(sides, 1), float(not every_class) + wrong
    )
    share = float(shares.max() if every_class else shares.min())
    return share if share <= 2 * _MOST_EXCEPTIONS else None


def leaking_columns(
    values: Floats,
    names: Sequence[str],
    labels: Sequence[str],
    categories: Collection[int] = (),
) -> dict[str, str]:
    """Give the columns to leave out, each with the reason. Asks where a strong marker and a copy look alike.

    The columns at the places `categories` hold codes.
    """
    codes, head, found = label_codes(labels), values[:_FEWEST_OBJECTS], {}
    whole = (np.isnan(head) | (head == np.round(head))).all(axis=0)
    counting, may_copy = (
        whole & (head[1:] > head[:-1]).all(axis=0),
        not _could_be_chance(codes, min(len(names), 50)),
    )
    for j, name in enumerate(names if len(values) >= _FEWEST_OBJECTS else ()):
        is_outer, is_telling = (
            min(j, len(names) - 1 - j) < _OUTER_COLUMNS,
            bool(_LABEL_NAME.search(name)),
        )
        if not (
            is_outer
            or is_telling
            or counting[j]
            or suggests_ids(name)
            or _DATE_NAME.search(name)
            or j in categories
        ):
            continue
        column = values[:, j]
        if j not in categories and (
            nature := _nature(name, column, among_counts=whole.sum() > _OUTER_COLUMNS)
        ):
            found[name] = nature
        elif (
            may_copy
            and _exceptions(np.isnan(column).astype(float), codes, every_class=False)
            is not None
        ):
            found[name] = (
                "it is filled in for some classes only, so it gives away the label"
            )
        elif (
            may_copy
            and (share := _exceptions(column, codes, every_class=True)) is not None
        ):
            if share and not is_telling:
                raise InvalidInputError(
                    f"feature_names: {quoted(name)} agrees with the label in nearly every row. Is it a marker, or a "
                    "copy of the diagnosis? Name the columns to use in feature_names (--feature), with or without it."
                )
            found[name] = "it gives away the label, like a copy of it"
        elif may_copy and is_telling and separating_columns(values[:, [j]], labels):
            found[name] = "it gives away the label, and is named like it"
    return found


def leave_out(objects: Dataset, reasons: Mapping[str, str]) -> Dataset:
    """Drop columns, and name each with its reason in a warning and in the reading."""
    if not reasons:
        return objects
    names, notes = (
        objects.columns or [],
        [f"{quoted(name)} ({reason})" for name, reason in reasons.items()],
    )
    shown = ", ".join(notes[:40]) + (
        f" and {len(notes) - 40} more" if len(notes) > 40 else ""
    )
    if not (kept := [j for j, name in enumerate(names) if name not in reasons]):
        raise InvalidInputError(
            f"{objects.kind}: no column can be used: {shown}. Send measurements, and turn dates into ages or "
            "durations. Naming a column in feature_names keeps it."
        )
    objects = replace(
        objects, values=objects.values[:, kept], columns=[names[j] for j in kept]
    )
    warning = f"These columns of {objects.kind} were left out: {shown}."
    return objects.noting(
        [warning],
        (f"the column {note}" for note in notes),
        value_columns=objects.columns,
    )
