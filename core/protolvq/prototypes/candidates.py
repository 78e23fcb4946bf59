"""What an algorithm hands to training: settings to try, and the models that they give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.assignment import AssignmentRule
from protolvq.model.rule import Calibration, Model
from protolvq.runtime.context import Runtime


def uncalibrated(n_classes: int) -> Calibration:
    """The fuzzy paper's rule."""
    return Calibration(1.0, np.zeros(n_classes))


class FittedModel(NamedTuple):
    """A model calibrated on its own training rows, and those rows."""

    model: Model
    log_evidence: Floats
    masses: Floats
    trained_assignment: AssignmentRule | None = None
    """The descent's own, where calibration chose another."""

    @property
    def uncalibrated(self) -> Model:
        assignment = self.trained_assignment or self.model.assignment
        return replace(
            self.model,
            assignment=assignment,
            calibration=uncalibrated(len(self.model.classes)),
        )


@dataclass(frozen=True)
class Candidates:
    """Settings that one function trains together, sharing what work it can. Preferred ones come first."""

    fit: Callable[[MeasuredCohort, Sequence[Any], Runtime], list[FittedModel]]
    settings: Sequence[Any]
    proxies: Sequence[Any] | None = None
    """Cheaper stand-ins for the settings on inner folds, one for each."""
    margin: float = 1.0
    """By how many standard errors a setting of these must beat a preferred one."""
    overfits: bool = False
    """Whether training scores flatter these models however many objects there are."""
    slope_sd: float | None = None
    """For models that imitate a calibrated teacher: by about how much their slope may be off."""
