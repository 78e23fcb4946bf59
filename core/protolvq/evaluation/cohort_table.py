"""Sums up a labelled cohort by class.

A predict key may read the table, so it gives no figure that is one patient's, and none
that rests on very few.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.dictionary import Dictionary
from protolvq.dataset.folds import units_per_class
from protolvq.dataset.follow_up import FollowUp
from protolvq.dataset.objects import as_text
from protolvq.evaluation.intervals import units_among
from protolvq.kinds.records.schema import UNSEEN, Schema
from protolvq.measures.encoding import Encoding
from protolvq.measures.scales import rounded_within
from protolvq.measures.table import TableSpace
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.cohort_table import (
    CategoryCount,
    ClassSize,
    ClassSummary,
    CohortTable,
    Quartiles,
    Variable,
)
from protolvq.model.evidence.findings import Finding, Findings

_LOST = "censored before the horizon"
_MOST_MARKERS = 40
_MOST_COVARIATES = 20
_MOST_CATEGORIES = 8
# A class's summary needs so many patients with a value, and a count so many.
_FEWEST_FOR_A_SUMMARY = 10
_FEWEST_FOR_A_COUNT = 5
_QUARTILES = np.array([0.25, 0.5, 0.75])
# A quartile is rounded to at most this share of the way to the next. Quartiles that are
# all the same keep about three digits.
_PRECISION = 0.25
_PRECISION_OF_A_CONSTANT = 0.01


class Labelled(NamedTuple):
    """Objects with their true classes.

    Attributes
    ----------
    values : ndarray or None
        The objects as the model measures them. None where the caller measured.
    follow_up : FollowUp or None
        The patients that it lost are listed as a class of their own.
    """

    labels: Ints
    groups: Ints | None
    values: np.ndarray | None
    covariates: np.ndarray | None
    follow_up: FollowUp | None = None


class _Readings(NamedTuple):
    """One variable's cells, with NaN for a gap. With `categories`, they are codes."""

    name: str
    unit: str | None
    cells: Floats
    categories: list[str] | None = None


def cohort_table(
    bundle: Bundle, objects: Labelled, encoding: Encoding | None = None
) -> CohortTable:
    """Sum up the objects' markers and covariates in each of the model's classes.

    `encoding` is that of training, whose records hold fields that a model may not read.
    """
    model = bundle.model
    classes = list(model.classes)
    if objects.follow_up is not None and objects.follow_up.is_lost.any():
        labels = np.where(objects.follow_up.is_lost, len(classes), objects.labels)
        objects = objects._replace(labels=labels)
        classes.append(_LOST)
    findings = bundle.evidence.findings or Findings(markers=[])
    markers = _markers(bundle, objects.values, encoding)
    covariates = []
    if model.covariates is not None and objects.covariates is not None:
        covariates = _fields(model.covariates.schema, objects.covariates)

    listed_markers = _leading(markers, findings.markers)[:_MOST_MARKERS]
    listed_covariates = _leading(covariates, findings.covariates)[:_MOST_COVARIATES]
    n_listed = len(listed_markers) + len(listed_covariates)
    return CohortTable(
        classes=_class_sizes(objects, classes),
        markers=[_variable(each, objects, classes) for each in listed_markers],
        covariates=[_variable(each, objects, classes) for each in listed_covariates],
        unlisted=len(markers) + len(covariates) - n_listed,
    )


def _class_sizes(objects: Labelled, classes: Sequence[str]) -> dict[str, ClassSize]:
    sizes = np.bincount(objects.labels, minlength=len(classes))
    units = units_per_class(objects.labels, objects.groups, len(classes))
    has_groups = objects.groups is not None
    return {
        name: ClassSize(n=size, groups=n_units if has_groups else None)
        for name, size, n_units in zip(classes, sizes, units, strict=True)
    }


def _markers(
    bundle: Bundle, values: np.ndarray | None, encoding: Encoding | None
) -> list[_Readings]:
    """Read the markers of objects that are a table. Other objects have none."""
    space = bundle.model.input_space
    names = space.marker_names(bundle.names())
    if values is None or not names:
        return []
    if not isinstance(space, TableSpace):
        return _numbers(names, space.marker_table(values).T, bundle.dictionary)

    encoding = encoding or space.encoding
    if isinstance(encoding, Schema):
        return _fields(encoding, values)
    by_name = dict(zip(encoding.names, values.T, strict=True))
    columns = [by_name[name] for name in names]
    numbers = _numbers(names, columns, bundle.dictionary)
    if encoding.kind == "abundances":
        return [taxon._replace(unit="share") for taxon in numbers]
    return numbers


def _numbers(
    names: list[str], columns: Sequence[Floats] | Floats, dictionary: Dictionary
) -> list[_Readings]:
    units = {column.name: column.unit for column in dictionary}
    return [
        _Readings(name, units.get(name), cells)
        for name, cells in zip(names, columns, strict=True)
    ]


