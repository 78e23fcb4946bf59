"""Where to cut the positive class's responsibility."""

import math
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.options import Params
from protolvq.errors import InvalidInputError
from protolvq.model.evidence.order_statistics import (
    count_units,
    kth_lowest,
    places_spared,
    units_for_average,
)

_EDGE = 1e-15
# Cross-validated scores come from other models than the stored one, and depend on each other. A cut from them fails
# more often than its rank says, so it takes only this share of the stated risk.
_CROSSED_RISK = 0.25
_TAIL = 10
Target = Annotated[float, Field(gt=0, le=1)]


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
    """Exactly one of the first three. With `confidence`, a target holds that surely, and not merely on average."""

    min_sensitivity: Target | None = None
    min_specificity: Target | None = None
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    confidence: Annotated[float, Field(gt=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if len(self.model_dump(exclude_none=True, exclude={"confidence"})) != 1:
            raise ValueError(
                "give exactly one of min_sensitivity, min_specificity and threshold"
            )
        if self.confidence is not None and self.threshold is not None:
            raise ValueError(
                "confidence goes with min_sensitivity or min_specificity, not with a threshold"
            )
        if self.confidence is not None and 1 in (
            self.min_sensitivity,
            self.min_specificity,
        ):
            raise ValueError(
                "no number of cases can guarantee a target of 1; lower it, or leave out confidence"
            )
        return self

    @property
    def aim(self) -> Aim | None:
        """None for a fixed threshold."""
        if self.min_sensitivity is not None:
            return Aim("sensitivity", self.min_sensitivity)
        return (
            None
            if self.min_specificity is None
            else Aim("specificity", self.min_specificity)
        )


def units_for_guarantee(target: float, confidence: float) -> int:
    """Give the least n with target ** n <= 1 - confidence: only then is even the lowest score low enough."""
    return max(1, math.ceil(math.log1p(-confidence) / math.log(target) - 1e-9))


def _guaranteed_rank(units: int, target: float, confidence: float) -> int:
    """The largest k with P(Binomial(units, 1 - target) >= k) >= confidence."""
    # Imported here, so that loading a model does not import SciPy.
    from scipy.special import bdtrc

    return int((bdtrc(np.arange(units), units, 1 - target) >= confidence).sum())


def check_guarantee(
    point: OperatingPoint | None, is_case: Bools, groups: Ints | None
) -> None:
    """Refuse a confidence that these objects are too few for."""
    if point is None or point.confidence is None or (aim := point.aim) is None:
        return
    rows = aim.among(is_case)
    units = count_units(int(rows.sum()), None if groups is None else groups[rows])
    if units < (needed := units_for_guarantee(aim.target, point.confidence)):
        raise InvalidInputError(
            f"operating_point: a {aim.figure} of {aim.target} with confidence {point.confidence} needs at least "
            f"{needed} {aim.noun(groups)}, and there are {units}. Add cases, or lower the target or the confidence."
        )


def _floor(
    scores: Floats,
    groups: Ints | None,
    target: float,
    confidence: float | None,
    crossed: bool,
) -> float:
    """The highest score that new scores reach at the target rate; the lowest, where there are too few to tell."""
    if confidence is None:
        return kth_lowest(scores, None, max(1, places_spared(len(scores), target)))
    units = count_units(len(scores), groups)
    confidence = 1 - (1 - confidence) * _CROSSED_RISK if crossed else confidence
    if (rank := _guaranteed_rank(units, target, confidence)) or not crossed:
        return kth_lowest(scores, groups, max(1, rank))
    # Even the lowest is not low enough, so the tail of the log odds is continued as an exponential one.
    shares = (
        np.sort(scores)[:_TAIL] % 1 if scores.max() <= 0 else np.sort(scores)[:_TAIL]
    )
    logits = np.log(shares.clip(_EDGE, 1 - _EDGE) / (1 - shares.clip(_EDGE, 1 - _EDGE)))
    lower = logits[0] - (logits[-1] - logits).mean() * math.log(
        units_for_guarantee(target, confidence) / units
    )
    return float(min(scores.min(), scores.min() + 1 / (1 + np.exp(-lower)) - shares[0]))


def _cut(
    aim: Aim,
    confidence: float | None,
    scores: Floats,
    is_case: Bools,
    groups: Ints | None,
    crossed: bool,
) -> float:
    cases, controls = scores[is_case], scores[~is_case]
    own_groups = None if groups is None else groups[aim.among(is_case)]
    if aim.figure == "sensitivity":
        threshold = _floor(cases, own_groups, aim.target, confidence, crossed)
        # Past the last control a higher cut buys no specificity, so the spare room goes to sensitivity.
        if threshold > (top := controls.max()):
            threshold = (top + cases[cases > top].min()) / 2
        return threshold
    threshold = math.nextafter(
        -_floor(-controls, own_groups, aim.target, confidence, crossed), 2
    )
    if threshold < (bottom := cases.min()):
        threshold = (bottom + controls[controls < bottom].max()) / 2
    return threshold


def choose_threshold(
    point: OperatingPoint | None,
    scores: Floats,
    is_case: Bools,
    groups: Ints | None = None,
    *,
    crossed: bool = True,
) -> float:
    """Choose from held-out responsibilities. An object is positive where its score reaches the threshold.

    `crossed` says that the scores come from cross-validation, and not from the very model that is cut.
    """
    if point is None or point.aim is None:
        return point.threshold if point and point.threshold else 0.5
    return float(
        np.clip(
            _cut(point.aim, point.confidence, scores, is_case, groups, crossed),
            _EDGE,
            1 - _EDGE,
        )
    )


def unreachable(
    point: OperatingPoint | None, scores: Floats, is_case: Bools, groups: Ints | None
) -> str | None:
    """Say why no threshold can be expected to meet the target, if that is so."""
    if point is None or (aim := point.aim) is None:
        return None
    asked = f"The {aim.figure} of {aim.target} that was asked for cannot be reached"
    cut = _cut(aim, point.confidence, scores, is_case, groups, False)
    if cut < _EDGE if aim.figure == "sensitivity" else cut > 1 - _EDGE:
        return f"{asked}: the model gives some {aim.noun(None)} a probability of 0 for their own class."
    size = int(aim.among(is_case).sum())
    if point.confidence is not None or places_spared(size, aim.target):
        return None
    needed = (
        ""
        if aim.target == 1
        else f" The target needs at least {units_for_average(aim.target)}."
    )
    return (
        f"{asked} with {size} {aim.noun(None)}. The threshold gets all of them right, "
        f"which promises only {size / (size + 1):.1%} on new ones.{needed}"
    )
