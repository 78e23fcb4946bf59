"""Where to cut the positive class's responsibility."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from protolvq.data.arrays import Bools, Floats
from protolvq.data.options import Params

_EDGE = 1e-15
Target = Annotated[float, Field(gt=0, le=1)]


class OperatingPoint(Params):
    """Exactly one of the three."""

    min_sensitivity: Target | None = None
    min_specificity: Target | None = None
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of min_sensitivity, min_specificity and threshold")
        return self


def _spared(size: int, target: float) -> int:
    """How many of `size` scores may fall on the wrong side, if a new object is to meet the target.

    A new score is as likely to land in any of the size + 1 gaps between the known ones.
    """
    return int(np.clip(np.floor((1 - target) * (size + 1) + 1e-9) - 1, 0, size - 1))


def choose_threshold(point: OperatingPoint | None, scores: Floats, is_case: Bools) -> float:
    """From out-of-fold responsibilities. An object is positive where its score reaches the threshold."""
    if point is None or point.threshold is not None:
        return point.threshold if point and point.threshold else 0.5
    cases, controls = np.sort(scores[is_case]), np.sort(scores[~is_case])[::-1]
    if point.min_sensitivity is not None:
        threshold = cases[_spared(len(cases), point.min_sensitivity)]
        # Past the last control a higher cut buys no specificity, so the spare room goes to sensitivity.
        if threshold > controls[0]:
            threshold = (controls[0] + cases[cases > controls[0]][0]) / 2
    else:
        assert point.min_specificity is not None
        threshold = np.nextafter(controls[_spared(len(controls), point.min_specificity)], 1)
        if threshold < cases[0]:
            threshold = (cases[0] + controls[controls < cases[0]][0]) / 2
    return float(np.clip(threshold, _EDGE, 1 - _EDGE))
