"""What an algorithm hands to training: settings to try, and the models they give."""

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
    """Give the calibration that changes nothing, as in the fuzzy paper's rule."""
    return Calibration(gamma=1.0, log_pi=np.zeros(n_classes))


class FittedModel(NamedTuple):
    """A model as its algorithm fitted it, with what is needed to calibrate it again.

    Attributes
    ----------
    model : Model
        Calibrated on its own training objects, and so often too confident.
    log_evidence, masses : ndarray
        Some training objects x classes: the model's evidence, and the truth.
    trained_assignment : AssignmentRule or None
        The rule that the prototypes were trained with, where calibration chose another.
    trained_calibration : Calibration or None
        Offsets that were trained together with the prototypes, and so are part of them.
    """

    model: Model
    log_evidence: Floats
    masses: Floats
    trained_assignment: AssignmentRule | None = None
    trained_calibration: Calibration | None = None

    @property
    def uncalibrated(self) -> Model:
        """The model as it was trained: a slope of 1, and no offsets but its own."""
        assignment = self.trained_assignment or self.model.assignment
        calibration = self.trained_calibration or uncalibrated(len(self.model.classes))
        return replace(self.model, assignment=assignment, calibration=calibration)


@dataclass(frozen=True)
class ModelFamily:
    """A family of models: settings that one function trains together, sharing work.

    Attributes
    ----------
    fit : callable
        Takes a cohort, some of the settings and a runtime. Gives a model for each.
    settings : sequence
        What to choose among, the preferred ones first. Only `fit` reads them.
    proxies : sequence or None
        Cheaper stand-ins for the settings on inner folds, one for each.
    margin : float
        Where one of these scores best: by how many standard errors it must lead, to
        displace a preferred setting of this family or another.
    must_lead_by : float or None
        For models that cost more to answer with: by how many standard errors one must
        lead all others, to be considered at all.
    is_pruned : bool
        Whether the last setting is the full model, and the others are cut down from it.
    overfits : bool
        Whether training scores flatter these models however many objects there are.
    slope_sd : float or None
        For models that imitate a calibrated teacher: the standard deviation of a prior
        that holds their calibration slope near 1.
    has_yardstick : bool
        Whether the first setting is a simpler model, which reports show beside the
        chosen one.
    offers_yardstick : bool
        Whether that may be chosen too. It is then preferred to all other candidates.
    """

    fit: Callable[[MeasuredCohort, Sequence[Any], Runtime], list[FittedModel]]
    settings: Sequence[Any]
    proxies: Sequence[Any] | None = None
    margin: float = 1.0
    must_lead_by: float | None = None
    is_pruned: bool = False
    overfits: bool = False
    slope_sd: float | None = None
    has_yardstick: bool = False
    offers_yardstick: bool = False

    @property
    def trial_settings(self) -> Sequence[Any]:
        """The settings as inner folds train them."""
        return self.proxies or self.settings


class Candidate(NamedTuple):
    """One setting of a family."""

    family: ModelFamily
    setting_index: int

    @property
    def setting(self) -> Any:
        """What the family's `fit` takes."""
        return self.family.settings[self.setting_index]

    @property
    def is_yardstick(self) -> bool:
        """Whether it is its family's yardstick."""
        return self.family.has_yardstick and self.setting_index == 0
