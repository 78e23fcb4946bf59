"""Fits a model's probabilities to another site, and leaves its prototypes alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from protolvq.answering.answers import Answers
from protolvq.dataset.arrays import Bools, Floats, Ints, softmax
from protolvq.dataset.folds import folds_up_to, units_per_class
from protolvq.errors import InvalidInputError, quoted
from protolvq.evaluation.plan import DEFAULT_FOLDS
from protolvq.evaluation.prevalence import check_prevalence
from protolvq.model.bundle import Bundle
from protolvq.model.covariates import log_shares
from protolvq.model.evidence.held_out import HeldOut, Recalibration, Validation
from protolvq.model.rule import Calibration, Model
from protolvq.prototypes.calibration import fit_logits
from protolvq.screening.overlap import Fingerprint

# It keeps the slope near 1 where a few cases say little about it.
_SLOPE_PRIOR_SD = 0.5


class Adjustment(NamedTuple):
    """New responsibilities are proportional to old ^ slope * exp(shifts)."""

    slope: float
    shifts: Floats

    def responsibilities(self, old: Floats) -> Floats:
        """Adjust objects x classes responsibilities."""
        return softmax(self.slope * log_shares(old) + self.shifts)

    def model(self, model: Model) -> Model:
        """Give the model whose responsibilities are the adjusted ones."""
        if model.covariates is not None:
            return replace(
                model, covariates=model.covariates.rescaled(self.slope, self.shifts)
            )
        old = model.calibration
        return replace(
            model,
            calibration=Calibration(
                self.slope * old.gamma, self.slope * old.log_pi + self.shifts
            ),
        )


def fit_adjustment(
    responsibilities: Floats, labels: Ints, shares: Floats | None = None
) -> Adjustment:
    """Fit by likelihood. `shares` gives the classes' shares at the site, where they are not those of these objects."""
    masses = np.eye(responsibilities.shape[1])[labels]
    masses = masses if shares is None else masses * shares / masses.mean(axis=0)
    (slope,), shifts, _ = fit_logits(
        [log_shares(responsibilities)], masses, slope_sd=_SLOPE_PRIOR_SD
    )
    return Adjustment(float(slope), shifts)


def cross_fitted(
    known: HeldOut,
    outlier: Bools,
    classes: Sequence[str],
    positive: int | None,
    shares: Floats | None,
) -> Validation:
    """Adjust each fold of a cohort by a fit to the other folds, for figures that are not in-sample."""
    units = units_per_class(known.labels, known.groups, len(classes))
    splits = (
        folds_up_to(known.labels, known.groups, DEFAULT_FOLDS, 0)
        if units.min() > 1
        else []
    )
    if not splits:
        noun = "objects" if known.groups is None else "groups"
        raise InvalidInputError(
            f"labels: recalibration needs at least 2 {noun} of every class, and many more to be of use, "
            f"but {quoted(classes[int(units.argmin())])} has {units.min()}. Send a larger cohort."
        )
    fold_of, responsibilities, inner = (
        np.empty(len(outlier), np.int64),
        np.empty_like(known.responsibilities),
        [],
    )
    for fold, (kept, left_out) in enumerate(splits):
        adjustment = fit_adjustment(
            known.responsibilities[kept], known.labels[kept], shares
        )
        adjusted = adjustment.responsibilities(known.responsibilities)
        fold_of[left_out], responsibilities[left_out] = fold, adjusted[left_out]
        inner += [] if positive is None else [adjusted[kept, positive]]
    return Validation(fold_of, responsibilities, outlier, inner, None, 0)


def _enrichment(prevalence: float | None, share: float) -> list[str]:
    if prevalence is None:
        return []
    return [
        f"The probabilities were fitted for the stated prevalence of {prevalence:g}, while {share:.1%} of the "
        "recalibration cohort are cases. The calibration figures describe that cohort."
    ]


def recalibrated(
    answers: Answers,
    truth: Ints,
    groups: Ints | None,
    subgroups: list[str] | None,
    *,
    prevalence: float | None,
    overlap: list[str],
    is_separate: bool,
) -> Bundle:
    """Fit a model to the cohort that it answered. The caller then chooses the threshold and the sets again.

    `prevalence` is the site's, where the cohort was enriched. `overlap` warns of objects that training saw.
    """
    bundle, before = answers.target.bundle, answers.arrays
    model, shares = bundle.model, None
    if prevalence is not None:
        check_prevalence(len(model.classes))
        shares = np.where(np.arange(2) == model.positive, prevalence, 1 - prevalence)
    known = HeldOut(truth, groups, before.responsibilities)
    validation = cross_fitted(
        known, before.outlier, model.classes, model.positive, shares
    )
    model = fit_adjustment(before.responsibilities, truth, shares).model(model)
    site = Recalibration(
        truth,
        groups,
        # From the model itself: a threshold may be one of these very numbers, down to its last digit.
        model.responsibilities(answers.dissimilarities, answers.covariates),
        validation,
        subgroups,
        Fingerprint.fit(answers.objects.ids, answers.dissimilarities),
        is_separate=is_separate,
        warnings=overlap
        + _enrichment(prevalence, float((truth == model.positive).mean()))
        + answers.warnings,
    )
    # The kept predictions are those of the old calibration, and the old prevalence is another site's.
    evidence = replace(bundle.evidence, recalibration=site, ids=None)
    return replace(bundle, model=model, evidence=evidence, prevalence=prevalence)
