"""What makes a record, or an object's covariates, implausible."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.errors import listing, quoted
from protolvq.kinds.records.schema import UNSEEN, Schema
from protolvq.kinds.vectors.checks import log_floor
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.measures.limits import Limits
from protolvq.measures.tails import log_ceilings, log_floors
from protolvq.measures.units import another_unit, in_another_unit, usual_range
from protolvq.stored import Array, Bounded, Each, require

# From so many training values on, a field's range is trusted to show what it can hold.
_ENOUGH_VALUES = 30
# A value may lie so many standard deviations beyond that range, with enough values and
# with fewer.
_MARGIN = 3
_WIDE_MARGIN = 10
# The share of true values that may lie past one limit of one field.
_FALSE_ALARMS = 0.0005
# A field is constant if its spread is below this scale, or this share of its value.
_SMALLEST_SCALE = 1e-60
_ROUNDING = 1e-13
# The limit of a field that has none.
_LARGEST = 1e100
# Keeps sinh from overflowing.
_LARGEST_LOG = 300

# The share of the relevance from which a single gap is worth trying.
_WEIGHTY = 0.25
# Just over half of the relevance, so that rounding does not turn a half into most.
_MOST_OF_THE_RELEVANCE = 0.5 + 1e-12

_OUT_OF_RANGE = "a value far outside the training range; check its unit"
_OFF_LIMITS = "a value beyond its dictionary's bounds, or its scale in training"
_UNSEEN_CATEGORY = "a category unseen in training; check its spelling"


def _skewness(values: Floats) -> float:
    standardised = (values - values.mean()) / values.std()
    return float((standardised**3).mean())


def _usual_values(known: Floats) -> Floats:
    """Give a low and a high value that are common: the first and the last decile."""
    if not len(known):
        return np.zeros(2)
    return np.quantile(known, [0.1, 0.9], method="nearest")


def _plausible_range(known: Floats) -> tuple[float, float]:
    """Give a range well beyond a field's training values.

    Past it lie other units, and codes for a missing value.
    """
    if not len(known) or known.std() <= max(_SMALLEST_SCALE, _ROUNDING * abs(known[0])):
        return -_LARGEST, _LARGEST
    ends = np.array([known.min(), known.max()])
    is_enough = len(known) >= _ENOUGH_VALUES
    is_flag = len(np.unique(known)) == 2
    is_never_negative = ends[0] >= 0
    if is_enough and is_flag:
        return ends[0], ends[1]

    margin = _MARGIN if is_enough else _WIDE_MARGIN
    margins = np.array([-margin, margin])
    low, high = ends + margins * known.std()
    if is_never_negative and not is_flag:
        skewed_range = _range_if_skewed(known, ends, margins)
        if skewed_range is not None:
            low, high = skewed_range

    floor = log_floor(ends[:1], ends[1:], spans=_ENOUGH_VALUES / len(known))
    low = max(low, float(floor[0]), -_LARGEST)
    high = min(high, _LARGEST)
    if is_never_negative and is_enough:
        ordered = np.sort(known)[:, None]
        low = max(low, 0, float(log_floors(ordered, _FALSE_ALARMS)[0]))
        high = min(high, float(log_ceilings(ordered, _FALSE_ALARMS)[0]))
    return low, high


def _range_if_skewed(known: Floats, ends: Floats, margins: Floats) -> Floats | None:
    """Widen the range of a right-skewed field on the scale of asinh(x / knee).

    That scale is logarithmic above the knee, but also takes 0. None where the field is
    not skewed, or no less so on that scale. `margins` are in standard deviations.
    """
    skewness = _skewness(known)
    if skewness > 1:
        low_positive = float(np.quantile(known[known > 0], 0.05))
        knee = max(low_positive / 2, _SMALLEST_SCALE)
        logs = np.arcsinh(known / knee)
        if abs(_skewness(logs)) < skewness:
            widened = np.arcsinh(ends / knee) + margins * logs.std()
            widened = np.clip(widened, -_LARGEST_LOG, _LARGEST_LOG)
            return np.asarray(np.sinh(widened) * knee)
    return None


@dataclass(frozen=True, eq=False)
class FieldCheck(Check, tag="fields"):
    """Finds records with implausible values, or without the values that matter.

    A value is implausible far outside the training range, or as an unseen category.

    Attributes
    ----------
    part : str
        The request field that holds the records.
    columns, names : list
        The fields in use.
    is_category : ndarray
        Which of those fields hold categories.
    plausible : ndarray
        2 x those fields: the lowest and highest values that raise no doubt.
    unseen : list of tuple
        A place among those fields and a code, for each category that only other folds
        hold.
    reliance : ndarray
        How much each matters.
    most_gaps : float
        The most gaps that a training record had.
    usual : ndarray or None
        2 x those fields: a low and a high value that are common, which are tried in the
        place of a gap.
    limits : Limits or None
        Why `plausible` ends where it does, if the dictionary or a scale says so.
    middle : ndarray or None
        2 x those fields: the middle 95% of the training values. None before format
        version 4.
    """

    part: str
    columns: Annotated[list[int], Each("fields")]
    names: Annotated[list[str], Each("fields")]
    is_category: Annotated[Bools, Array("fields", 0, 1, bool)]
    plausible: Annotated[Floats, Array("2 fields")]
    reliance: Annotated[Floats, Array("fields", 0, 2)]
    most_gaps: Bounded
    unseen: tuple[tuple[int, int], ...] = ()
    usual: Annotated[Floats, Array("2 fields")] | None = None
    limits: Limits | None = None
    middle: Annotated[Floats, Array("2 fields", gaps=True)] | None = None

    @classmethod
    def fit(
        cls, part: str, schema: Schema, rows: Floats, reliance: Floats | None
    ) -> Self:
        """Learn the limits from training records."""
        columns = schema.fields
        rows = rows[:, columns]
        categories = [schema.categories[column] for column in columns]

        ranges = []
        unseen = []
        for field, known in enumerate(categories):
            cells = rows[:, field]
            if known is None:
                ranges.append(_plausible_range(cells[~np.isnan(cells)]))
            else:
                ranges.append((-_LARGEST, _LARGEST))
                for code in np.setdiff1d(range(len(known)), cells):
                    unseen.append((field, int(code)))

        if reliance is None:
            field_reliance: Floats = np.full(len(columns), 1 / len(columns))
        else:
            field_reliance = reliance[columns]

        usual = None
        if part == Schema.kind:
            by_field = [_usual_values(cells[~np.isnan(cells)]) for cells in rows.T]
            usual = np.array(by_field).T

        plausible = np.array(ranges).T
        limits = Limits.fit(rows, [schema.column(column) for column in columns])
        if limits is not None:
            plausible = limits.applied(plausible)

        gaps_per_record = np.isnan(rows).sum(axis=1)
        return cls(
            part=part,
            columns=columns,
            names=[schema.names[column] for column in columns],
            is_category=np.array([known is not None for known in categories]),
            plausible=plausible,
            reliance=field_reliance,
            most_gaps=float(gaps_per_record.max()),
            unseen=tuple(unseen),
            usual=usual,
            limits=limits,
            middle=usual_range(rows),
        )

    def flags(self, objects: Measured) -> Flags:
        """Give each implausible record a reason. A later one replaces an earlier."""
        rows = objects.values.take(self.columns, axis=1)
        is_gap = np.isnan(rows)
        is_outside = (rows < self.plausible[0]) | (rows > self.plausible[1])
        is_unseen = (rows == UNSEEN) & self.is_category
        for field, code in self.unseen:
            is_unseen[:, field] |= rows[:, field] == code
        if not (is_gap | is_unseen | is_outside).any():
            return Flags({})

        reasons = self._deciding_gaps(objects, is_gap) | self._sparse_records(is_gap)
        for row, field in in_another_unit(rows, self.plausible, self.middle).items():
            reasons[row] = another_unit("field", quoted(self.names[field]))
        warnings = []
        is_off_limits = np.zeros_like(is_outside)
        if self.limits is not None:
            is_off_limits = is_outside & self.limits.explained(rows)
        problems = {
            _OFF_LIMITS: is_off_limits,
            _OUT_OF_RANGE: is_outside & ~is_off_limits,
            _UNSEEN_CATEGORY: is_unseen,
        }
        for problem, cells in problems.items():
            affected = np.flatnonzero(cells.any(axis=1)).tolist()
            for row in affected:
                reasons[row] = f"The field {self._named(cells[row])} has {problem}."
            if affected:
                warnings.append(
                    f"In {len(affected)} of {len(rows)} rows of {self.part}, the field "
                    f"{self._named(cells.any(axis=0))} has {problem}."
                )
        if self.limits is not None:
            for row, field in np.argwhere(is_off_limits)[::-1].tolist():
                value = rows[row, field]
                reasons[row] = self.limits.reason(value, field, "field", self.names)
        return Flags(reasons, warnings)

    def verify(self) -> None:
        limits = self.limits
        require(limits is None or limits.scales.shape == self.plausible.shape, "limits")

    def _named(self, is_chosen: Bools) -> str:
        """List some fields' names, for a message."""
        return listing(self.names[field] for field in np.flatnonzero(is_chosen))

    def _deciding_gaps(self, objects: Measured, is_gap: Bools) -> dict[int, str]:
        """Find records whose label an ordinary value in a weighty gap would turn."""
        rows, fields = np.nonzero(is_gap & (self.reliance > _WEIGHTY))
        if self.usual is None or not len(rows):
            return {}
        # 2 x gaps x columns: each gap's record, filled with the low and the high value.
        filled = np.tile(objects.values[rows], (2, 1, 1))
        columns = np.take(self.columns, fields)
        filled[:, np.arange(len(rows)), columns] = self.usual[:, fields]
        label_if_low = objects.respond(filled[0]).argmax(axis=1)
        label_if_high = objects.respond(filled[1]).argmax(axis=1)

        turns = label_if_low != label_if_high
        reasons = {}
        for row, field in zip(rows[turns], fields[turns], strict=True):
            name = quoted(self.names[field])
            reasons[int(row)] = f"It lacks {name}, on whose value its label depends."
        return reasons

    def _sparse_records(self, is_gap: Bools) -> dict[int, str]:
        """Find records that lack most of what matters, and more than in training."""
        lacks_most = is_gap @ self.reliance > _MOST_OF_THE_RELEVANCE
        is_sparse = lacks_most & (is_gap.sum(axis=1) > self.most_gaps)
        if self.part == Schema.kind:
            # Unlike covariates, an empty record leaves nothing else to go by.
            is_sparse |= is_gap.all(axis=1)
        reasons = {}
        for row in np.flatnonzero(is_sparse).tolist():
            names = self._named(is_gap[row])
            reasons[row] = f"It lacks {names}, which is most of what the model goes by."
        return reasons
