"""Where to cut the positive class's responsibility.

Throughout, `scores` are the positive responsibilities of held-out objects. An object is
labelled positive where its score reaches the threshold.
"""

import math
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.options import Params
from protolvq.errors import InvalidInputError
from protolvq.model.evidence.order_statistics import (
    ROUNDING_TOLERANCE,
    conformal_rank,
    count_units,
    kth_lowest,
    units_for_conformal_rank,
    weighted_bound,
)

# At this threshold, the label is the class with the larger responsibility.
DEFAULT_THRESHOLD = 0.5
# Thresholds, and probabilities whose odds are taken, stay this far from 0 and 1.
_EDGE = 1e-15
# Cross-validated scores come from other models than the stored one, and depend on each
# other. A cut from them fails more often than its rank says, so it takes only this
# share of the stated risk.
_CROSSED_RISK = 0.25
# How many of the lowest scores an exponential tail is fitted to.
_TAIL_SIZE = 10

Target = Annotated[float, Field(gt=0, le=1)]


class BinaryScores(NamedTuple):
    """What a threshold is chosen from. `weights` allow for censoring."""

    scores: Floats
    is_case: Bools
    groups: Ints | None
    weights: Floats | None = None

    def subset(self, keep: Bools) -> Self:
        """Give some of the objects."""
        return self._replace(
            scores=self.scores[keep],
            is_case=self.is_case[keep],
            groups=None if self.groups is None else self.groups[keep],
            weights=None if self.weights is None else self.weights[keep],
        )

    def known(self) -> Self:
        """Give the objects whose outcome is known."""
        return self if self.weights is None else self.subset(self.weights > 0)


class Aim(NamedTuple):
    """The figure that an operating point asks for."""

    figure: Literal["sensitivity", "specificity"]
    target: float

    def among(self, is_case: Bools) -> Bools:
        """Mark the objects that the figure is a share of."""
        return is_case if self.figure == "sensitivity" else ~is_case

    def noun(self, groups: Ints | None) -> str:
        """Name those objects, or their groups."""
        objects = "positive cases" if self.figure == "sensitivity" else "negative cases"
        return objects if groups is None else f"groups with {objects}"


