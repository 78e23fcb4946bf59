"""The parts of a report that follow from the design of the study: patients, sites, repeats and covariates."""

from collections.abc import Sequence

import numpy as np

from protolvq.answering.patients import pooled
from protolvq.dataset.arrays import Ints
from protolvq.evaluation.curves import calibration_line
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.paired import auroc_difference
from protolvq.evaluation.report_types import (
    Baseline,
    CovariateFigures,
    PatientFigures,
    Repeats,
    SiteFigures,
    Spread,
)
from protolvq.model.evidence.held_out import HeldOut


def patient_figures(
    outcomes: Outcomes, classes: list[str], unclassified_below: float
) -> PatientFigures | None:
    """Judge one answer per group. None where there are no groups, or none has a single true class."""
    if outcomes.groups is None:
        return None
    _, first, groups = np.unique(
        outcomes.groups, return_index=True, return_inverse=True
    )
    truth = outcomes.truth[first]
    if (mixed := np.bincount(groups, outcomes.truth != truth[groups]) > 0).all():
        return None
    means, lacking = pooled(outcomes.responsibilities, outcomes.outlier, groups)
    # A group lies within one fold, so its first row's threshold is its own.
    thresholds = np.broadcast_to(outcomes.threshold, len(groups))[first]
    patients = Outcomes.decided(
        HeldOut(truth, None, means), lacking, outcomes.positive, thresholds
    ).where(~mixed)
    return PatientFigures(
        mixed=int(mixed.sum()),
        unclassified_rate=float(1 - patients.classified(unclassified_below).mean()),
        confusion=patients.confusion(classes, unclassified_below),
        **dict(patients.performance()),
    )


def site_figures(
    outcomes: Outcomes, classes: list[str], site_of: Ints, names: list[str]
) -> dict[str, SiteFigures]:
    """Judge each site by itself."""

    def figures(site: Outcomes) -> SiteFigures:
        intercept = None
        if site.positive is not None:
            intercept = calibration_line(
                site.responsibilities[:, site.positive], site.truth == site.positive
            )[1]
        counts = dict(
            zip(
                classes,
                np.bincount(site.truth, minlength=len(classes)).tolist(),
                strict=True,
            )
        )
        return SiteFigures(
            classes=counts, calibration_intercept=intercept, **dict(site.performance())
        )

    return {
        name: figures(outcomes.where(site_of == code))
        for code, name in enumerate(names)
    }


def repeat_figures(repeats: Sequence[Outcomes]) -> Repeats:
    """Give the spread of the headline figures over two or more repeats."""
    performances = [each.performance() for each in repeats]

    def spread(name: str) -> Spread:
        values = [getattr(each, name).value for each in performances]
        mean, sd = float(np.mean(values)), float(np.std(values, ddof=1))
        return Spread(
            values=values, mean=mean, sd=sd, lowest=min(values), highest=max(values)
        )

    return Repeats(
        count=len(repeats),
        **{name: spread(name) for name in Repeats.model_fields if name != "count"},
    )


def yardstick(name: str, outcomes: Outcomes) -> Baseline:
    """Give the figures of a simpler model on the same folds."""
    performance = outcomes.performance()
    return Baseline(name=name, auroc=performance.auroc, accuracy=performance.accuracy)


def covariate_figures(outcomes: Outcomes, alone: Outcomes) -> CovariateFigures:
    """Tell what the samples add to the covariates."""
    return CovariateFigures(
        alone=yardstick("covariates alone", alone),
        added_auroc=auroc_difference(outcomes, alone),
    )
