"""Chooses among candidate settings on inner folds, and tempers the winner by what those folds showed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from protolvq.algorithms.calibration import fit_calibration, outlier_limit
from protolvq.algorithms.candidates import Candidates, Draft
from protolvq.data.arrays import Floats, softmax
from protolvq.data.folds import Split, folds_up_to
from protolvq.data.runtime import Runtime
from protolvq.model.rule import Model
from protolvq.spaces.cohort import Cohort
from protolvq.training.nest import Nest

# With this many objects a prototype in every class, training scores are as honest as held-out ones.
_PLENTY_A_PROTOTYPE = 100
_LARGE_COHORT = 2000


class HeldOut(NamedTuple):
    log_responsibilities: Floats
    dissimilarities_to_nearest: Floats


class Trained(NamedTuple):
    model: Model
    held_out: Floats | None
    """Each training object's responsibilities from the inner fold that left it out."""


def _is_trainable(cohort: Cohort, splits: list[Split]) -> bool:
    """Whether every training part has, for every class, an object that can be a prototype."""
    eligible = cohort.eligible
    return all(len(np.unique(cohort.labels[kept[eligible[kept]]])) == len(cohort.classes) for kept, _ in splits)


def _inner_splits(cohort: Cohort, seed: int, nest: Nest | None, is_shared: bool) -> list[Split]:
    most = 3 if len(cohort) > _LARGE_COHORT else 5
    if nest and len(cohort) < len(nest.cohort):
        if is_shared and _is_trainable(cohort, splits := nest.inner_splits(cohort)):
            return splits
        # Outer folds that cannot share their fits make fewer.
        most = 2 if len(cohort) > _LARGE_COHORT else 3
    return folds_up_to(cohort.labels, cohort.groups, most, seed, eligible=cohort.eligible)


def _cross_validate(
    cohort: Cohort,
    families: Sequence[Candidates],
    splits: list[Split],
    runtime: Runtime,
    calibrate: bool,
    shared: Nest | None,
) -> list[HeldOut]:
    # Families share a fold's scaling and distances, which can be too large to keep for every fold.
    @lru_cache(maxsize=1)
    def sides(fold: int) -> list[Cohort]:
        return [cohort.subset(positions) for positions in splits[fold]]

    def try_family(task: tuple[int, Candidates]) -> list[HeldOut]:
        (train, test), family = sides(task[0]), task[1]
        settings, results = family.rehearsals or family.settings, []
        for draft in shared.fit(family, train, runtime) if shared else family.fit(train, settings, runtime.alone()):
            model = draft.model if calibrate else draft.uncalibrated
            measured = test.measure(model)
            logits = model.calibration.gamma * model.log_evidence(measured) + model.calibration.log_pi
            results.append(HeldOut(logits, measured.min(axis=1, keepdims=True)))
        return results

    # Whole folds are too few to keep threads equally busy.
    tried = runtime.map(try_family, list(product(range(len(splits)), families)), "choosing on inner folds")
    by_fold = [chain(*tried[start : start + len(families)]) for start in range(0, len(tried), len(families))]
    back = np.argsort(np.concatenate([test for _, test in splits]))
    return [
        HeldOut(*(np.concatenate(parts)[back] for parts in zip(*folds, strict=True)))
        for folds in zip(*by_fold, strict=True)
    ]


def _choose(responsibilities: list[Floats], margins: list[float], cohort: Cohort) -> int:
    """The first candidate whose Brier score is within the best one's margin, in paired standard errors.

    Classes count as if equally common. Otherwise a model that gives up on a rare class's harder cases would win.
    """
    truth, rarity = np.eye(len(cohort.classes))[cohort.labels], 1 / cohort.class_sizes
    balanced = np.array(responsibilities) * rarity
    balanced /= balanced.sum(axis=2, keepdims=True)
    losses = ((balanced - truth) ** 2).sum(axis=2) * len(cohort) * rarity[cohort.labels]
    best = losses.mean(axis=1).argmin()
    excess = losses - losses[best]
    return int((excess.mean(axis=1) <= margins[best] * excess.std(axis=1) / np.sqrt(len(cohort)) + 1e-9).argmax())


def select(
    cohort: Cohort,
    families: Sequence[Candidates],
    runtime: Runtime,
    *,
    calibrate: bool,
    need_held_out: bool,
    nest: Nest | None = None,
) -> Trained:
    """Train the setting that does best on inner folds. With a `nest`, the cohort is its whole or an outer fold."""
    options = [(family, position) for family in families for position in range(len(family.settings))]
    # A large cohort has so few inner folds that sharing would take more fits than it saves.
    shared = nest if nest and len(nest.cohort) <= _LARGE_COHORT and nest.shares_with(cohort) else None

    def fit(index: int, part: Runtime) -> Draft:
        family, position = options[index]
        if shared and cohort is not shared.cohort and family.rehearsals in (None, family.settings):
            return shared.fit(family, cohort, part)[position]
        return family.fit(cohort, [family.settings[position]], part)[0]

    draft = fit(0, runtime.part(0, 0.3)) if len(options) == 1 else None
    needs_folds = draft is None or need_held_out or not _has_plenty(cohort, draft.model)
    splits = _inner_splits(cohort, runtime.seed, nest, shared is not None) if needs_folds else []
    if not splits:
        draft = draft or fit(0, runtime)
        return Trained(draft.model if calibrate else draft.uncalibrated, None)

    trials = _cross_validate(cohort, families, splits, runtime.part(0.3 if draft else 0, 0.9), calibrate, shared)
    tempering = [fit_calibration(trial.log_responsibilities, cohort.labels).calibration for trial in trials]
    tempered = [each.responsibilities(trial[0]) for each, trial in zip(tempering, trials, strict=True)]
    best = _choose(tempered, [family.margin for family, _ in options], cohort)
    draft = draft or fit(best, runtime.part(0.9, 1))
    if not _has_plenty(cohort, draft.model):
        gamma = draft.model.calibration.gamma * tempering[best].gamma
        model = replace(
            draft.model,
            calibration=fit_calibration(draft.log_evidence, draft.labels, gamma).calibration,
            outlier_above=max(draft.model.outlier_above, outlier_limit(trials[best].dissimilarities_to_nearest)),
        )
        draft = draft._replace(model=model)
    if calibrate:
        return Trained(draft.model, tempered[best])
    return Trained(draft.uncalibrated, softmax(trials[best].log_responsibilities))


def _has_plenty(cohort: Cohort, model: Model) -> bool:
    """Free prototypes have a parameter for each feature, so they are never assumed to be safe from overfitting."""
    counts = np.bincount(model.prototype_classes)
    return model.prototype_indices is not None and bool((cohort.class_sizes >= _PLENTY_A_PROTOTYPE * counts).all())