class OperatingPoint(Params):
    """Exactly one of `min_sensitivity`, `min_specificity` and `threshold`.

    With `confidence`, a target holds that surely, and not merely on average.
    """

    min_sensitivity: Target | None = None
    min_specificity: Target | None = None
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    confidence: Annotated[float, Field(gt=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        given = self.model_dump(exclude_none=True, exclude={"confidence"})
        if len(given) != 1:
            raise ValueError(
                "give exactly one of min_sensitivity, min_specificity and threshold"
            )
        if self.confidence is None:
            return self
        if self.threshold is not None:
            raise ValueError(
                "confidence goes with min_sensitivity or min_specificity, "
                "not with a threshold"
            )
        if self.min_sensitivity == 1 or self.min_specificity == 1:
            raise ValueError(
                "no number of cases can guarantee a target of 1; "
                "lower it, or leave out confidence"
            )
        return self

    @property
    def aim(self) -> Aim | None:
        """The figure that is asked for. None for a fixed threshold."""
        if self.min_sensitivity is not None:
            return Aim("sensitivity", self.min_sensitivity)
        if self.min_specificity is not None:
            return Aim("specificity", self.min_specificity)
        return None


def fixed_threshold(point: OperatingPoint | None) -> float:
    """Give the threshold that a point states outright, or else the default."""
    if point is None or point.threshold is None:
        return DEFAULT_THRESHOLD
    return point.threshold


def choose_threshold(
    point: OperatingPoint | None,
    scores: Floats,
    is_case: Bools,
    groups: Ints | None = None,
    *,
    weights: Floats | None = None,
    cross_validated: bool = True,
) -> float:
    """Choose the threshold for an operating point, from held-out scores.

    `weights` allow for censoring. `cross_validated` says that the scores come from
    folds, and not from the very model that is cut.
    """
    if point is None or point.aim is None:
        return fixed_threshold(point)
    held_out = BinaryScores(scores, is_case, groups, weights).known()
    cut = _cut(point.aim, point.confidence, held_out, cross_validated=cross_validated)
    return float(np.clip(cut, _EDGE, 1 - _EDGE))


def check_guarantee(
    point: OperatingPoint | None, is_case: Bools, groups: Ints | None
) -> None:
    """Refuse a confidence that these objects are too few for."""
    if point is None or point.confidence is None or point.aim is None:
        return
    aim = point.aim
    counted = aim.among(is_case)
    counted_groups = None if groups is None else groups[counted]
    units = count_units(int(counted.sum()), counted_groups)
    needed = _units_for_guarantee(aim.target, point.confidence)
    if units < needed:
        raise InvalidInputError(
            f"operating_point: a {aim.figure} of {aim.target} with confidence "
            f"{point.confidence} needs at least {needed} {aim.noun(groups)}, and there "
            f"are {units}. Add cases, or lower the target or the confidence."
        )


def why_unreachable(point: OperatingPoint | None, held_out: BinaryScores) -> str | None:
    """Say why no threshold can be expected to meet the target, if that is so."""
    if point is None or point.aim is None:
        return None
    aim = point.aim
    noun = aim.noun(None)
    opening = f"The {aim.figure} of {aim.target} that was asked for cannot be reached"

    held_out = held_out.known()
    cut = _cut(aim, point.confidence, held_out, cross_validated=False)
    is_beyond_edge = cut < _EDGE if aim.figure == "sensitivity" else cut > 1 - _EDGE
    if is_beyond_edge:
        return (
            f"{opening}: the model gives some {noun} a probability of 0 for their own "
            "class."
        )

    size = int(aim.among(held_out.is_case).sum())
    if point.confidence is not None or conformal_rank(size, aim.target):
        return None
    reason = (
        f"{opening} with {size} {noun}. The threshold gets all of them right, "
        f"which promises only {size / (size + 1):.1%} on new ones."
    )
    if aim.target != 1:
        reason += f" The target needs at least {units_for_conformal_rank(aim.target)}."
    return reason


def _cut(
    aim: Aim, confidence: float | None, held_out: BinaryScores, *, cross_validated: bool
) -> float:
    """Give the threshold that meets a target. It may lie outside (0, 1)."""
    cases = held_out.scores[held_out.is_case]
    controls = held_out.scores[~held_out.is_case]
    counted = held_out.subset(aim.among(held_out.is_case))

    def lower_bound(scores: Floats) -> float:
        if counted.weights is not None:
            return weighted_bound(scores, counted.weights, aim.target)
        return _lower_bound(
            scores, counted.groups, aim.target, confidence, cross_validated
        )

    if aim.figure == "sensitivity":
        threshold = lower_bound(cases)
        # Past the last control a higher cut buys no specificity, so the spare room goes
        # to sensitivity.
        highest_control = controls.max()
        if threshold > highest_control:
            next_case = cases[cases > highest_control].min()
            threshold = (highest_control + next_case) / 2
        return threshold

    # The mirror image. A control must lie below the threshold, and not on it.
    upper_bound = -lower_bound(-controls)
    threshold = math.nextafter(upper_bound, math.inf)
    lowest_case = cases.min()
    if threshold < lowest_case:
        next_control = controls[controls < lowest_case].max()
        threshold = (lowest_case + next_control) / 2
    return threshold


def _lower_bound(
    scores: Floats,
    groups: Ints | None,
    target: float,
    confidence: float | None,
    cross_validated: bool,
) -> float:
    """Give the highest of one class's scores that new ones reach at the target rate.

    Where there are too few to tell, it is the lowest score. A guarantee from
    cross-validation then goes lower still.
    """
    if confidence is None:
        rank = conformal_rank(len(scores), target)
        return kth_lowest(scores, None, max(1, rank))

    if cross_validated:
        confidence = 1 - (1 - confidence) * _CROSSED_RISK
    units = count_units(len(scores), groups)
    rank = _guaranteed_rank(units, target, confidence)
    if rank or not cross_validated:
        return kth_lowest(scores, groups, max(1, rank))
    needed = _units_for_guarantee(target, confidence)
    return _extrapolated_minimum(scores, growth=needed / units)


def _extrapolated_minimum(scores: Floats, growth: float) -> float:
    """Estimate the lowest score of a sample that is `growth` times as large.

    The lower tail of the log odds is continued as an exponential one, whose minimum
    falls by scale * ln(growth).
    """
    tail = np.sort(scores)[:_TAIL_SIZE]
    if scores.max() <= 0:
        # These are negated scores -p of controls, whose probabilities are 1 - p.
        tail = tail % 1
    clipped = tail.clip(_EDGE, 1 - _EDGE)
    logits = np.log(clipped / (1 - clipped))
    scale = (logits[-1] - logits).mean()
    new_logit = logits[0] - scale * math.log(growth)
    new_probability = 1 / (1 + np.exp(-new_logit))

    lowest = scores.min()
    return float(min(lowest, lowest + new_probability - tail[0]))


def _guaranteed_rank(units: int, target: float, confidence: float) -> int:
    """Give the largest k with P(Binomial(units, 1 - target) >= k) >= confidence."""
    # Imported here, so that loading a model does not import SciPy.
    from scipy.special import bdtrc

    # The chances for k = 1, 2, ..., which fall.
    chances = bdtrc(np.arange(units), units, 1 - target)
    return int((chances >= confidence).sum())


def _units_for_guarantee(target: float, confidence: float) -> int:
    """Give the least n with target ** n <= 1 - confidence.

    With fewer units, not even the lowest score is low enough.
    """
    units = math.log1p(-confidence) / math.log(target)
    return max(1, math.ceil(units - ROUNDING_TOLERANCE))
