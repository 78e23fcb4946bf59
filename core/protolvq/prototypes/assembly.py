"""From placed prototypes to a calibrated model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.assignment import SoftNearest
from protolvq.model.rule import Model
from protolvq.prototypes.calibration import Fitted, fit_calibration, outlier_limit
from protolvq.prototypes.candidates import FittedModel
from protolvq.runtime.context import Runtime


def assemble(
    cohort: MeasuredCohort,
    cases: Ints | None,
    evidence: Floats,
    masses: Floats,
    measured: Floats,
    **parts: Any,
) -> FittedModel:
    """Make a model of `parts`. Unless they say otherwise, its labels are crisp, and it is calibrated here.

    `cases` are the prototypes' positions, where they are training objects. `evidence` and `masses` are those of some
    training objects. `measured` holds ordinary objects' dissimilarities.
    """
    if cases is not None:
        space = parts.get("space") or cohort.space(cases)
        parts |= {
            "prototype_classes": cohort.labels[cases],
            "prototype_indices": cohort.rows[cases],
            "space": space,
        }
    parts.setdefault(
        "fuzzy_labels", np.eye(len(cohort.classes))[parts["prototype_classes"]]
    )
    parts["calibration"] = (
        parts.get("calibration") or fit_calibration(evidence, masses).calibration
    )
    return FittedModel(
        Model(classes=cohort.classes, outlier_above=outlier_limit(measured), **parts),
        evidence,
        masses,
    )


def best_assignment(
    rules: Sequence[SoftNearest],
    measured: Floats,
    ranked: Floats,
    fuzzy_labels: Floats,
    masses: Floats,
    runtime: Runtime,
) -> tuple[Floats, dict[str, Any]]:
    """Choose the rule that calibrates best, or the first of equals. Gives its evidence, and its parts of a model."""

    def tried(rule: SoftNearest) -> tuple[Fitted, Floats, SoftNearest]:
        evidence = rule.log_evidence(rule.shares(measured, ranked), fuzzy_labels)
        return fit_calibration(evidence, masses), evidence, rule

    fitted, evidence, rule = min(
        runtime.map(tried, rules), key=lambda each: round(each[0].loss, 7)
    )
    return evidence, {
        "assignment": rule,
        "fuzzy_labels": fuzzy_labels,
        "calibration": fitted.calibration,
    }
