"""What the algorithms with free prototypes share.

That is the coordinates that they train in, their start at k-means centres, the settings
that they try, and the loop that takes snapshots of a descent.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any, Literal

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.kinds.vectors.space import VectorCohort
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.budget import PerClass, prototype_counts
from protolvq.prototypes.candidates import FittedModel
from protolvq.runtime.context import Runtime

# The numbers of prototypes per class that "auto" tries, as far as the smallest class
# has so many objects for each.
_AUTOMATIC_SIZES = (1, 4)
_OBJECTS_PER_PROTOTYPE = 5
# The most objects of one class, and the most rounds, that k-means takes.
_MOST_CLUSTERED = 2000
_MOST_ROUNDS = 10
# Keeps constant data from being divided by 0.
_SMALLEST_UNIT = 1e-100


class CoordinateFrame:
    """A cohort's vectors, centred and of unit size, so that no rate depends on units.

    Attributes
    ----------
    data : ndarray of shape (n_objects, n_features)
        `(cohort.scaled - origin) / unit`, in float32.
    origin : ndarray of shape (n_features,)
    unit : float
        The root of the features' mean variance.
    bounds : tuple of ndarray
        Each feature's lowest and highest value in `data`.
    """

    def __init__(self, cohort: VectorCohort) -> None:
        self.cohort = cohort
        self.origin = cohort.scaled.mean(axis=0)
        mean_variance = cohort.scaled.var(axis=0).mean()
        self.unit = max(float(np.sqrt(mean_variance)), _SMALLEST_UNIT)
        self.data = np.ascontiguousarray(
            (cohort.scaled - self.origin) / self.unit, np.float32
        )
        self.bounds = (self.data.min(axis=0), self.data.max(axis=0))

    def to_caller(self, vectors: Floats) -> Floats:
        """Give prototypes in the caller's units.

        Not even rounding may take one beyond the training values.
        """
        scaling = self.cohort.scaling
        training = scaling.filled(self.cohort.values[self.cohort.rows])
        scaled = vectors.astype(np.float64) * self.unit + self.origin
        unscaled = scaled * scaling.scale + scaling.center
        return np.asarray(unscaled.clip(training.min(axis=0), training.max(axis=0)))


def kmeans_weights(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Split points into `count` clusters by k-means, and give clusters x points.

    Each row adds up to 1, so that `weights @ points` are the centres. scikit-learn's
    k-means adds across threads in varying order, so one seed could give two models.
    """
    if count == 1:
        return np.full((1, len(points)), 1 / len(points), points.dtype)

    weights = _kmeans_seeds(points, count, rng)
    is_member = np.zeros(weights.shape, bool)
    for _ in range(_MOST_ROUNDS):
        # |x - c|^2 = |c|^2 - 2 c . x, plus a term that is the same for all centres.
        centres = weights @ points
        squared_norms = np.einsum("kf,kf->k", centres, centres)
        nearest = (squared_norms[:, None] - 2 * centres @ points.T).argmin(axis=0)

        was_member = is_member
        is_member = nearest == np.arange(count)[:, None]
        if (is_member == was_member).all():
            break
        # An empty cluster keeps its centre.
        sizes = is_member.sum(axis=1, keepdims=True)
        np.divide(is_member, sizes, out=weights, where=sizes > 0)
    return weights


