"""What the algorithms with free prototypes share: their frame, their start, and the settings that they try."""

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

_SIZES = (1, 4)
_MOST_CLUSTERED = 2000
_MOST_ROUNDS = 10


class Frame:
    """Centred float32 data of unit size, so that no rate depends on the caller's units."""

    def __init__(self, cohort: VectorCohort) -> None:
        self.cohort = cohort
        self.origin = cohort.scaled.mean(axis=0)
        self.unit = max(float(np.sqrt(cohort.scaled.var(axis=0).mean())), 1e-100)
        self.data = np.ascontiguousarray(
            (cohort.scaled - self.origin) / self.unit, np.float32
        )
        self.bounds = self.data.min(axis=0), self.data.max(axis=0)

    def to_caller(self, vectors: Floats) -> Floats:
        """Give prototypes in the caller's units. Not even rounding may take one beyond the training values."""
        scaling, values = (
            self.cohort.scaling,
            self.cohort.scaling.filled(self.cohort.values[self.cohort.rows]),
        )
        found = (
            vectors.astype(np.float64) * self.unit + self.origin
        ) * scaling.scale + scaling.center
        return np.asarray(found.clip(values.min(axis=0), values.max(axis=0)))


def cells(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Split points into `count` clusters by k-means++. Gives clusters x points; rows add up to 1.

    scikit-learn's own adds across threads in varying order, so one seed could give two models.
    """
    if count == 1:
        return np.full((1, len(points)), 1 / len(points), points.dtype)
    weights, gaps = (
        np.zeros((count, len(points)), points.dtype),
        np.full(len(points), np.inf),
    )
    for row in weights:
        # The winner of this race is drawn in proportion to its squared distance from the centres so far.
        row[
            seed := (
                np.minimum(gaps + 1e-30, 1e300) / rng.exponential(size=len(points))
            ).argmax()
        ] = 1
        gaps = np.minimum(gaps, ((points - points[seed]) ** 2).sum(axis=1))
    members = np.zeros(weights.shape, bool)
    for _ in range(_MOST_ROUNDS):
        centres = weights @ points
        nearest = (
            np.einsum("kf,kf->k", centres, centres)[:, None] - 2 * centres @ points.T
        ).argmin(axis=0)
        if (members == (members := nearest == np.arange(count)[:, None])).all():
            break
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members, sizes, out=weights, where=sizes > 0)
    return weights


def class_centres(
    data: Floats, cohort: MeasuredCohort, wanted: PerClass, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Give each class's k-means centres in class order, and how many each class has."""
    counts, centres = (
        np.minimum(prototype_counts(wanted, cohort.classes), cohort.class_sizes),
        [],
    )
    for members, count in zip(cohort.members, counts, strict=True):
        points = data[members[sample(len(members), max(_MOST_CLUSTERED, count), rng)]]
        centres.append(cells(points, count, rng) @ points)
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

    def varied(
        self,
        wanted: PerClass | Literal["auto"],
        stops: Iterable[int],
        cohort: MeasuredCohort,
        most: int | None = None,
    ) -> list["Setting"]:
        """Give this setting for each number of prototypes that is worth trying, and each number of epochs."""
        largest = max(1, min(int(cohort.class_sizes.min()) // 5, most or _SIZES[-1]))
        sizes = (
            sorted({min(size, largest) for size in _SIZES})
            if isinstance(wanted, str)
            else [wanted]
        )
        return [
            replace(self, prototypes_per_class=size, epochs=stop)
            for size, stop in product(sizes, stops)
        ]


class Descent(ABC):
    """A descent that can be stopped, made a model, and taken up again."""

    def __init__(self, frame: Frame, setting: Setting, runtime: Runtime) -> None:
        self.frame, self.setting, self.runtime = frame, setting, runtime
        self.rng, self.epoch = runtime.rng(), 0

    @abstractmethod
    def advance(self, most: int) -> int:
        """Run at most so many epochs, and tell how many."""

    @abstractmethod
    def freeze(self, algorithm: str, params: dict[str, Any]) -> FittedModel:
        """Make a model of the present state, calibrated on the training objects."""

    @classmethod
    def fit(
        cls, cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
    ) -> list[FittedModel]:
        """Train each setting. Those that differ only in their epochs are snapshots of one descent."""
        assert isinstance(cohort, VectorCohort)
        frame, drafts = Frame(cohort), {}
        for _, run in groupby(
            enumerate(settings), key=lambda pair: replace(pair[1], epochs=0)
        ):
            snapshots = sorted(run, key=lambda pair: pair[1].epochs)
            descent = cls(frame, snapshots[-1][1], runtime)
            for position, setting in snapshots:
                while descent.epoch < setting.epochs:
                    descent.epoch += descent.advance(setting.epochs - descent.epoch)
                    runtime.progress(
                        descent.epoch / descent.setting.epochs, "moving prototypes"
                    )
                used = {
                    name: value
                    for name, value in vars(setting).items()
                    if value is not None
                }
                drafts[position] = descent.freeze(used.pop("algorithm"), used)
        return [drafts[position] for position in range(len(settings))]
