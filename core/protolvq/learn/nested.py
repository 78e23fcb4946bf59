"""Lets a model and its outer folds share the fits of their inner folds, without a leak.

Outer fold i takes the other outer folds as its inner ones. A model trained without
folds i and j then serves twice: it scores j for outer fold i, and i for outer fold j.
Neither use reads the fold that is being validated.

Fits are remembered by the rows that they read. The final model draws its five inner
folds as a default job draws its five outer ones, with the same seed. So its trials read
the same rows as the outer folds' models, and are fitted once too. In all, such a job
makes 16 fits in place of 36.
"""

from collections import defaultdict
from collections.abc import Sequence
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from protolvq.dataset.folds import Split
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.runtime.context import Runtime

# With fewer outer folds the inner ones would train on too little. With more, pairs
# outnumber ordinary inner folds.
_SHARED_FOLDS = range(5, 8)


def _is_partition(splits: Sequence[Split], n_objects: int) -> bool:
    """Tell whether each object is tested once, and trained on in every other fold."""
    tested = np.sort(np.concatenate([test for _, test in splits]))
    if not np.array_equal(tested, np.arange(n_objects)):
        return False
    return all(len(train) + len(test) == n_objects for train, test in splits)


class NestedFolds:
    """A cohort and its outer folds, with the fits that they share.

    Pass it to `train`, both for the cohort itself and for each `training(fold)`. Only
    those very objects share fits. A cohort that `prepared` has replaced has learned its
    measure from one outer fold's labels, so nothing trained on it may serve another.
    """

    def __init__(self, cohort: Cohort, splits: Sequence[Split]) -> None:
        self.cohort = cohort
        self._splits = splits
        has_right_count = len(splits) in _SHARED_FOLDS
        self._can_share = has_right_count and _is_partition(splits, len(cohort))
        self._lock = Lock()
        self._fold_of: WeakKeyDictionary[Cohort, int] = WeakKeyDictionary()
        self._fit_locks: defaultdict[object, Lock] = defaultdict(Lock)
        self._fits: dict[object, list[FittedModel]] = {}

    def training(self, fold: int) -> Cohort:
        """Give the training objects of an outer fold."""
        train, _ = self._splits[fold]
        training = self.cohort.subset(train)
        with self._lock:
            self._fold_of[training] = fold
        return training

    def shares_with(self, cohort: Cohort) -> bool:
        """Tell whether fits on parts of this cohort may be shared."""
        with self._lock:
            is_known = cohort is self.cohort or cohort in self._fold_of
        return self._can_share and is_known

    def inner_splits(self, training: Cohort) -> list[Split]:
        """Give the other outer folds, as positions in a cohort from `training`."""
        with self._lock:
            fold = self._fold_of[training]
        train, _ = self._splits[fold]
        # Starting after its own fold, each outer fold begins with pairs that its
        # neighbours reach last, so that threads seldom wait for one another.
        others = [*self._splits[fold + 1 :], *self._splits[:fold]]
        splits: list[Split] = []
        for _, test in others:
            is_held_out = np.isin(train, test)
            splits.append((np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)))
        return splits

    def fit(
        self, family: ModelFamily, part: MeasuredCohort, runtime: Runtime
    ) -> list[FittedModel]:
        """Give a family's trials on a part of the cohort, training them only once."""
        settings = family.trial_settings
        key = (family.fit, repr(settings), part.rows.tobytes())
        with self._lock:
            fit_lock = self._fit_locks[key]
        with fit_lock:
            if key not in self._fits:
                # With a pool, this thread could take up other work that waits for this
                # very lock.
                self._fits[key] = family.fit(part, settings, runtime.single_threaded())
            return self._fits[key]
