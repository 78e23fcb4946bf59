"""From chosen training objects to a calibrated model."""

from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.cohort import Cohort
from protolvq.model.rule import Model
from protolvq.prototypes.calibration import fit_calibration, outlier_limit
from protolvq.prototypes.candidates import Draft


def draft_of(
    cohort: Cohort, prototypes: Ints, evidence: Floats, masses: Floats, measured: Floats, **parts: Any
) -> Draft:
    """Calibrate a model whose prototypes stand at these positions, and have crisp labels unless `parts` has others.

    `evidence` and `masses` are those of some training objects. `measured` holds ordinary objects' dissimilarities.
    """
    owners = cohort.labels[prototypes]
    model = Model(
        classes=cohort.classes,
        prototype_classes=owners,
        calibration=fit_calibration(evidence, masses).calibration,
        outlier_above=outlier_limit(measured),
        prototype_indices=cohort.rows[prototypes],
        space=cohort.space(prototypes),
        **{"fuzzy_labels": np.eye(len(cohort.classes))[owners], **parts},
    )
    return Draft(model, evidence, masses)
