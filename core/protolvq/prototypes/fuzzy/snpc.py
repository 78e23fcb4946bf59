"""SNPC, FSNPC and FSNPC-R (Villmann, Schleif and Hammer).

SNPC moves the prototypes. FSNPC also learns their fuzzy labels, and FSNPC-R their
relevances too.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.descents import (
    CoordinateFrame,
    Descent,
    Setting,
    class_centres,
)
from protolvq.prototypes.fuzzy.codebook import codebook_to_model
from protolvq.prototypes.fuzzy.kernels import Codebook, Rates, descend
from protolvq.prototypes.table import FSNPCParams, FSNPCRParams, SNPCParams
from protolvq.runtime.context import Runtime

_RELEVANCE_RATE = 0.12
# With fewer objects a feature than this, relevances learn far more slowly, or they
# would fit noise.
_OBJECTS_PER_RELEVANCE = 4
# With fewer features there is less noise to suppress, and more to lose by dropping one.
_MANY_FEATURES = 50
# The relevances' rate reads the cohort's size rounded to so many steps per doubling.
_SIZES_PER_DOUBLING = 8
# The epochs that "auto" tries, the preferred number first.
_STOPPING_POINTS = (100, 30, 300, 10)
# A larger cohort needs no more steps than this many objects do, so its automatic epochs
# are fewer.
_OBJECTS_PER_EPOCH = 3000
_HALVING_EPOCHS = 30
# At the training width, all objects deep in one cell get the same evidence. With a rare
# class that is most of them, and a sensitive threshold would fall right among them.
_WIDENINGS = (1, 4, 16)
# Rates have fallen so far by then that inner folds need not repeat a longer run that
# the caller asked for.
_MOST_INNER_EPOCHS = 150
# Between calls, prototypes are brought back into the range of the data.
_MOST_STEPS_PER_CALL = 1000
# A label that is learned starts as this mix of its own class and of all classes alike.
_FIRST_CRISP_SHARE = 0.1
_FIRST_UNIFORM_SHARE = 0.9
# The most objects that set the width. A smaller gap is a tie, and does not count.
_MOST_AT_THE_START = 2000
_SMALLEST_GAP = 1e-9


def candidates(
    params: SNPCParams, cohort: MeasuredCohort, most_per_class: int | None = None
) -> ModelFamily:
    """List the sizes and stopping points that the parameters leave open.

    `most_per_class` limits the number of prototypes per class, where that is "auto".
    """
    base = _base_setting(params, cohort)
    per_class = params.prototypes_per_class
    if params.epochs == "auto":
        settings = base.grid(
            cohort, per_class, _stopping_points(cohort), most_per_class
        )
        return ModelFamily(StochasticDescent.fit, settings)

    settings = base.grid(cohort, per_class, [params.epochs], most_per_class)
    inner_epochs = min(params.epochs, _MOST_INNER_EPOCHS)
    proxies = [replace(setting, epochs=inner_epochs) for setting in settings]
    return ModelFamily(StochasticDescent.fit, settings, proxies)


def _base_setting(params: SNPCParams, cohort: MeasuredCohort) -> Setting:
    """Give what all settings share: the algorithm, and the rates of what it learns."""
    setting = Setting("snpc", params.learning_rate, window=params.window)
    if isinstance(params, FSNPCParams):
        setting = replace(setting, algorithm="fsnpc", label_rate=params.label_rate)
    if isinstance(params, FSNPCRParams):
        rate = params.relevance_rate
        if rate == "auto":
            rate = _automatic_relevance_rate(cohort)
        setting = replace(
            setting,
            algorithm="fsnpc-r",
            relevance=params.relevance,
            relevance_rate=rate,
        )
    return setting


def _automatic_relevance_rate(cohort: MeasuredCohort) -> float:
    """Give the usual rate, lowered for few objects per feature and for few features."""
    n_features: int = cohort.values.shape[1]
    # Rounded, so that outer folds which differ by an object get the same settings, and
    # can share their fits.
    steps = np.round(_SIZES_PER_DOUBLING * np.log2(len(cohort)))
    n_objects = float(2 ** (steps / _SIZES_PER_DOUBLING))
    for_objects = min(1, n_objects / n_features / _OBJECTS_PER_RELEVANCE) ** 2
    for_features = min(1, n_features / _MANY_FEATURES)
    return _RELEVANCE_RATE * for_objects * for_features


def _stopping_points(cohort: MeasuredCohort) -> list[int]:
    """List the distinct numbers of epochs that "auto" tries on this cohort."""
    shortening = min(1, _OBJECTS_PER_EPOCH / len(cohort))
    shortened = [max(1, round(epochs * shortening)) for epochs in _STOPPING_POINTS]
    return list(dict.fromkeys(shortened))


class StochasticDescent(Descent):
    """Descent on one object at a time, from each class's k-means centres.

    Attributes
    ----------
    codebook : Codebook
        The prototypes, labels and relevances, as far as they have got.
    width : float
        The 2 tau^2 of the paper's eq. 2.
    data, labels, masses : ndarray
        One row for each class that an object has votes for: the object, the class, and
        what the object counts for it. With plain labels, that is one row per object.
    """

    def __init__(
        self, frame: CoordinateFrame, setting: Setting, runtime: Runtime
    ) -> None:
        super().__init__(frame, setting, runtime)
        cohort = frame.cohort
        vectors, counts = class_centres(
            frame.data, cohort, setting.prototypes_per_class, self.rng
        )
        # Few objects teach relevances little, so a good start matters.
        promise = cohort.promise if setting.relevance else None
        self.codebook = _first_codebook(vectors, counts, setting, promise)

        examples = frame.data[sample(len(cohort), _MOST_AT_THE_START, self.rng)]
        nearest, second = _two_nearest_prototypes(examples, vectors, promise)
        self.width = _median_gap(second - nearest)
        self.rates = self._rates(mean_distance=float(nearest.mean()))

        # The local cost is linear in the label, so drawing each vote by its mass
        # descends on the votes' mean cost.
        rows, classes = np.nonzero(cohort.masses)
        self.data = frame.data[rows]
        self.labels = classes.copy()
        self.masses = cohort.masses[rows, classes]

    def _rates(self, mean_distance: float) -> Rates:
        """Scale the setting's rates to the width, and to the number of features."""
        setting = self.setting
        n_objects, n_features = self.frame.data.shape
        # Where d dwarfs the width, as with many features, a full step would flip its
        # own object at once.
        damping = min(1.0, self.width / max(mean_distance, 1e-12)) ** 0.5
        step_scale = self.width * damping
        relevance_rate = setting.relevance_rate or 0.0
        halving_steps = _HALVING_EPOCHS * min(n_objects, _OBJECTS_PER_EPOCH)
        return Rates(
            vectors=setting.learning_rate * step_scale * n_features / 2,
            labels=setting.label_rate or 0.0,
            relevances=relevance_rate * self.width / n_features,
            halving_steps=float(halving_steps),
            window=setting.window or 0.0,
        )

    def advance(self, most_epochs: int) -> int:
        """Run at most so many epochs, and tell how many."""
        n_objects = len(self.frame.data)
        epochs = min(most_epochs, max(1, _MOST_STEPS_PER_CALL // n_objects))
        order = np.concatenate([self.rng.permutation(n_objects) for _ in range(epochs)])
        if not self.frame.cohort.has_plain_labels:
            chances = self.masses / self.masses.sum()
            order = self.rng.choice(len(self.data), len(order), p=chances)
        descend(
            data=self.data,
            labels=self.labels,
            order=order,
            first_step=self.epoch * n_objects,
            codebook=self.codebook,
            width=self.width,
            rates=self.rates,
        )
        low, high = self.frame.bounds
        self.codebook.vectors.clip(low, high, out=self.codebook.vectors)
        return epochs

    def snapshot(self, algorithm: str, params: dict[str, Any]) -> FittedModel:
        """Make a model of the present state, calibrated on the training objects."""
        return codebook_to_model(
            self.frame, self.codebook, self.width, algorithm, params, _WIDENINGS
        )


def _first_codebook(
    vectors: Floats, counts: Ints, setting: Setting, promise: Floats | None
) -> Codebook:
    """Give `counts[k]` prototypes of each class k their labels and relevances.

    Those are equal, or follow the features' `promise`.
    """
    n_classes = len(counts)
    classes = np.repeat(np.arange(n_classes), counts)
    labels = np.eye(n_classes)[classes]
    if setting.label_rate:
        labels = _FIRST_CRISP_SHARE * labels + _FIRST_UNIFORM_SHARE / n_classes

    n_prototypes, n_features = vectors.shape
    n_rows = n_prototypes if setting.relevance == "local" else 1
    relevances = np.full((n_rows, n_features), 1 / n_features, np.float32)
    if promise is not None:
        relevances *= promise
    return Codebook(np.ascontiguousarray(vectors, np.float32), labels, relevances)


def _two_nearest_prototypes(
    data: Floats, vectors: Floats, promise: Floats | None
) -> Floats:
    """Give 2 x objects: the two smallest distances, under the first relevances."""
    distances = cdist(data, vectors, "sqeuclidean", w=promise) / data.shape[1]
    return np.sort(distances, axis=1)[:, :2].T


def _median_gap(gaps: Floats) -> float:
    """Give the median of the gaps that are no ties, or 1 if all are."""
    gaps = gaps[gaps > _SMALLEST_GAP]
    return float(np.median(gaps)) if len(gaps) else 1.0
