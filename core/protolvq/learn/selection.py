"""Chooses among candidate settings on inner folds, and tempers the winner by what those folds showed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, normalised, softmax
from protolvq.dataset.folds import Split, can_train, folds_up_to
from protolvq.learn.nested import NestedFolds
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.rule import Model
from protolvq.prototypes.calibration import fit_calibration, fit_logits, outlier_limit
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.runtime.context import Runtime

# With this many objects per prototype in every class, training scores are as honest as held-out ones.
_PLENTY_PER_PROTOTYPE = 100
# A smaller panel may lose this share of the largest one's Brier skill. That must hold by so many standard errors,
# because about ten are tried.
_NEGLIGIBLE, _SURELY = 0.08, 2.5
_LARGE_COHORT = 2000


class HeldOut(NamedTuple):
    """What one setting says of the objects at `positions`, having been trained without them."""

    log_responsibilities: Floats
    dissimilarities_to_nearest: Floats
    positions: Ints


class Trial(NamedTuple):
    """A setting that was tried, and the responsibilities that it gave the objects at `positions` on inner folds."""

    setting: object
    responsibilities: Floats
    positions: Ints
    is_chosen: bool


class Trained(NamedTuple):
    model: Model
    held_out: Floats | None
    """Each training object's responsibilities from the inner fold that left it out."""
    trials: Sequence[Trial] = ()


def _inner_splits(
    cohort: MeasuredCohort, seed: int, nested: NestedFolds | None, is_shared: bool
) -> list[Split]:
    most = 3 if len(cohort) > _LARGE_COHORT else 5
    if nested and len(cohort) < len(nested.cohort):
        if is_shared and can_train(
            cohort.labels, cohort.eligible, splits := nested.inner_splits(cohort)
        ):
            return splits
        # Outer folds that cannot share their fits make fewer.
        most = 2 if len(cohort) > _LARGE_COHORT else 3
    return folds_up_to(
        cohort.labels, cohort.groups, most, seed, eligible=cohort.eligible
    )


def _cross_validate(
    cohort: MeasuredCohort,
    families: Sequence[Candidates],
    splits: list[Split],
    runtime: Runtime,
    calibrate: bool,
    shared: NestedFolds | None,
) -> list[HeldOut]:
    # Families share a fold's scaling and distances, which can be too large to keep for every fold.
    @lru_cache(maxsize=1)
    def sides(fold: int) -> list[MeasuredCohort]:
        return [cohort.subset(positions) for positions in splits[fold]]

    def try_family(task: tuple[int, Candidates]) -> list[HeldOut]:
        (train, test), family = sides(task[0]), task[1]
        settings, results = family.proxies or family.settings, []
        for draft in (
            shared.fit(family, train, runtime)
            if shared
            else family.fit(train, settings, runtime.alone())
        ):
            model = draft.model if calibrate else draft.uncalibrated
            measured = test.measure(model)
            logits = (
                model.calibration.gamma * model.log_evidence(measured)
                + model.calibration.log_pi
            )
            results.append(
                HeldOut(logits, measured.min(axis=1, keepdims=True), splits[task[0]][1])
            )
        return results

    # Whole folds are too few to keep threads equally busy.
    tried = runtime.map(
        try_family,
        list(product(range(len(splits)), families)),
        "choosing on inner folds",
    )
    by_fold = [
        chain(*tried[start : start + len(families)])
        for start in range(0, len(tried), len(families))
    ]
    return [_joined(folds) for folds in zip(*by_fold, strict=True)]


def _joined(parts: Sequence[HeldOut]) -> HeldOut:
    back = np.argsort(np.concatenate([part.positions for part in parts]))
    return HeldOut(*(np.concatenate(each)[back] for each in zip(*parts, strict=True)))


def _tempered(
    trial: HeldOut, cohort: MeasuredCohort, family: Candidates
) -> tuple[float, Floats]:
    """The factor that makes held-out logits honest, and the responsibilities that follow."""
    logits = trial.log_responsibilities
    (slope,), offsets, _ = fit_logits(
        [logits], cohort.masses[trial.positions], slope_sd=family.slope_sd
    )
    return float(slope), softmax(slope * logits + offsets)


