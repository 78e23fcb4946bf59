"""What makes a record, or an object's covariates, implausible."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.errors import listing, quoted
from protolvq.kinds.records.schema import UNSEEN, Schema
from protolvq.kinds.vectors.checks import log_floor
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array, Bounded, Each

_ENOUGH_VALUES = 30
_SMALLEST_SCALE = 1e-60
_LARGEST = 1e100
# The share of the relevance from which a single gap is worth trying.
_WEIGHTY = 0.25


def _skewness(values: Floats) -> float:
    return float((((values - values.mean()) / values.std()) ** 3).mean())


def _usual(known: Floats) -> Floats:
    return (
        np.quantile(known, [0.1, 0.9], method="nearest") if len(known) else np.zeros(2)
    )


def _plausible(known: Floats) -> tuple[float, float]:
    """Give a range well beyond the training values. Past it lie other units and codes for a missing value."""
    if not len(known) or known.std() <= max(_SMALLEST_SCALE, 1e-13 * abs(known[0])):
        return -_LARGEST, _LARGEST
    ends = np.array([known.min(), known.max()])
    is_enough = len(known) >= _ENOUGH_VALUES
    is_flag = len(np.unique(known)) == 2
    if is_enough and is_flag:
        return ends[0], ends[1]
    margin = np.array([-1, 1]) * (3 if is_enough else 10)
    low, high = ends + margin * known.std()
    # A right-skewed field is judged on the scale of asinh, which is logarithmic but also takes 0.
    if not is_flag and ends[0] >= 0 and (skewness := _skewness(known)) > 1:
        knee = max(float(np.quantile(known[known > 0], 0.05)) / 2, _SMALLEST_SCALE)
        if abs(_skewness(logs := np.arcsinh(known / knee))) < skewness:
            low, high = (
                np.sinh(
                    np.clip(np.arcsinh(ends / knee) + margin * logs.std(), -300, 300)
                )
                * knee
            )
    low = max(low, float(log_floor(ends[:1], ends[1:], _ENOUGH_VALUES / len(known))[0]))
    return max(low, 0 if ends[0] >= 0 and is_enough else -_LARGEST), min(high, _LARGEST)


@dataclass(frozen=True, eq=False)
class FieldCheck(Check, tag="fields"):
    """Finds values far outside the training range, unseen categories, and records that lack most of what matters.

    Attributes
    ----------
    part : str
        The request field that holds the records.
    columns, names : list
        The fields in use.
    plausible : ndarray
        2 x those fields: the lowest and highest values that raise no doubt.
    unseen : list of tuple
        A place among those fields and a code, for each category that only other folds hold.
    reliance : ndarray
        How much each matters.
    most_gaps : float
        The most gaps that a training record had.
    usual : ndarray or None
        2 x those fields: a low and a high value that are common, which are tried in the place of a gap.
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

    @classmethod
    def fit(
        cls, part: str, schema: Schema, rows: Floats, reliance: Floats | None
    ) -> Self:
        """Learn the limits from training records."""
        columns = schema.fields
        rows, categories = rows[:, columns], [schema.categories[j] for j in columns]
        ranges = [
            _plausible(cells[~np.isnan(cells) & (known is None)])
            for cells, known in zip(rows.T, categories, strict=True)
        ]
        unseen = [
            (j, int(code))
            for j, known in enumerate(categories)
            for code in np.setdiff1d(range(len(known or ())), rows[:, j])
        ]
        return cls(
            part,
            columns,
            [schema.names[j] for j in columns],
            np.array([known is not None for known in categories]),
            np.array(ranges).T,
            np.full(len(columns), 1 / len(columns))
            if reliance is None
            else reliance[columns],
            float(np.isnan(rows).sum(axis=1).max()),
            tuple(unseen),
            np.array([_usual(cells[~np.isnan(cells)]) for cells in rows.T]).T
            if part == Schema.kind
            else None,
        )

    def _named(self, fields: Bools) -> str:
        return listing(self.names[j] for j in np.flatnonzero(fields))

    def _deciding_gaps(self, objects: Measured, gaps: Bools) -> dict[int, str]:
        """Find records whose label an ordinary value in a weighty gap would turn."""
        rows, fields = np.nonzero(gaps & (self.reliance > _WEIGHTY))
        if self.usual is None or not len(rows):
            return {}
        tried = np.tile(objects.values[rows], (2, 1, 1))
        tried[:, np.arange(len(rows)), np.take(self.columns, fields)] = self.usual[
            :, fields
        ]
        low, high = (objects.respond(each).argmax(axis=1) for each in tried)
        return {
            int(
                row
            ): f"It lacks {quoted(self.names[field])}, on whose value its label depends."
            for row, field in zip(rows[low != high], fields[low != high], strict=True)
        }

    def flags(self, objects: Measured) -> Flags:
        rows, reasons, warnings = (
            objects.values.take(self.columns, axis=1),
            dict[int, str](),
            [],
        )
        gaps, unseen = np.isnan(rows), (rows == UNSEEN) & self.is_category
        outside = (rows < self.plausible[0]) | (rows > self.plausible[1])
        for j, code in self.unseen:
            unseen[:, j] |= rows[:, j] == code
        if not (gaps | unseen | outside).any():
            return Flags({})
        reasons |= self._deciding_gaps(objects, gaps)
        is_bare = (gaps @ self.reliance > 0.5 + 1e-12) & (
            gaps.sum(axis=1) > self.most_gaps
        )
        for row in np.flatnonzero(
            is_bare | (gaps.all(axis=1) & (self.part == Schema.kind))
        ).tolist():
            reasons[row] = (
                f"It lacks {self._named(gaps[row])}, which is most of what the model goes by."
            )
        problems = {
            "a value far outside the training range; check its unit": outside,
            "a category unseen in training; check its spelling": unseen,
        }
        for problem, cells in problems.items():
            affected = np.flatnonzero(cells.any(axis=1)).tolist()
            reasons |= {
                row: f"The field {self._named(cells[row])} has {problem}."
                for row in affected
            }
            if affected:
                where = f"In {len(affected)} of {len(rows)} rows of {self.part}"
                warnings.append(
                    f"{where}, the field {self._named(cells.any(axis=0))} has {problem}."
                )
        return Flags(reasons, warnings)
