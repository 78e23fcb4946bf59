"""Training columns that would flatter a model: ids, dates and copies of the label."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil, lgamma, log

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
# In a wide table, only columns at either end or with a telling name are taken for
# anything but measurements.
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


def _is_date(name: str, known: Floats, *, whole: bool) -> bool:
    low = known.min()
    high = known.max()
    is_year = whole and _YEAR_NAME.search(name) and 1900 <= low <= high <= 2100
    if _DATE_NAME.search(name) or is_year:
        return True
    if not whole:
        return False
    months = known // 100 % 100
    days = known % 100
    is_compact = (
        19000101 <= low <= high <= 21001231
        and 1 <= months.min() <= months.max() <= 12
        and days.max() <= 31
    )
    # A spreadsheet's days and Unix time, both from 2000 to about 2035.
    spans = ((36526, 49400), (9.4e8, 2.1e9), (9.4e11, 2.1e12))
    return bool(is_compact or any(start <= low <= high <= end for start, end in spans))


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
    # A table may be sorted by a measurement, whose values are then seldom all different
    # and evenly spaced.
    if whole:
        steps = np.diff(known)
        if steps.min() > 0 and (steps.std() < steps.mean() or len(known) >= 30):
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
    if _could_be_chance(codes[rows], values.shape[1]):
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


def _exceptions(column: Floats, codes: Ints, *, every_class: bool) -> float | None:
    """Give the share of objects that a column of a few values gets wrong.

    None unless those values mark out every class, or else some class.
    """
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
    """Give the columns to leave out, each with the reason.

    Asks where a strong marker and a copy look alike. The columns at the places
    `categories` hold codes.
    """
    codes = label_codes(labels)
    head = values[:_FEWEST_OBJECTS]
    whole = (np.isnan(head) | (head == np.round(head))).all(axis=0)
    counting = whole & (head[1:] > head[:-1]).all(axis=0)
    may_copy = not _could_be_chance(codes, min(len(names), 50))
    if len(values) < _FEWEST_OBJECTS:
        return {}
    found = {}
    for j, name in enumerate(names):
        is_outer = min(j, len(names) - 1 - j) < _OUTER_COLUMNS
        is_telling = bool(_LABEL_NAME.search(name))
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
        if j not in categories:
            nature = _nature(name, column, among_counts=whole.sum() > _OUTER_COLUMNS)
            if nature:
                found[name] = nature
                continue
        if not may_copy:
            continue
        gaps = np.isnan(column).astype(float)
        if _exceptions(gaps, codes, every_class=False) is not None:
            found[name] = (
                "it is filled in for some classes only, so it gives away the label"
            )
            continue
        share = _exceptions(column, codes, every_class=True)
        if share is not None:
            if share and not is_telling:
                raise InvalidInputError(
                    f"feature_names: {quoted(name)} agrees with the label in nearly "
                    "every row. Is it a marker, or a copy of the diagnosis? Name the "
                    "columns to use in feature_names (--feature), with or without it."
                )
            found[name] = "it gives away the label, like a copy of it"
        elif is_telling and separating_columns(values[:, [j]], labels):
            found[name] = "it gives away the label, and is named like it"
    return found


def leave_out(objects: Dataset, reasons: Mapping[str, str]) -> Dataset:
    """Drop columns, and name each with its reason in a warning and in the reading."""
    if not reasons:
        return objects
    names = objects.columns or []
    notes = [f"{quoted(name)} ({reason})" for name, reason in reasons.items()]
    shown = ", ".join(notes[:40])
    if len(notes) > 40:
        shown += f" and {len(notes) - 40} more"
    kept = [j for j, name in enumerate(names) if name not in reasons]
    if not kept:
        raise InvalidInputError(
            f"{objects.kind}: no column can be used: {shown}. Send measurements, and "
            "turn dates into ages or durations. Naming a column in feature_names keeps "
            "it."
        )
    objects = replace(
        objects, values=objects.values[:, kept], columns=[names[j] for j in kept]
    )
    warning = f"These columns of {objects.kind} were left out: {shown}."
    return objects.with_notes(
        [warning],
        (f"the column {note}" for note in notes),
        value_columns=objects.columns,
    )
