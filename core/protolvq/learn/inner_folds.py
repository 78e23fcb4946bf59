"""Cross-validation within one model's training objects, and what keeps it quick.

A job trains the final model, and one more for each outer fold of its validation. Each
of those makes its own choices on inner folds. These are stratified, and keep a patient
whole. Where a class is too small, there are fewer than this:

    The model of          Objects       Inner folds
    all objects           up to 2,000   5
    all objects           more          3
    an outer fold         up to 2,000   the other outer folds if it can share, else 3
    an outer fold         more          2, of which the first alone makes the choice

With more than two classes, a sole candidate runs only as many as its calibration needs.

Outer folds can share fits where there are 5 to 7 of them, the job has at most 2,000
objects, and no fold learns a measure of its own. `nested.py` has the details.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, groupby, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.folds import Split, can_train, folds_up_to
from protolvq.learn.nested import NestedFolds
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import Candidate, FittedModel, ModelFamily
from protolvq.runtime.context import Runtime

_LARGE_COHORT = 2000
_FOLDS = 5
_FOLDS_IF_LARGE = 3
# Within an outer fold.
_FEWER_FOLDS = 3
_FEWER_FOLDS_IF_LARGE = 2
# At an AUROC of 0.8, so many of each class give a slope a standard error of about 5%.
_ENOUGH_TO_CALIBRATE = 800


class Outline(NamedTuple):
    """The sort and size of a model. `n_markers` is 0 unless it chose some."""

    algorithm: str
    n_markers: int
    n_prototypes: int


class HeldOut(NamedTuple):
    """What one candidate says of some objects, having been trained without them.

    Attributes
    ----------
    logits : ndarray
        Objects x classes, whose softmax is the responsibilities.
    to_nearest : ndarray
        Objects x 1: the dissimilarity to the nearest prototype.
    indices : ndarray
        The objects' places in the cohort.
    outline : Outline
        Of the model that answered, or of the largest of several folds' models.
    """

    logits: Floats
    to_nearest: Floats
    indices: Ints
    outline: Outline


def joined(parts: Sequence[HeldOut]) -> HeldOut:
    """Put several folds' objects together, in the cohort's order."""
    indices = np.concatenate([part.indices for part in parts])
    logits = np.concatenate([part.logits for part in parts])
    to_nearest = np.concatenate([part.to_nearest for part in parts])
    order = np.argsort(indices)
    outline = max(part.outline for part in parts)
    return HeldOut(logits[order], to_nearest[order], indices[order], outline)


class InnerSplits(NamedTuple):
    """The folds that try every candidate, and those that try only the winner."""

    for_all: list[Split]
    for_winner: list[Split]


class InnerFolds:
    """Fits candidates on a cohort, and on its inner folds.

    Parameters
    ----------
    cohort : MeasuredCohort
        All objects of a job, or the training objects of one outer fold.
    nested : NestedFolds or None
        The job's outer folds, if it has some.
    calibrate : bool
        Whether models answer with their calibration.
    """

    def __init__(
        self, cohort: MeasuredCohort, nested: NestedFolds | None, *, calibrate: bool
    ) -> None:
        self._cohort = cohort
        self._calibrate = calibrate
        self._is_large = len(cohort) > _LARGE_COHORT
        self.is_outer_fold = nested is not None and len(cohort) < len(nested.cohort)
        self._shared: NestedFolds | None = None
        # A large cohort has so few inner folds that sharing would take more fits.
        if (
            nested
            and len(nested.cohort) <= _LARGE_COHORT
            and nested.shares_with(cohort)
        ):
            self._shared = nested

    def splits(self, seed: int) -> InnerSplits:
        """Plan the folds. There are none if a class is too small to leave any out."""
        splits = self._shared_splits() or self._own_splits(seed)
        if self.is_outer_fold and self._is_large:
            # One fold of so many objects is enough to choose on.
            return InnerSplits(for_all=splits[:1], for_winner=splits[1:])
        return InnerSplits(for_all=splits, for_winner=[])

    def enough_to_calibrate(self, splits: InnerSplits) -> InnerSplits:
        """Keep the first folds, which are enough for a slope and an outlier limit."""
        cohort = self._cohort
        by_class = np.zeros(len(cohort.classes))
        needed = []
        for train, test in [*splits.for_all, *splits.for_winner]:
            needed.append((train, test))
            by_class += np.bincount(cohort.labels[test], minlength=len(by_class))
            # A slope is learned from the smaller classes.
            n_telling = by_class.sum() - by_class.max()
            if by_class.all() and n_telling >= _ENOUGH_TO_CALIBRATE:
                break
        return InnerSplits(for_all=needed, for_winner=[])

    def _shared_splits(self) -> list[Split]:
        """Give an outer fold the other outer folds as its inner ones, if they serve."""
        if self._shared is None or not self.is_outer_fold:
            return []
        cohort = self._cohort
        splits = self._shared.inner_splits(cohort)
        return splits if can_train(cohort.labels, cohort.eligible, splits) else []

    def _own_splits(self, seed: int) -> list[Split]:
        if self.is_outer_fold:
            most = _FEWER_FOLDS_IF_LARGE if self._is_large else _FEWER_FOLDS
        else:
            most = _FOLDS_IF_LARGE if self._is_large else _FOLDS
        cohort = self._cohort
        return folds_up_to(
            cohort.labels, cohort.groups, most, seed, eligible=cohort.eligible
        )

    def cross_validate(
        self, families: Sequence[ModelFamily], splits: list[Split], runtime: Runtime
    ) -> list[HeldOut]:
        """Try every setting of every family. Gives one result for each, in order."""

        # Families share a fold's scaling and distances, which can be too large to keep
        # for every fold.
        @lru_cache(maxsize=1)
        def sides(fold: int) -> tuple[MeasuredCohort, MeasuredCohort]:
            train, test = splits[fold]
            return self._cohort.subset(train), self._cohort.subset(test)

        def try_family(task: tuple[int, ModelFamily]) -> list[HeldOut]:
            fold, family = task
            train, test = sides(fold)
            _, indices = splits[fold]
            models = self._fit_trials(family, train, runtime)
            return [self._answers(fitted, test, indices) for fitted in models]

        # A task is one family on one fold: whole folds are too few to keep threads
        # equally busy.
        tasks = list(product(range(len(splits)), families))
        by_task = runtime.map(try_family, tasks, "choosing on inner folds")

        by_fold = []
        for start in range(0, len(by_task), len(families)):
            by_family = by_task[start : start + len(families)]
            by_fold.append(list(chain.from_iterable(by_family)))
        by_candidate = zip(*by_fold, strict=True)
        return [joined(folds) for folds in by_candidate]

    def _fit_trials(
        self, family: ModelFamily, train: MeasuredCohort, runtime: Runtime
    ) -> list[FittedModel]:
        if self._shared is not None:
            return self._shared.fit(family, train, runtime)
        return family.fit(train, family.trial_settings, runtime.single_threaded())

    def _answers(
        self, fitted: FittedModel, test: MeasuredCohort, indices: Ints
    ) -> HeldOut:
        model = fitted.model if self._calibrate else fitted.uncalibrated
        measured = test.measure(model)
        calibration = model.calibration
        logits = calibration.gamma * model.log_evidence(measured) + calibration.log_pi
        outline = Outline(
            model.algorithm, model.params.get("features", 0), measured.shape[1]
        )
        return HeldOut(logits, measured.min(axis=1, keepdims=True), indices, outline)

    def fit_whole(
        self, candidates: Sequence[Candidate], runtime: Runtime
    ) -> list[FittedModel]:
        """Train some candidates on the whole cohort, each family's together."""
        fits = []
        for family, of_family in groupby(candidates, key=attrgetter("family")):
            places = [candidate.setting_index for candidate in of_family]
            fits += self._fit_settings(family, places, runtime)
        return fits

    def _fit_settings(
        self, family: ModelFamily, places: Sequence[int], runtime: Runtime
    ) -> list[FittedModel]:
        trials_are_exact = family.trial_settings == family.settings
        if self._shared is not None and self.is_outer_fold and trials_are_exact:
            # By default these objects are also an inner fold of the final model.
            models = self._shared.fit(family, self._cohort, runtime)
            return [models[place] for place in places]
        settings = [family.settings[place] for place in places]
        return family.fit(self._cohort, settings, runtime)