def _fields(schema: Schema, rows: Floats) -> list[_Readings]:
    """Read the fields in use. The others look like gaps, but were never read."""
    fields = []
    for field in schema.fields:
        column = schema.column(field)
        unit = None if column is None else column.unit
        known = schema.categories[field]
        categories = None if known is None else [as_text(each) for each in known]
        fields.append(_Readings(schema.names[field], unit, rows[:, field], categories))
    return fields


def _leading(variables: list[_Readings], findings: list[Finding]) -> list[_Readings]:
    """Put the variables that matter most first. The others keep their order."""
    places = {finding.name: place for place, finding in enumerate(findings)}
    return sorted(variables, key=lambda each: places.get(each.name, len(places)))


def _variable(
    readings: _Readings, objects: Labelled, classes: Sequence[str]
) -> Variable:
    readings = _with_flag_as_category(readings)
    is_gap = np.isnan(readings.cells)
    categories = None
    if readings.categories is not None:
        categories = _categories(readings.cells, readings.categories, objects.groups)

    by_class = {}
    for code, name in enumerate(classes):
        is_member = objects.labels == code
        is_known = is_member & ~is_gap
        n_patients = units_among(is_known, objects.groups)
        summary = ClassSummary(gaps=int((is_member & is_gap).sum()))
        by_class[name] = summary
        if n_patients < _FEWEST_FOR_A_SUMMARY:
            continue
        if categories is None:
            summary.quartiles = _quartiles(readings.cells[is_known], n_patients)
        else:
            summary.counts = _counts(categories, is_known, objects.groups)
    return Variable(
        name=readings.name,
        unit=readings.unit,
        is_category=categories is not None,
        by_class=by_class,
    )


def _with_flag_as_category(readings: _Readings) -> _Readings:
    """Take two whole numbers, such as 0 and 1, for categories: a median says little."""
    if readings.categories is not None:
        return readings
    is_gap = np.isnan(readings.cells)
    distinct = np.unique(readings.cells[~is_gap])
    if len(distinct) != 2 or (distinct % 1).any():
        return readings
    codes = np.where(is_gap, np.nan, readings.cells == distinct[1])
    names = [as_text(value) for value in distinct.tolist()]
    return readings._replace(cells=codes, categories=names)


def _quartiles(values: Floats, n_patients: int) -> Quartiles:
    """Give rounded quartiles, none of which is one patient's own value.

    A plain quartile often is, and rounding does not hide a whole number. So each is
    first averaged with the values one patient below and one patient above it.
    """
    one_patient = 1 / (n_patients - 1)
    shares = _QUARTILES[:, None] + [-one_patient, 0, one_patient]
    smoothed = np.quantile(values, shares).mean(axis=1)

    # Each keeps the digits that tell it from its neighbours, which keeps their order.
    distinct, places = np.unique(smoothed, return_inverse=True)
    widths = np.abs(distinct) * _PRECISION_OF_A_CONSTANT
    if len(distinct) > 1:
        to_next = np.diff(distinct, prepend=-np.inf, append=np.inf)
        widths = np.minimum(to_next[:-1], to_next[1:]) * _PRECISION
    lower, median, upper = rounded_within(distinct, widths)[places]
    return Quartiles(lower=lower, median=median, upper=upper)


def _categories(
    cells: Floats, names: list[str], groups: Ints | None
) -> dict[str | None, Bools]:
    """Mark the objects in each common category, and under None those in any other.

    A rare category is not even named, since its name is a patient's value.
    """
    is_named = ~np.isnan(cells) & (cells != UNSEEN)
    sizes = np.bincount(cells[is_named].astype(int))
    commonest = np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]

    categories: dict[str | None, Bools] = {}
    is_other = ~np.isnan(cells)
    for code in np.sort(commonest):
        is_in = cells == code
        if units_among(is_in, groups) >= _FEWEST_FOR_A_COUNT:
            categories[names[code]] = is_in
            is_other &= ~is_in
    if is_other.any():
        categories[None] = is_other
    return categories


def _counts(
    categories: dict[str | None, Bools], is_member: Bools, groups: Ints | None
) -> list[CategoryCount]:
    """Count one class's objects in each category, and withhold the small counts."""
    counts = []
    for category, is_in in categories.items():
        counted = is_in & is_member
        is_small = units_among(counted, groups) < _FEWEST_FOR_A_COUNT
        n = None if is_small else int(counted.sum())
        counts.append(CategoryCount(category=category, n=n))

    shown = [count for count in counts if count.n is not None]
    if 0 < len(shown) < len(counts):
        # The class's size less all other counts would give a small one back.
        largest = max(shown, key=lambda count: count.n or 0)
        largest.n = None
        largest.is_rest = True
    return counts
