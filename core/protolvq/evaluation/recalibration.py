"""Fits a model's probabilities to another site, and leaves its prototypes alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from protolvq.answering.answers import Answers
from protolvq.dataset.arrays import Bools, Floats, Ints, softmax
from protolvq.dataset.folds import Split, folds_up_to, units_per_class
from protolvq.dataset.follow_up import FollowUp, weights_of
from protolvq.errors import InvalidInputError, quoted
from protolvq.evaluation.plan import DEFAULT_FOLDS
from protolvq.evaluation.prevalence import check_prevalence
from protolvq.model.bundle import Bundle
from protolvq.model.covariates import log_shares
from protolvq.model.evidence.cohort_table import CohortTable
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
            covariates = model.covariates.rescaled(self.slope, self.shifts)
            return replace(model, covariates=covariates)
        calibration = Calibration(
            gamma=self.slope * model.calibration.gamma,
            log_pi=self.slope * model.calibration.log_pi + self.shifts,
        )
        return replace(model, calibration=calibration)


def fit_adjustment(
    responsibilities: Floats,
    labels: Ints,
    shares: Floats | None = None,
    weights: Floats | None = None,
) -> Adjustment:
    """Fit an adjustment to labelled objects, by likelihood.

    `shares` gives the classes' shares at the site, where they are not those of these
    objects. `weights` allow for censoring.
    """
    n_classes = responsibilities.shape[1]
    masses = np.eye(n_classes)[labels]
    if weights is not None:
        masses = masses * weights[:, None]
    if shares is not None:
        masses = masses * shares / masses.mean(axis=0)
    logits = log_shares(responsibilities)
    slopes, shifts, _ = fit_logits([logits], masses, slope_sd=_SLOPE_PRIOR_SD)
    return Adjustment(float(slopes[0]), shifts)


def recalibrated(
    answers: Answers,
    truth: Ints,
    groups: Ints | None,
    subgroups: list[str] | None,
    *,
    follow_up: FollowUp | None,
    table: CohortTable,
    prevalence: float | None,
    overlap: list[str],
    is_separate: bool,
) -> Bundle:
    """Fit a model to the cohort that it answered.

    The caller then chooses the threshold and the sets again.

    Parameters
    ----------
    answers : Answers
        The model's answers for the cohort.
    truth, groups, subgroups
        Each object's class, patient and subgroup.
    follow_up : FollowUp or None
        Where the classes are those at a horizon.
    table : CohortTable
        The cohort, summed up by class.
    prevalence : float or None
        The site's, where the cohort was enriched with cases.
    overlap : list of str
        Warnings of objects that training saw.
    is_separate : bool
        Whether the cohort is free of such objects.
    """
    bundle = answers.target.bundle
    model = bundle.model
    before = answers.arrays

    weights = weights_of(follow_up)
    shares = None
    warnings = list(overlap)
    if prevalence is not None:
        check_prevalence(len(model.classes))
        shares = np.where(np.arange(2) == model.positive, prevalence, 1 - prevalence)
        cohort_share = float(np.average(truth == model.positive, weights=weights))
        warnings.append(_enrichment_warning(prevalence, cohort_share))

    held_out = HeldOut(truth, groups, before.responsibilities, follow_up=follow_up)
    validation = _cross_fit(held_out, before.outlier, model, shares)
    adjustment = fit_adjustment(before.responsibilities, truth, shares, weights)
    model = adjustment.model(model)

    # From the model itself, and not from the adjustment: a threshold may be one of
    # these very numbers, down to its last digit.
    after = model.responsibilities(answers.dissimilarities, answers.covariates)
    samples = answers.objects.text.get("sample")
    site = Recalibration(
        labels=truth,
        groups=groups,
        responsibilities=after,
        follow_up=follow_up,
        validation=validation,
        subgroups=subgroups,
        fingerprint=Fingerprint.fit(answers.objects.ids, answers.signatures, samples),
        is_separate=is_separate,
        warnings=warnings + answers.warnings,
        cohort=table,
    )
    # The ids go, since the kept predictions are those of the old calibration. The old
    # prevalence is another site's.
    evidence = replace(bundle.evidence, recalibration=site, ids=None)
    return replace(bundle, model=model, evidence=evidence, prevalence=prevalence)


def _cross_fit(
    held_out: HeldOut, outlier: Bools, model: Model, shares: Floats | None
) -> Validation:
    """Adjust each fold by a fit to the others, for figures that are not in-sample."""
    before = held_out.responsibilities
    fold_of = np.empty(len(outlier), np.int64)
    responsibilities = np.empty_like(before)
    inner_scores = []
    for fold, (training, left_out) in enumerate(_folds(held_out, model.classes)):
        weights = weights_of(held_out.follow_up, training)
        labels = held_out.labels[training]
        adjustment = fit_adjustment(before[training], labels, shares, weights)
        adjusted = adjustment.responsibilities(before)
        fold_of[left_out] = fold
        responsibilities[left_out] = adjusted[left_out]
        if model.positive is not None:
            inner_scores.append(adjusted[training, model.positive])
    return Validation(
        fold_of=fold_of,
        responsibilities=responsibilities,
        outlier=outlier,
        inner_scores=inner_scores,
        baseline=None,
        twins=0,
    )


def _folds(held_out: HeldOut, classes: Sequence[str]) -> list[Split]:
    """Split a cohort into folds, or refuse one that is too small for that."""
    units = units_per_class(held_out.labels, held_out.groups, len(classes))
    if units.min() > 1:
        is_known = None if held_out.follow_up is None else ~held_out.follow_up.is_lost
        splits = folds_up_to(
            held_out.labels, held_out.groups, DEFAULT_FOLDS, seed=0, eligible=is_known
        )
        if splits:
            return splits
    noun = "objects" if held_out.groups is None else "groups"
    smallest_class = classes[int(units.argmin())]
    raise InvalidInputError(
        f"labels: recalibration needs at least 2 {noun} of every class, and many more "
        f"to be of use, but {quoted(smallest_class)} has {units.min()}. Send a larger "
        "cohort."
    )


def _enrichment_warning(prevalence: float, cohort_share: float) -> str:
    return (
        f"The probabilities were fitted for the stated prevalence of {prevalence:g}, "
        f"while {cohort_share:.1%} of the recalibration cohort are cases. The "
        "calibration figures describe that cohort."
    )