def _choose(
    responsibilities: list[Floats],
    margins: list[float],
    fullest: list[int],
    masses: Floats,
) -> int:
    """The first candidate whose Brier score is within the best one's margin, in paired standard errors.

    Classes count as if equally common. Otherwise a model that gives up on a rare class's harder cases would win.
    `fullest` gives, for each, the candidate that it was cut down from. It counts only if it is shown to lose next to
    nothing against that, since among many small panels one often looks as good by chance.
    """
    truth, rarity = normalised(masses.copy()), 1 / masses.sum(axis=0)
    balanced = np.array(responsibilities) * rarity
    balanced /= balanced.sum(axis=2, keepdims=True)
    losses = ((balanced - truth) ** 2).sum(axis=2) * len(masses) * (masses @ rarity)
    lost, root = losses - losses[fullest], np.sqrt(len(masses))
    skill = np.maximum(masses.shape[1] - 1 - losses[fullest].mean(axis=1), 0)
    counts = (
        lost.mean(axis=1) + _SURELY * lost.std(axis=1) / root <= _NEGLIGIBLE * skill
    )
    best = np.where(counts, losses.mean(axis=1), np.inf).argmin()
    excess = losses - losses[best]
    return int(
        (
            counts
            & (excess.mean(axis=1) <= margins[best] * excess.std(axis=1) / root + 1e-9)
        ).argmax()
    )


def select(
    cohort: MeasuredCohort,
    families: Sequence[Candidates],
    runtime: Runtime,
    *,
    calibrate: bool,
    need_held_out: bool,
    nested: NestedFolds | None = None,
) -> Trained:
    """Train the setting that does best on inner folds. With a `nested`, the cohort is its whole or an outer fold."""
    options = [
        (family, position)
        for family in families
        for position in range(len(family.settings))
    ]
    # A large cohort has so few inner folds that sharing would take more fits than it saves.
    shared = (
        nested
        if nested and len(nested.cohort) <= _LARGE_COHORT and nested.shares_with(cohort)
        else None
    )

    def fit(index: int, part: Runtime) -> FittedModel:
        family, position = options[index]
        if (
            shared
            and cohort is not shared.cohort
            and family.proxies in (None, family.settings)
        ):
            return shared.fit(family, cohort, part)[position]
        return family.fit(cohort, [family.settings[position]], part)[0]

    draft = fit(0, runtime.part(0, 0.3)) if len(options) == 1 else None
    needs_folds = (
        draft is None
        or need_held_out
        or families[0].overfits
        or not _has_plenty(cohort, draft.model)
    )
    splits = (
        _inner_splits(cohort, runtime.seed, nested, shared is not None)
        if needs_folds
        else []
    )
    if not splits:
        # Without folds nothing shows that a smaller panel loses nothing.
        draft = draft or fit(
            len(families[0].settings) - 1 if families[0].overfits else 0, runtime
        )
        return Trained(draft.model if calibrate else draft.uncalibrated, None)

    # In a large outer fold, one inner fold is enough to choose on. The rest try only the winner.
    deciding = (
        1
        if nested and _LARGE_COHORT < len(cohort) < len(nested.cohort)
        else len(splits)
    )
    start, middle = 0.3 if draft else 0, 0.9 if deciding == len(splits) else 0.7
    trials = _cross_validate(
        cohort,
        families,
        splits[:deciding],
        runtime.part(start, middle),
        calibrate,
        shared,
    )
    tempered = [
        _tempered(trial, cohort, family)
        for trial, (family, _) in zip(trials, options, strict=True)
    ]
    margins = [family.margin for family, _ in options]
    fullest = [
        index + (len(family.settings) - 1 - position) * family.overfits
        for index, (family, position) in enumerate(options)
    ]
    best = _choose(
        [each for _, each in tempered],
        margins,
        fullest,
        cohort.masses[trials[0].positions],
    )
    trial, (tempering, held_out) = trials[best], tempered[best]
    if rest := splits[deciding:]:
        family, position = options[best]
        winner = Candidates(family.fit, [(family.proxies or family.settings)[position]])
        trial = _joined(
            [
                trial,
                *_cross_validate(
                    cohort, [winner], rest, runtime.part(middle, 0.9), calibrate, None
                ),
            ]
        )
        tempering, held_out = _tempered(trial, cohort, family)
    draft = draft or fit(best, runtime.part(0.9, 1))
    if options[best][0].overfits or not _has_plenty(cohort, draft.model):
        gamma = draft.model.calibration.gamma * tempering
        model = replace(
            draft.model,
            calibration=fit_calibration(
                draft.log_evidence, draft.masses, gamma
            ).calibration,
            outlier_above=max(
                draft.model.outlier_above,
                outlier_limit(trial.dissimilarities_to_nearest),
            ),
        )
        draft = draft._replace(model=model)
    tried = [
        Trial(
            family.settings[position],
            tempered[index][1],
            trials[index].positions,
            index == best,
        )
        for index, (family, position) in enumerate(options)
    ]
    if calibrate:
        return Trained(draft.model, held_out, tried)
    return Trained(draft.uncalibrated, softmax(trial.log_responsibilities), tried)


def _has_plenty(cohort: MeasuredCohort, model: Model) -> bool:
    """Free prototypes have a parameter for each feature, so they are never assumed to be safe from overfitting."""
    counts = np.bincount(model.prototype_classes)
    return model.prototype_indices is not None and bool(
        (cohort.class_sizes >= _PLENTY_PER_PROTOTYPE * counts).all()
    )