def _kmeans_seeds(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Give clusters x points, with a 1 at each cluster's first centre.

    This is k-means++ (Arthur and Vassilvitskii, 2007).
    """
    weights = np.zeros((count, len(points)), points.dtype)
    to_nearest_seed = np.full(len(points), np.inf)
    for row in weights:
        # The winner of this race is drawn in proportion to its squared distance from
        # the centres so far. The rates are kept finite, and above 0.
        rates = np.minimum(to_nearest_seed + 1e-30, 1e300)
        seed = (rates / rng.exponential(size=len(points))).argmax()
        row[seed] = 1
        to_seed = ((points - points[seed]) ** 2).sum(axis=1)
        to_nearest_seed = np.minimum(to_nearest_seed, to_seed)
    return weights


def class_centres(
    data: Floats, cohort: MeasuredCohort, wanted: PerClass, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Give each class's k-means centres in class order, and how many each class has."""
    counts = np.minimum(prototype_counts(wanted, cohort.classes), cohort.class_sizes)
    centres = []
    for members, count in zip(cohort.members, counts, strict=True):
        drawn = sample(len(members), max(_MOST_CLUSTERED, count), rng)
        points = data[members[drawn]]
        centres.append(kmeans_weights(points, count, rng) @ points)
    return np.concatenate(centres), counts


@dataclass(frozen=True)
class Setting:
    """One descent. A field that does not apply to its algorithm is None."""

    algorithm: str
    learning_rate: float
    prototypes_per_class: PerClass = 1
    epochs: int = 1
    window: float | None = None
    label_rate: float | None = None
    relevance: str | None = None
    relevance_rate: float | None = None
    rank: int | None = None

    def grid(
        self,
        cohort: MeasuredCohort,
        per_class: PerClass | Literal["auto"],
        stopping_points: Iterable[int],
        most_per_class: int | None = None,
    ) -> list["Setting"]:
        """Give this setting for each size worth trying, and each number of epochs."""
        sizes: Sequence[PerClass]
        if isinstance(per_class, str):
            sizes = _automatic_sizes(cohort, most_per_class)
        else:
            sizes = [per_class]
        return [
            replace(self, prototypes_per_class=size, epochs=epochs)
            for size, epochs in product(sizes, stopping_points)
        ]

    def params(self) -> dict[str, Any]:
        """Give the values that apply, as a model lists them beside its algorithm."""
        return {
            name: value
            for name, value in vars(self).items()
            if name != "algorithm" and value is not None
        }


def _automatic_sizes(cohort: MeasuredCohort, most_per_class: int | None) -> list[int]:
    """List the numbers of prototypes per class that "auto" tries on this cohort."""
    supported = int(cohort.class_sizes.min()) // _OBJECTS_PER_PROTOTYPE
    allowed = most_per_class or _AUTOMATIC_SIZES[-1]
    largest = max(1, min(supported, allowed))
    return sorted({min(size, largest) for size in _AUTOMATIC_SIZES})


class Descent(ABC):
    """A descent that can be stopped, made a model, and taken up again.

    Attributes
    ----------
    epoch : int
        How many epochs have run.
    """

    def __init__(
        self, frame: CoordinateFrame, setting: Setting, runtime: Runtime
    ) -> None:
        self.frame = frame
        self.setting = setting
        self.runtime = runtime
        self.rng = runtime.rng()
        self.epoch = 0

    @abstractmethod
    def advance(self, most_epochs: int) -> int:
        """Run at most so many epochs, and tell how many."""

    @abstractmethod
    def snapshot(self, algorithm: str, params: dict[str, Any]) -> FittedModel:
        """Make a model of the present state, calibrated on the training objects."""

    def run_until(self, epoch: int) -> None:
        """Go on until so many epochs have run in all, and report the progress."""
        while self.epoch < epoch:
            self.epoch += self.advance(epoch - self.epoch)
            self.runtime.progress(self.epoch / self.setting.epochs, "moving prototypes")

    @classmethod
    def fit(
        cls, cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
    ) -> list[FittedModel]:
        """Train a model for each setting.

        Neighbours that differ only in their epochs are snapshots of one descent.
        """
        assert isinstance(cohort, VectorCohort)
        frame = CoordinateFrame(cohort)
        positions = range(len(settings))
        runs = groupby(positions, key=lambda at: replace(settings[at], epochs=0))
        models = {}
        for _, run in runs:
            shortest_first = sorted(run, key=lambda at: settings[at].epochs)
            longest = settings[shortest_first[-1]]
            descent = cls(frame, longest, runtime)
            for position in shortest_first:
                setting = settings[position]
                descent.run_until(setting.epochs)
                models[position] = descent.snapshot(setting.algorithm, setting.params())
        return [models[position] for position in positions]
