"""From placed prototypes to a calibrated model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.assignment import SoftNearest
from protolvq.model.rule import Calibration, Model
from protolvq.prototypes.calibration import fit_calibration, outlier_limit
from protolvq.prototypes.candidates import FittedModel
from protolvq.runtime.context import Runtime

# Losses that agree in this many decimals are equal, so that rounding does not choose.
_LOSS_DECIMALS = 7


def assemble(
    cohort: MeasuredCohort,
    cases: Ints | None,
    evidence: Floats,
    masses: Floats,
    measured: Floats,
    **parts: Any,
) -> FittedModel:
    """Make a model of its parts, and fill in those that most algorithms share.

    Parameters
    ----------
    cohort : MeasuredCohort
        The training objects.
    cases : ndarray or None
        The prototypes' positions in the cohort, where they are training objects.
    evidence, masses : ndarray
        Some training objects x classes: the log evidence, and the truth.
    measured : ndarray
        Ordinary objects x prototypes dissimilarities, which set the limit for outliers.
    **parts
        Fields of `Model`. By default the labels are crisp, and the calibration is
        fitted to `evidence`.
    """
    if cases is not None:
        parts["prototype_classes"] = cohort.labels[cases]
        parts["prototype_indices"] = cohort.rows[cases]
        if parts.get("space") is None:
            parts["space"] = cohort.space(cases)
    if "fuzzy_labels" not in parts:
        parts["fuzzy_labels"] = np.eye(len(cohort.classes))[parts["prototype_classes"]]
    if parts.get("calibration") is None:
        parts["calibration"] = fit_calibration(evidence, masses).calibration
    outlier_above = outlier_limit(measured)
    model = Model(classes=cohort.classes, outlier_above=outlier_above, **parts)
    return FittedModel(model, evidence, masses)


class _CalibratedRule(NamedTuple):
    rule: SoftNearest
    evidence: Floats
    calibration: Calibration
    loss: float


def best_assignment(
    rules: Sequence[SoftNearest],
    measured: Floats,
    ranked: Floats,
    fuzzy_labels: Floats,
    masses: Floats,
    runtime: Runtime,
) -> tuple[Floats, dict[str, Any]]:
    """Choose the rule that calibrates best, or the first of equals.

    `measured` is objects x prototypes. `ranked` holds each object's dissimilarities to
    the classes' nearest prototypes, sorted.

    Returns
    -------
    evidence : ndarray
        Objects x classes, under that rule.
    parts : dict
        The fields of `Model` that follow, as `assemble` takes them.
    """

    def calibrated(rule: SoftNearest) -> _CalibratedRule:
        evidence = rule.log_evidence(rule.shares(measured, ranked), fuzzy_labels)
        calibration, loss = fit_calibration(evidence, masses)
        return _CalibratedRule(rule, evidence, calibration, loss)

    tried = runtime.map(calibrated, rules)
    best = min(tried, key=lambda trial: round(trial.loss, _LOSS_DECIMALS))
    parts = {
        "assignment": best.rule,
        "fuzzy_labels": fuzzy_labels,
        "calibration": best.calibration,
    }
    return best.evidence, parts
