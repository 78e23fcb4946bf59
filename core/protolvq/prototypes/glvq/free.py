"""GLVQ, SNG and GMLVQ, whose prototypes are free vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from protolvq.dataset.arrays import Floats, sample
from protolvq.dataset.runtime import Runtime
from protolvq.kinds.vectors.projected import ProjectedSpace
from protolvq.kinds.vectors.space import VectorCohort, VectorSpace
from protolvq.measures.cohort import Cohort
from protolvq.model.assignment import SoftNearest
from protolvq.model.rule import Model
from protolvq.prototypes.budget import PerClass, prototype_counts
from protolvq.prototypes.calibration import fit_calibration, outlier_limit
from protolvq.prototypes.candidates import Candidates, Draft
from protolvq.prototypes.fuzzy.codebook import Frame
from protolvq.prototypes.glvq.kernels import Cost, Schedule, State, descend, weighted_distances
from protolvq.prototypes.glvq.start import WIDTH_PER_SPREAD, Span, cells, first_omega, spread_of_mu, two_nearest
from protolvq.prototypes.table import GLVQParams, GMLVQParams, SNGParams

_SIZES = (1, 4)
_STOPPING_POINTS = (20, 5, 80)
_AUTOMATIC_RANK = 32
# Per spread of mu at the start. A learned metric widens that spread as it goes, so it needs less.
_STEEPNESS, _STEEPNESS_WITH_RELEVANCES, _STEEPNESS_WITH_A_MATRIX = 7.0, 4.0, 1.5
_HALVING_STEPS = 40.0
_FADING_STEPS = 16.0
# Below this the exponentials underflow, and objects far from the border would all tie.
_NARROWEST = 0.002
_STEPS_PER_EPOCH = 8
_LARGEST_BATCH = 128
_MOST_AT_THE_START = 2000
_MOST_OBJECTS_PER_CALL = 100_000


@dataclass(frozen=True)
class Setting:
    """One descent. `relevance` belongs to GLVQ and SNG, and `rank` to GMLVQ."""

    algorithm: str
    prototypes_per_class: PerClass
    epochs: int
    learning_rate: float
    relevance: str | None = None
    relevance_rate: float | None = None
    rank: int | None = None


def candidates(params: GLVQParams | GMLVQParams, cohort: Cohort) -> Candidates:
    """List the sizes and stopping points that the parameters leave open."""
    base = Setting("sng" if isinstance(params, SNGParams) else "glvq", 1, 1, params.learning_rate)
    if isinstance(params, GMLVQParams):
        rank = min(
            max(_AUTOMATIC_RANK, len(cohort.classes)) if params.rank == "auto" else params.rank, cohort.values.shape[1]
        )
        base = replace(base, algorithm="gmlvq", rank=rank, relevance_rate=params.relevance_rate)
    elif params.relevance:
        base = replace(base, relevance=params.relevance, relevance_rate=params.relevance_rate)
    largest = max(1, int(cohort.class_sizes.min()) // 5)
    sizes: Sequence[PerClass] = sorted({min(size, largest) for size in _SIZES})
    settings = [
        replace(base, prototypes_per_class=size, epochs=epochs)
        for size in (sizes if params.prototypes_per_class == "auto" else [params.prototypes_per_class])
        for epochs in (_STOPPING_POINTS if params.epochs == "auto" else [params.epochs])
    ]
    return Candidates(fit, settings)


def fit(cohort: Cohort, settings: Sequence[Setting], runtime: Runtime) -> list[Draft]:
    """Train each setting. Those that differ only in their epochs are snapshots of one descent."""
    assert isinstance(cohort, VectorCohort)
    frame, drafts = Frame(cohort), {}
    for _, run in groupby(enumerate(settings), key=lambda pair: replace(pair[1], epochs=0)):
        snapshots = sorted(run, key=lambda pair: pair[1].epochs)
        descent = Descent(frame, snapshots[-1][1], runtime)
        for position, setting in snapshots:
            descent.run_to(setting.epochs)
            drafts[position] = descent.freeze()
    return [drafts[position] for position in range(len(settings))]


class Descent:
    """Minibatch descent from each class's k-means centres."""

    def __init__(self, frame: Frame, setting: Setting, runtime: Runtime) -> None:
        self.frame, self.setting, self.runtime = frame, setting, runtime
        self.rng, self.epoch = runtime.rng(), 0
        # Relevances weigh the features themselves, so they cannot work in rotated coordinates.
        self.span = Span(frame.data, shorten=frame.data.shape[1] > 2 * len(frame.data) and not setting.relevance)
        cohort, data = frame.cohort, self.span.data
        counts = np.minimum(prototype_counts(setting.prototypes_per_class, cohort.classes), cohort.class_sizes)
        self.owners, starts = np.repeat(np.arange(len(counts)), counts), np.append(0, counts.cumsum())
        centres = []
        for members, count in zip(cohort.members, counts, strict=True):
            points = data[members[sample(len(members), max(_MOST_AT_THE_START, count), self.rng)]]
            centres.append(cells(points, count, self.rng) @ points)
        vectors, examples = np.concatenate(centres), data[sample(len(data), _MOST_AT_THE_START, self.rng)]
        if setting.rank:
            metric = first_omega(examples, vectors, setting.rank, self.rng)
        else:
            rows = len(vectors) if setting.relevance == "local" else 1
            metric = np.full((rows, data.shape[1]), frame.data.shape[1] ** -0.5)
        metric = np.ascontiguousarray(metric, np.float32)
        self.state = State(vectors, metric, np.zeros_like(vectors), np.zeros_like(metric), bool(setting.rank))

        steepness = _STEEPNESS_WITH_RELEVANCES if setting.relevance else _STEEPNESS
        steepness = _STEEPNESS_WITH_A_MATRIX if setting.rank else steepness
        reach = counts.max() / 2 if setting.algorithm == "sng" else 0.0
        steepness /= spread_of_mu(self._distances(examples), starts)
        # Under the unbounded cost, a metric would gain by weighting noise, since that softens its mistakes.
        self.cost = Cost(starts, steepness, float(reach), bounded=setting.relevance_rate is not None)
        self.steps_per_epoch = max(min(_STEPS_PER_EPOCH, len(data) // 8), -(-len(data) // _LARGEST_BATCH))
        # Steps are measured by how far the classes' prototypes lie apart, which many noisy features do not inflate.
        gap = float(np.sqrt(vectors.var(axis=0).sum() * len(counts))) or 1.0
        self.schedule = Schedule(
            setting.learning_rate * gap, setting.relevance_rate or 0.0, _HALVING_STEPS, _FADING_STEPS
        )

    def _distances(self, data: Floats) -> Floats:
        vectors, metric = self.state.vectors, self.state.metric
        if self.state.is_matrix:
            data, vectors, metric = data @ metric.T, vectors @ metric.T, np.ones((1, len(metric)), np.float32)
        distances: Floats = weighted_distances(data, vectors, metric)
        return distances

    def run_to(self, stop: int) -> None:
        """Go on until `stop` epochs are done."""
        data, steps = self.span.data, self.steps_per_epoch
        while self.epoch < stop:
            epochs = min(stop - self.epoch, max(1, _MOST_OBJECTS_PER_CALL // len(data)))
            orders = self.rng.permuted(np.broadcast_to(np.arange(len(data)), (epochs, len(data))), axis=1)
            batches = np.ascontiguousarray(orders[:, : len(data) // steps * steps]).reshape(epochs * steps, -1)
            descend(data, self.frame.cohort.labels, batches, self.epoch * steps, self.state, self.cost, self.schedule)
            self.epoch += epochs
            self.runtime.progress(self.epoch / self.setting.epochs, "moving prototypes")

    def _space(self) -> VectorSpace:
        scaling, metric = self.frame.cohort.scaling, self.state.metric.astype(np.float64)
        prototypes = self.frame.to_caller(self.span.to_features(self.state.vectors))
        if not self.state.is_matrix:
            relevances = np.broadcast_to(metric**2 if self.setting.relevance else 1.0, prototypes.shape)
            return VectorSpace("sqeuclidean", scaling, prototypes, relevances / relevances.sum(axis=1, keepdims=True))
        # A rotation changes no distance, and makes the rows the relevance matrix's eigenvectors, the strongest first.
        rotated = np.linalg.eigh(metric @ metric.T)[1].T[::-1] @ metric
        omega = self.span.to_features(rotated.astype(np.float32)).astype(np.float64)
        return ProjectedSpace("sqeuclidean", scaling, prototypes, omega=omega / np.linalg.norm(omega))

    def freeze(self) -> Draft:
        """Make a model of the present state, calibrated on the training objects."""
        cohort, starts = self.frame.cohort, self.cost.starts
        distances = self._distances(self.span.data).astype(np.float64) * self.frame.unit**2
        assignment = SoftNearest(max(WIDTH_PER_SPREAD * spread_of_mu(distances, starts), _NARROWEST), relative=True)
        crisp = np.eye(len(cohort.classes))[self.owners]
        ranked = two_nearest(distances, starts)
        evidence = assignment.log_evidence(assignment.shares(distances.T, ranked.T), crisp)
        used = {name: value for name, value in vars(self.setting).items() if value is not None}
        model = Model(
            algorithm=used.pop("algorithm"),
            classes=cohort.classes,
            prototype_classes=self.owners,
            fuzzy_labels=crisp,
            assignment=assignment,
            calibration=fit_calibration(evidence, cohort.masses).calibration,
            outlier_above=outlier_limit(distances.T),
            space=self._space(),
            params=used | {"epochs": self.epoch} | ({"rank": len(self.state.metric)} if self.state.is_matrix else {}),
        )
        return Draft(model, evidence, cohort.masses)
