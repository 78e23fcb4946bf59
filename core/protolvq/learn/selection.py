"""Selects one model among an algorithm's candidates.

1. Cross-validate every candidate on inner folds.
2. Choose one, by its calibrated answers for the objects that it did not see.
3. Refit that one on all objects.
4. Calibrate it again, since its training scores flatter it.

A model answers softmax(gamma * log evidence + offsets). The last step multiplies gamma
by the slope that the held-out answers needed. It then fits the offsets afresh on the
training objects, so that each class's mean probability is right under that gamma.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.learn.choice import Choice, Standing, choose
from protolvq.learn.inner_folds import HeldOut, InnerFolds, InnerSplits, Outline, joined
from protolvq.learn.nested import NestedFolds
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.rule import Model
from protolvq.prototypes.calibration import fit_logits, outlier_limit, with_gamma
from protolvq.prototypes.candidates import Candidate, FittedModel, ModelFamily
from protolvq.runtime.context import Runtime

# With this many objects per prototype in every class, training scores are as honest as
# held-out ones.
_PLENTY_PER_PROTOTYPE = 100


class Trial(NamedTuple):
    """A candidate that was tried, and its answers for the objects at `indices`."""

    outline: Outline
    responsibilities: Floats
    indices: Ints
    standing: Standing
    is_chosen: bool


class Trained(NamedTuple):
    """A trained model, and what its inner folds showed.

    Attributes
    ----------
    held_out : ndarray or None
        Each training object's responsibilities, from the inner fold that left it out.
        None where inner folds did not leave out every object.
    trials : sequence of Trial
        Every setting that was tried.
    yardstick : Model or None
        For an outer fold, the simpler model that the report shows beside this one.
    """

    model: Model
    held_out: Floats | None
    trials: Sequence[Trial] = ()
    yardstick: Model | None = None


class _Scored(NamedTuple):
    """A candidate's held-out answers, calibrated by a slope and an offset per class.

    `slope` is the factor that makes its logits honest; below 1, they were too extreme.
    `responsibilities` are the probabilities that follow.
    """

    candidate: Candidate
    held_out: HeldOut
    slope: float
    responsibilities: Floats


def select(
    cohort: MeasuredCohort,
    families: Sequence[ModelFamily],
    runtime: Runtime,
    *,
    calibrate: bool,
    need_held_out: bool,
    nested: NestedFolds | None = None,
) -> Trained:
    """Train the first candidate that is about as good as the best on inner folds.

    Parameters
    ----------
    cohort : MeasuredCohort
        The training objects.
    families : sequence of ModelFamily
        What to choose among, the preferred family first.
    runtime : Runtime
        The seed, the threads and the progress.
    calibrate : bool
        Without it, the model answers by the bare rule that it was trained with.
    need_held_out : bool
        Runs inner folds even where there is nothing to choose or to correct.
    nested : NestedFolds, optional
        A job's outer folds, of which `cohort` is the whole or one training part.
    """
    candidates = [
        Candidate(family, setting_index)
        for family in families
        for setting_index in range(len(family.settings))
    ]
    folds = InnerFolds(cohort, nested, calibrate=calibrate)

    # A sole candidate is fitted first, since the fit may show that it needs no folds.
    sole_fit = None
    if len(candidates) == 1:
        (sole_fit,) = folds.fit_whole(candidates, runtime.part(0, 0.3))
        if not need_held_out and not _may_overfit(candidates[0], sole_fit, cohort):
            return _without_folds(sole_fit, calibrate=calibrate)
        runtime = runtime.part(0.3, 1)

    # 1. Cross-validate.
    splits = folds.splits(runtime.seed)
    if not splits.for_all:
        fitted = sole_fit or folds.fit_whole([_default(families[0])], runtime)[0]
        return _without_folds(fitted, calibrate=calibrate)
    # With two classes, a model must not depend on whether a threshold is to be chosen.
    if sole_fit and not need_held_out and len(cohort.classes) > 2:
        splits = folds.enough_to_calibrate(splits)
    held_out = folds.cross_validate(families, splits.for_all, runtime.part(0, 0.8))
    scored = [
        _scored(candidate, answers, cohort)
        for candidate, answers in zip(candidates, held_out, strict=True)
    ]

    # 2. Choose.
    masses = cohort.known_masses[held_out[0].indices]
    is_known = masses.any(axis=1)
    answered = [trial.responsibilities[is_known] for trial in scored]
    choice = choose(candidates, answered, masses[is_known])
    best = scored[choice.best]
    winner = _on_all_folds(best, folds, splits, cohort, runtime.part(0.8, 0.9))
    kept = [winner]
    if folds.is_outer_fold and not best.candidate.is_yardstick:
        kept += [trial for trial in scored if trial.candidate.is_yardstick]

    # 3. Refit.
    to_fit = [trial.candidate for trial in kept]
    fits = [sole_fit] if sole_fit else folds.fit_whole(to_fit, runtime.part(0.9, 1))

    # 4. Calibrate.
    models = []
    for trial, fitted in zip(kept, fits, strict=True):
        if _may_overfit(trial.candidate, fitted, cohort):
            fitted = _corrected(fitted, trial)
        models.append(fitted.model if calibrate else fitted.uncalibrated)

    answers = winner.responsibilities if calibrate else softmax(winner.held_out.logits)
    is_complete = len(answers) == len(cohort)
    yardstick = models[-1] if kept[-1].candidate.is_yardstick else None
    return Trained(
        models[0], answers if is_complete else None, _trials(scored, choice), yardstick
    )


def _default(family: ModelFamily) -> Candidate:
    """Give the candidate for a cohort that is too small for folds."""
    if family.is_pruned:
        # Nothing shows that a smaller model loses nothing, so the full one is taken.
        return Candidate(family, len(family.settings) - 1)
    return Candidate(family, 0)


def _without_folds(fitted: FittedModel, *, calibrate: bool) -> Trained:
    model = fitted.model if calibrate else fitted.uncalibrated
    return Trained(model, held_out=None)


def _may_overfit(
    candidate: Candidate, fitted: FittedModel, cohort: MeasuredCohort
) -> bool:
    """Tell whether a model's scores on its own training objects may flatter it."""
    # Free prototypes have a parameter for each feature, so they are never safe.
    has_free_prototypes = fitted.model.prototype_indices is None
    if candidate.family.overfits or has_free_prototypes:
        return True
    prototypes_per_class = np.bincount(fitted.model.prototype_classes)
    plenty = _PLENTY_PER_PROTOTYPE * prototypes_per_class
    return bool((cohort.class_sizes < plenty).any())


