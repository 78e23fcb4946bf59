"""SNPC, FSNPC and FSNPC-R (Villmann, Schleif and Hammer)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy.spatial.distance import cdist

from protolvq.dataset.arrays import Floats, sample
from protolvq.dataset.runtime import Runtime
from protolvq.kinds.vectors.space import VectorCohort
from protolvq.measures.cohort import Cohort
from protolvq.prototypes.budget import PerClass, prototype_counts
from protolvq.prototypes.candidates import Candidates, Draft
from protolvq.prototypes.fuzzy.codebook import Frame, freeze
from protolvq.prototypes.fuzzy.kernels import Codebook, Rates, descend
from protolvq.prototypes.table import FSNPCParams, FSNPCRParams, SNPCParams

_SIZES = (1, 4)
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
_REHEARSED_EPOCHS = 150
# Between calls, prototypes are brought back into the range of the data.
_MOST_STEPS_PER_CALL = 1000


@dataclass(frozen=True)
class Setting:
    algorithm: str
    prototypes_per_class: PerClass
    epochs: int
    learning_rate: float
    window: float
    label_rate: float = 0.0
    relevance: str | None = None
    relevance_rate: float = 0.0


def candidates(params: SNPCParams, cohort: Cohort, most_a_class: int | None = None) -> Candidates:
    base = Setting("snpc", 1, 1, params.learning_rate, params.window)
    if isinstance(params, FSNPCParams):
        base = replace(base, algorithm="fsnpc", label_rate=params.label_rate)
    if isinstance(params, FSNPCRParams):
        features = cohort.values.shape[1]
        # Rounded, so that outer folds which differ by an object get the same settings, and can share their fits.
        size = float(2 ** (np.round(8 * np.log2(len(cohort))) / 8))
        rate = _RELEVANCE_RATE * min(1, size / features / _OBJECTS_PER_RELEVANCE) ** 2
        rate *= min(1, features / _MANY_FEATURES)
        rate = rate if params.relevance_rate == "auto" else params.relevance_rate
        base = replace(base, algorithm="fsnpc-r", relevance=params.relevance, relevance_rate=rate)
    largest = max(1, min(int(cohort.class_sizes.min()) // 5, most_a_class or _SIZES[-1]))
    sizes: Sequence[PerClass] = sorted({min(size, largest) for size in _SIZES})
    if params.prototypes_per_class != "auto":
        sizes = [params.prototypes_per_class]
    shortening = min(1, _OBJECTS_PER_EPOCH / len(cohort))
    stops = dict.fromkeys(max(1, round(stop * shortening)) for stop in _STOPPING_POINTS)
    settings = [
        replace(base, prototypes_per_class=size, epochs=epochs)
        for size in sizes
        for epochs in (stops if params.epochs == "auto" else [params.epochs])
    ]
    if params.epochs == "auto":
        return Candidates(fit, settings)
    return Candidates(fit, settings, [replace(each, epochs=min(each.epochs, _REHEARSED_EPOCHS)) for each in settings])


def fit(cohort: Cohort, settings: Sequence[Setting], runtime: Runtime) -> list[Draft]:
    """Settings that differ only in their epochs are snapshots of one descent."""
    assert isinstance(cohort, VectorCohort)
    drafts = []
    for _, run in groupby(settings, key=lambda setting: replace(setting, epochs=0)):
        snapshots = list(run)
        descent = Descent(cohort, snapshots[0], runtime)
        at_epoch = dict(descent.snapshots(sorted(setting.epochs for setting in snapshots)))
        drafts += [at_epoch[setting.epochs] for setting in snapshots]
    return drafts


def _class_means(points: Floats, count: int, runtime: Runtime) -> Floats:
    """k-means. scikit-learn's own iterations add across threads in varying order, so one seed could differ."""
    if count == 1:
        return np.asarray(points.mean(axis=0, keepdims=True, dtype=np.float64))
    # Imported here because it takes a second, which a process that only checks requests need not spend.
    from sklearn.cluster import kmeans_plusplus

    points = points[sample(len(points), max(2000, count), runtime.rng())].astype(np.float64)
    centres: Floats = kmeans_plusplus(points, count, random_state=runtime.seed)[0]
    for _ in range(10):
        cells = cdist(points, centres, "sqeuclidean").argmin(axis=1)
        for cell in np.unique(cells):
            centres[cell] = points[cells == cell].mean(axis=0)
    return centres


class Descent:
    def __init__(self, cohort: VectorCohort, setting: Setting, runtime: Runtime) -> None:
        self.cohort, self.setting, self.runtime = cohort, setting, runtime
        self.frame = Frame(cohort)
        self.data = self.frame.data
        n_classes, n_features = len(cohort.classes), self.data.shape[1]
        counts = np.minimum(prototype_counts(setting.prototypes_per_class, cohort.classes), cohort.class_sizes)
        vectors = np.concatenate(
            [_class_means(self.data[rows], n, runtime) for rows, n in zip(cohort.members, counts, strict=True)]
        )
        labels = np.eye(n_classes)[np.repeat(np.arange(n_classes), counts)]
        if setting.label_rate:
            labels = 0.1 * labels + 0.9 / n_classes
        relevance_rows = len(vectors) if setting.relevance == "local" else 1
        relevances = np.full((relevance_rows, n_features), 1 / n_features, np.float32)
        self.book = Codebook(np.ascontiguousarray(vectors, np.float32), labels, relevances)

        examples = self.data[sample(len(self.data), 2000, runtime.rng())]
        nearest, second = np.sort(cdist(examples, vectors, "sqeuclidean") / n_features, axis=1)[:, :2].T
        gaps = (second - nearest)[second - nearest > 1e-9]
        self.width = float(np.median(gaps)) if len(gaps) else 1.0
        # Where d dwarfs the width, as with many features, a full step would flip its own object at once.
        reach = self.width * min(1.0, self.width / max(float(nearest.mean()), 1e-12)) ** 0.5
        self.rates = Rates(
            vectors=setting.learning_rate * reach * n_features / 2,
            labels=setting.label_rate,
            relevances=setting.relevance_rate * self.width / n_features,
            halving_steps=float(_HALVING_EPOCHS * min(len(cohort), _OBJECTS_PER_EPOCH)),
            window=setting.window,
        )

    def snapshots(self, stops: list[int]) -> Iterator[tuple[int, Draft]]:
        rng, size, epoch = self.runtime.rng(), len(self.data), 0
        # The local cost is linear in the label, so drawing each vote by its mass descends on the votes' mean cost.
        rows, labels = np.nonzero(self.cohort.masses)
        data, masses = self.data[rows], self.cohort.masses[rows, labels]
        for stop in stops:
            while epoch < stop:
                epochs = min(stop - epoch, max(1, _MOST_STEPS_PER_CALL // size))
                order = np.concatenate([rng.permutation(size) for _ in range(epochs)])
                if self.cohort.masses_of_all is not None:
                    order = rng.choice(len(rows), len(order), p=masses / masses.sum())
                descend(data, np.ascontiguousarray(labels), order, epoch * size, self.book, self.width, self.rates)
                self.book.vectors.clip(*self.frame.bounds, out=self.book.vectors)
                epoch += epochs
                self.runtime.progress(epoch / stops[-1], "moving prototypes")
            used = {name: value for name, value in vars(self.setting).items() if value or name == "window"}
            algorithm = used.pop("algorithm")
            yield stop, freeze(self.frame, self.book, self.width, algorithm, used | {"epochs": stop}, _WIDENINGS)
