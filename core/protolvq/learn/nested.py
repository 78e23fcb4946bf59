"""Lets a model and its validation folds share the fits of their inner folds, without a leak.

Outer fold i takes the other outer folds as its inner ones. A model trained without folds i and j then serves twice:
it scores j for outer fold i, and i for outer fold j. Neither use reads the fold that is being validated. The final
model's inner folds are the outer ones, so its trials are the outer folds' models. That makes 16 fits in place of 36.
"""

from collections import defaultdict
from collections.abc import Sequence
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from protolvq.dataset.folds import Split
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.runtime.context import Runtime

# With fewer outer folds the inner ones would train on too little. With more, pairs outnumber ordinary inner folds.
_SHARED_FOLDS = range(5, 8)


class NestedFolds:
    """A cohort and its outer folds, to pass to `train` for the cohort itself and for each `training(fold)`.

    Only those very objects share fits. A cohort that `prepared` has replaced has learned its measure from one outer
    fold's labels, so nothing trained on it may serve another.
    """

    def __init__(self, cohort: Cohort, splits: Sequence[Split]) -> None:
        self.cohort, self._splits = cohort, splits
        self._is_partition = (
            len(splits) in _SHARED_FOLDS
            and np.array_equal(
                np.sort(np.concatenate([test for _, test in splits])),
                np.arange(len(cohort)),
            )
            and all(len(kept) + len(test) == len(cohort) for kept, test in splits)
        )
        self._folds: WeakKeyDictionary[Cohort, int] = WeakKeyDictionary()
        self._lock = Lock()
        self._fitting: defaultdict[object, Lock] = defaultdict(Lock)
        self._drafts: dict[object, list[FittedModel]] = {}

    def training(self, fold: int) -> Cohort:
        """Give the training objects of an outer fold."""
        part = self.cohort.subset(self._splits[fold][0])
        with self._lock:
            self._folds[part] = fold
        return part

    def shares_with(self, cohort: Cohort) -> bool:
        """Whether fits on parts of this cohort may be shared."""
        with self._lock:
            return self._is_partition and (
                cohort is self.cohort or cohort in self._folds
            )

    def inner_splits(self, training: Cohort) -> list[Split]:
        """Give the other outer folds, as positions in a cohort from `training`."""
        with self._lock:
            fold = self._folds[training]
        kept = self._splits[fold][0]
        # Starting after its own fold, each outer fold begins with pairs that its neighbours reach last.
        held = [
            np.isin(kept, test)
            for _, test in (*self._splits[fold + 1 :], *self._splits[:fold])
        ]
        return [(np.flatnonzero(~each), np.flatnonzero(each)) for each in held]

    def fit(
        self, family: Candidates, part: MeasuredCohort, runtime: Runtime
    ) -> list[FittedModel]:
        """Give the family's trials on a part of a cohort that shares, training them only the first time."""
        settings = family.proxies or family.settings
        key = family.fit, repr(settings), part.rows.tobytes()
        with self._lock:
            fitting = self._fitting[key]
        with fitting:
            if key not in self._drafts:
                # With a pool, this thread could take up other work that waits for this very lock.
                self._drafts[key] = family.fit(part, settings, runtime.alone())
            return self._drafts[key]