def _scored(candidate: Candidate, held_out: HeldOut, cohort: MeasuredCohort) -> _Scored:
    """Calibrate held-out answers, so that no candidate loses for confidence alone."""
    masses = cohort.known_masses[held_out.indices]
    fit = fit_logits([held_out.logits], masses, slope_sd=candidate.family.slope_sd)
    (slope,) = fit.slopes
    responsibilities = softmax(slope * held_out.logits + fit.offsets)
    return _Scored(candidate, held_out, float(slope), responsibilities)


def _on_all_folds(
    winner: _Scored,
    folds: InnerFolds,
    splits: InnerSplits,
    cohort: MeasuredCohort,
    runtime: Runtime,
) -> _Scored:
    """Try the winner on the folds that took no part in the choice, if there are any."""
    if not splits.for_winner:
        return winner
    family, setting_index = winner.candidate
    alone = ModelFamily(family.fit, [family.trial_settings[setting_index]])
    (further,) = folds.cross_validate([alone], splits.for_winner, runtime)
    return _scored(winner.candidate, joined([winner.held_out, further]), cohort)


def _corrected(fitted: FittedModel, winner: _Scored) -> FittedModel:
    """Correct a model's confidence, and its limit for outliers, by held-out objects."""
    model = fitted.model
    gamma = model.calibration.gamma * winner.slope
    calibration = with_gamma(
        model.calibration, gamma, fitted.log_evidence, fitted.masses
    )
    # New objects lie farther from the prototypes than those that chose them.
    held_out_limit = outlier_limit(winner.held_out.to_nearest)
    outlier_above = max(model.outlier_above, held_out_limit)
    model = replace(model, calibration=calibration, outlier_above=outlier_above)
    return fitted._replace(model=model)


def _trials(scored: Sequence[_Scored], choice: Choice) -> list[Trial]:
    return [
        Trial(
            outline=trial.held_out.outline,
            responsibilities=trial.responsibilities,
            indices=trial.held_out.indices,
            standing=choice.standings[index],
            is_chosen=index == choice.best,
        )
        for index, trial in enumerate(scored)
    ]
