"""SNPC, FSNPC and FSNPC-R (Villmann, Schleif and Hammer)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from protolvq.dataset.arrays import sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.prototypes.descents import Descent, Frame, Setting, class_centres
from protolvq.prototypes.fuzzy.codebook import freeze
from protolvq.prototypes.fuzzy.kernels import Codebook, Rates, descend
from protolvq.prototypes.table import FSNPCParams, FSNPCRParams, SNPCParams
from protolvq.runtime.context import Runtime

_RELEVANCE_RATE = 0.12
# With fewer objects a feature than this, relevances learn far more slowly, or they would fit noise.
_OBJECTS_PER_RELEVANCE = 4
# With fewer features there is less noise to suppress, and more to lose by dropping one.
_MANY_FEATURES = 50
_STOPPING_POINTS = (100, 30, 300, 10)
# A larger cohort needs no more steps than this many objects do, so its automatic epochs are fewer.
_OBJECTS_PER_EPOCH = 3000
_HALVING_EPOCHS = 30
# At the training width, all objects deep in one cell get the same evidence. With a rare class that is most of them,
# and a sensitive threshold would fall right among them.
_WIDENINGS = (1, 4, 16)
# Rates have fallen so far by then that inner folds need not repeat a longer run that the caller asked for.
_MOST_INNER_EPOCHS = 150
# Between calls, prototypes are brought back into the range of the data.
_MOST_STEPS_PER_CALL = 1000


def candidates(
    params: SNPCParams, cohort: MeasuredCohort, most_a_class: int | None = None
) -> Candidates:
    base = Setting("snpc", params.learning_rate, window=params.window)
    if isinstance(params, FSNPCParams):
        base = replace(base, algorithm="fsnpc", label_rate=params.label_rate)
    if isinstance(params, FSNPCRParams):
        features = cohort.values.shape[1]
        # Rounded, so that outer folds which differ by an object get the same settings, and can share their fits.
        size = float(2 ** (np.round(8 * np.log2(len(cohort))) / 8))
        rate = _RELEVANCE_RATE * min(1, size / features / _OBJECTS_PER_RELEVANCE) ** 2
        rate *= min(1, features / _MANY_FEATURES)
        rate = rate if params.relevance_rate == "auto" else params.relevance_rate
        base = replace(
            base, algorithm="fsnpc-r", relevance=params.relevance, relevance_rate=rate
        )
    shortening = min(1, _OBJECTS_PER_EPOCH / len(cohort))
    stops = dict.fromkeys(max(1, round(stop * shortening)) for stop in _STOPPING_POINTS)
    settings = base.varied(
        params.prototypes_per_class,
        stops if params.epochs == "auto" else [params.epochs],
        cohort,
        most_a_class,
    )
    proxies = (
        None
        if params.epochs == "auto"
        else [
            replace(each, epochs=min(each.epochs, _MOST_INNER_EPOCHS))
            for each in settings
        ]
    )
    return Candidates(StochasticDescent.fit, settings, proxies)


class StochasticDescent(Descent):
    """One object at a time, from each class's k-means centres."""

    def __init__(self, frame: Frame, setting: Setting, runtime: Runtime) -> None:
        super().__init__(frame, setting, runtime)
        cohort, n_classes, n_features = (
            frame.cohort,
            len(frame.cohort.classes),
            frame.data.shape[1],
        )
        vectors, counts = class_centres(
            frame.data, cohort, setting.prototypes_per_class, self.rng
        )
        labels = np.eye(n_classes)[np.repeat(np.arange(n_classes), counts)]
        if setting.label_rate:
            labels = 0.1 * labels + 0.9 / n_classes
        relevance_rows = len(vectors) if setting.relevance == "local" else 1
        relevances = np.full((relevance_rows, n_features), 1 / n_features, np.float32)
        self.book = Codebook(
            np.ascontiguousarray(vectors, np.float32), labels, relevances
        )

        examples = frame.data[sample(len(cohort), 2000, self.rng)]
        nearest, second = np.sort(
            cdist(examples, vectors, "sqeuclidean") / n_features, axis=1
        )[:, :2].T
        gaps = (second - nearest)[second - nearest > 1e-9]
        self.width = float(np.median(gaps)) if len(gaps) else 1.0
        # Where d dwarfs the width, as with many features, a full step would flip its own object at once.
        reach = (
            self.width * min(1.0, self.width / max(float(nearest.mean()), 1e-12)) ** 0.5
        )
        self.rates = Rates(
            vectors=setting.learning_rate * reach * n_features / 2,
            labels=setting.label_rate or 0.0,
            relevances=(setting.relevance_rate or 0.0) * self.width / n_features,
            halving_steps=float(_HALVING_EPOCHS * min(len(cohort), _OBJECTS_PER_EPOCH)),
            window=setting.window or 0.0,
        )
        # The local cost is linear in the label, so drawing each vote by its mass descends on the votes' mean cost.
        rows, votes = np.nonzero(cohort.masses)
        self.data, self.labels, self.masses = (
            frame.data[rows],
            votes.copy(),
            cohort.masses[rows, votes],
        )

    def advance(self, most: int) -> int:
        epochs = min(
            most, max(1, _MOST_STEPS_PER_CALL // (size := len(self.frame.data)))
        )
        order = np.concatenate([self.rng.permutation(size) for _ in range(epochs)])
        if self.frame.cohort.masses_of_all is not None:
            order = self.rng.choice(
                len(self.data), len(order), p=self.masses / self.masses.sum()
            )
        descend(
            self.data,
            self.labels,
            order,
            self.epoch * size,
            self.book,
            self.width,
            self.rates,
        )
        self.book.vectors.clip(*self.frame.bounds, out=self.book.vectors)
        return epochs

    def freeze(self, algorithm: str, params: dict[str, Any]) -> FittedModel:
        return freeze(self.frame, self.book, self.width, algorithm, params, _WIDENINGS)
