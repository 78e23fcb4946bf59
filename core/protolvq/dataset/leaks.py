"""Signs that training data would flatter or mislead a model. The warnings name columns, never objects."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import lgamma, log

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.ids import names_patients, suggests_ids
from protolvq.dataset.objects import Dataset, numbered
from protolvq.errors import listing

_FEWEST_OBJECTS = 10
_SAMPLED_PER_CLASS = 300
_COLUMNS_AT_ONCE = 2000
_FALSE_ALARMS = 0.01
_GIVEAWAY_AUROC = 0.98
# In a wide table, only columns at either end or with a telling name are taken for anything but measurements.
_OUTER_COLUMNS = 25
_CODES = (-9, -99, -999, -9999, -99999, -888, -777, -88, -77, 99, 999, 9999, 99999, 888, 777, 999.9, -999.9, -99.9)
_DATE_NAME = re.compile(r"(?<![a-z])(?i:date|datum|dob|timestamp|datetime)(?![a-z])|[a-z]Date")
_YEAR_NAME = re.compile(r"(?i)(?<![a-z])(year|yr)")


def label_codes(labels: Sequence[str]) -> Ints:
    return np.unique(np.array(labels, object), return_inverse=True)[1]


def rank_area(low: Floats, high: Floats) -> float:
    low = np.sort(low)
    return float((np.searchsorted(low, high, "left") + np.searchsorted(low, high, "right")).mean()) / (2 * len(low))


def _separates(block: Floats, members: Sequence[Ints]) -> Bools:
    """Which columns put the classes in stretches of their own."""
    # Below an AUROC of 1 - 0.15 * 0.15 these quantiles overlap, which rules out nearly all columns at once.
    ends = np.array([np.quantile(block[rows], [0.15, 0.85], axis=0, method="nearest") for rows in members])
    order = ends[:, 0].argsort(axis=0)
    ends = np.take_along_axis(ends, order[:, None], axis=0)
    found = np.asarray((ends[:-1, 1] < ends[1:, 0]).all(axis=0))
    for column in np.flatnonzero(found):
        parts = [block[members[code], column] for code in order[:, column]]
        found[column] = all(rank_area(low, high) >= _GIVEAWAY_AUROC for low, high in pairwise(parts))
    return found


def _recodes(block: Floats, codes: Ints, log_risk: float) -> Bools:
    """Which columns have a few values, each of which occurs in one class only."""
    order = block.argsort(axis=0)
    ordered = np.take_along_axis(block, order, axis=0)
    tied = ordered[1:] == ordered[:-1]
    pure = ~(tied & (np.diff(codes[order], axis=0) != 0)).any(axis=0)
    ties, commonest = tied.sum(axis=0), np.bincount(codes).max() / len(codes)
    return np.asarray(pure & (ties >= 0.75 * len(codes)) & (ties * log(commonest) < log_risk))


def _shown(names: Sequence[str], chosen: Sequence[int]) -> str:
    if list(names) == numbered(len(names)):
        return "in column " + ", ".join(str(i + 1) for i in chosen[:10]) + " (counted from 1)"
    return listing(names[i] for i in chosen)


def giveaway_warnings(values: Floats, names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Warn of columns that alone give away the label, more clearly than any of so many columns would by chance."""
    codes = label_codes(labels)
    if len(codes) < _FEWEST_OBJECTS or not codes.any() or not len(names):
        return []
    classes = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    rows = np.concatenate([each[:: -(-len(each) // _SAMPLED_PER_CLASS)] for each in classes])
    codes = codes[rows]
    members = [np.flatnonzero(codes == code) for code in range(len(classes))]
    log_risk = log(_FALSE_ALARMS / len(names))
    log_sorted = sum(lgamma(len(each) + 1) for each in members) + lgamma(len(members) + 1) - lgamma(len(rows) + 1)
    if log_sorted > log_risk:
        return []
    found: list[int] = []
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        block = values[rows, start : start + _COLUMNS_AT_ONCE]
        # A test that was run only for the ill gives the label away by being missing.
        block = np.where(np.isnan(block), -np.inf, block)
        found += (start + np.flatnonzero(_separates(block, members) | _recodes(block, codes, log_risk))).tolist()
    if not found:
        return []
    return [
        f"The feature {_shown(names, found)} alone gives away the label. If it is a copy of the label, or is known "
        "only after the diagnosis, leave it out: the figures would not hold for new patients."
    ]


def _repeats_like_patients(name: str, cells: Sequence[object], labels: Sequence[str]) -> bool:
    known = [(cell, label) for cell, label in zip(cells, labels, strict=True) if cell not in ("", "NA", None)]
    sizes = Counter(cell for cell, _ in known)
    ties = len(known) - len(sizes)
    if not ties or len(sizes) < 2:
        return False
    if names_patients(name):
        return True
    if len(sizes) < max(6, len(known) / 12):
        return False
    if len(set(sizes.values())) == 1:
        return True
    # Otherwise the sign is that objects with one value have one label, far more often than chance has it.
    commonest = max(Counter(label for _, label in known).values()) / len(known)
    return len(set(known)) == len(sizes) and commonest**ties < 1e-4 and max(sizes.values()) <= len(known) / 4


def repeat_warnings(columns: Mapping[str, Sequence[object]], labels: Sequence[str]) -> list[str]:
    """Warn of columns that repeat like a patient's id. It is meant for data without groups."""
    found = [name for name, cells in columns.items() if _repeats_like_patients(name, cells, labels)]
    if not (found := [name for name in found if names_patients(name)] or found):
        return []
    return [
        f"The column {listing(found)} repeats like a patient id, and no groups were given. If a patient has several "
        "rows, name the column in group_column (--group-column). Otherwise validation tests on patients that it "
        "trained on, and its figures are too good."
    ]


def _is_date(name: str, known: Floats, *, whole: bool) -> bool:
    low, high = known.min(), known.max()
    if _DATE_NAME.search(name) or (whole and _YEAR_NAME.search(name) and 1900 <= low <= high <= 2100):
        return True
    if not whole:
        return False
    months, days = known // 100 % 100, known % 100
    is_compact = 19000101 <= low <= high <= 21001231 and 1 <= months.min() <= months.max() <= 12 and days.max() <= 31
    # A spreadsheet's days and Unix time, both from 2000 to about 2035.
    return bool(is_compact or any(a <= low <= high <= b for a, b in ((36526, 49400), (9.4e8, 2.1e9), (9.4e11, 2.1e12))))


def _nature(name: str, column: Floats, *, among_counts: bool) -> str | None:
    """What a column looks like, if not a measurement."""
    known = column[np.isfinite(column)].astype(np.float64)
    if len(known) < _FEWEST_OBJECTS or known.min() == known.max():
        return None
    whole = bool((known % 1 == 0).all())
    if _is_date(name, known, whole=whole and not among_counts):
        return "looks like a date, which often only tells when each class was collected"
    if whole and (np.diff(known) > 0).all():
        return "only counts upwards, like an id or a row number"
    distinct = whole and len(np.unique(known)) == len(known)
    is_dense = np.ptp(known) < 1.2 * len(known) or (np.diff(known) < 0).all()
    is_long = not among_counts and known.min() >= 1e4 and len(f"{known.min():.0f}") == len(f"{known.max():.0f}")
    if (whole and suggests_ids(name)) or (distinct and (is_dense or is_long)):
        return "looks like an id or a row number"
    return None


def _code_warnings(values: Floats, names: Sequence[str]) -> Iterator[str]:
    """Of -999 and its like, where they stand far from a column's other values."""
    found: dict[float, list[int]] = {}
    for ends in (np.fmin.reduce(values), np.fmax.reduce(values)):
        for place in np.flatnonzero(np.isin(ends, np.array(_CODES, values.dtype))):
            column, code = values[:, place], float(ends[place])
            rest = column[(column != ends[place]) & np.isfinite(column)]
            if not len(rest):
                continue
            is_far = min(abs(code - rest.min()), abs(code - rest.max())) > 2 * np.ptp(rest)
            # One count of 99 among zeros is ordinary.
            is_count = code > 0 and np.median(rest) == 0 and (column == ends[place]).sum() < 2
            if (code < 0 <= rest.min()) or (is_far and not is_count and (abs(code) > 100 or len(rest) >= 20)):
                found.setdefault(code, []).append(int(place))
    for code, places in found.items():
        yield (
            f"The feature {_shown(names, places)} holds {code:g}, far from its other values. If that is a code for a "
            f"missing value, declare it in missing_values (--missing-value={code:g})."
        )


def column_warnings(values: Floats, names: Sequence[str], labels: Sequence[str], *, grouped: bool) -> list[str]:
    """Warn of numeric columns that look like ids, dates or the label, or that hold a code for a missing value."""
    if len(values) < _FEWEST_OBJECTS or not len(names):
        return []
    head = values[:_FEWEST_OBJECTS]
    whole = (np.isnan(head) | (head == np.round(head))).all(axis=0)
    counting = whole & (head[1:] > head[:-1]).all(axis=0)
    examined = [
        i
        for i, name in enumerate(names)
        if min(i, len(names) - 1 - i) < _OUTER_COLUMNS or counting[i] or suggests_ids(name) or _DATE_NAME.search(name)
    ]
    by_nature: dict[str | None, list[int]] = {}
    for i in examined:
        by_nature.setdefault(_nature(names[i], values[:, i], among_counts=whole.sum() > _OUTER_COLUMNS), []).append(i)
    warnings = [
        f"The feature {_shown(names, places)} {nature}. If it is one, leave it out."
        for nature, places in by_nature.items()
        if nature
    ]
    if not grouped:
        cells = {names[i]: np.where(np.isnan(values[:, i]), "", values[:, i].astype(str)) for i in examined if whole[i]}
        warnings += repeat_warnings({name: column.tolist() for name, column in cells.items()}, labels)
    return [*warnings, *giveaway_warnings(values, names, labels), *_code_warnings(values, names)]


def feature_warnings(objects: Dataset) -> list[str]:
    """Warn of the columns of a labelled table of numbers that would flatter a model."""
    names = objects.columns or numbered(objects.values.shape[1])
    return column_warnings(objects.values, names, objects.text["label"], grouped="group" in objects.text)
