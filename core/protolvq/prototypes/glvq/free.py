"""GLVQ, SNG and GMLVQ, whose prototypes are free vectors."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.kinds.vectors.projected import ProjectedSpace
from protolvq.kinds.vectors.space import VectorSpace
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.assignment import SoftNearest
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.descents import (
    CoordinateFrame,
    Descent,
    Setting,
    class_centres,
)
from protolvq.prototypes.glvq.kernels import (
    Cost,
    Schedule,
    State,
    descend,
    weighted_distances,
)
from protolvq.prototypes.glvq.start import (
    WIDTH_PER_SPREAD,
    Span,
    class_starts,
    first_omega,
    spread_of_mu,
    two_nearest,
)
from protolvq.prototypes.table import GLVQParams, GMLVQParams, SNGParams
from protolvq.runtime.context import Runtime

# The epochs that "auto" tries, the preferred number first.
_STOPPING_POINTS = (20, 5, 80)
_AUTOMATIC_RANK = 32
# Per spread of mu at the start. A learned metric widens that spread as it goes, so it
# needs less.
_STEEPNESS = 7.0
_STEEPNESS_WITH_RELEVANCES = 4.0
_STEEPNESS_WITH_A_MATRIX = 1.5
_HALVING_STEPS = 40.0
_FADING_STEPS = 16.0
# Below this width the exponentials underflow, and objects far from the border would
# all tie.
_NARROWEST = 0.002
# An epoch has so many steps, unless its batches would then be too small or too large.
_STEPS_PER_EPOCH = 8
_SMALLEST_BATCH = 8
_LARGEST_BATCH = 128
# The most objects that set the first projection and the steepness.
_MOST_AT_THE_START = 2000
_MOST_OBJECTS_PER_CALL = 100_000


def candidates(params: GLVQParams | GMLVQParams, cohort: MeasuredCohort) -> ModelFamily:
    """List the sizes and stopping points that the parameters leave open."""
    base = _base_setting(params, cohort)
    stopping_points = _STOPPING_POINTS if params.epochs == "auto" else [params.epochs]
    settings = base.grid(cohort, params.prototypes_per_class, stopping_points)
    return ModelFamily(MinibatchDescent.fit, settings)


def _base_setting(params: GLVQParams | GMLVQParams, cohort: MeasuredCohort) -> Setting:
    """Give what all settings share: the algorithm, its metric and its rates."""
    if isinstance(params, GMLVQParams):
        rank = params.rank
        if rank == "auto":
            rank = max(_AUTOMATIC_RANK, len(cohort.classes))
        n_features = cohort.values.shape[1]
        return Setting(
            "gmlvq",
            params.learning_rate,
            rank=min(rank, n_features),
            relevance_rate=params.relevance_rate,
        )

    algorithm = "sng" if isinstance(params, SNGParams) else "glvq"
    setting = Setting(algorithm, params.learning_rate)
    if not params.relevance:
        return setting
    return replace(
        setting, relevance=params.relevance, relevance_rate=params.relevance_rate
    )


class MinibatchDescent(Descent):
    """Minibatch descent from each class's k-means centres.

    Attributes
    ----------
    span : Span
        The coordinates that `state` is in.
    state : State
        The prototypes and the metric, as far as they have got.
    prototype_classes : ndarray of shape (n_prototypes,)
    """

    def __init__(
        self, frame: CoordinateFrame, setting: Setting, runtime: Runtime
    ) -> None:
        super().__init__(frame, setting, runtime)
        n_objects, n_features = frame.data.shape
        is_wide = n_features > 2 * n_objects
        # Relevances weigh the features themselves, so they cannot work in rotated
        # coordinates.
        self.span = Span(frame.data, shorten=is_wide and not setting.relevance)
        data = self.span.data

        vectors, counts = class_centres(
            data, frame.cohort, setting.prototypes_per_class, self.rng
        )
        self.prototype_classes = np.repeat(np.arange(len(counts)), counts)
        examples = data[sample(n_objects, _MOST_AT_THE_START, self.rng)]
        metric = self._first_metric(examples, vectors)
        self.state = State(
            vectors=vectors,
            metric=metric,
            vector_velocity=np.zeros_like(vectors),
            metric_velocity=np.zeros_like(metric),
            is_matrix=bool(setting.rank),
        )
        self.cost = self._cost(examples, counts)
        self.schedule = self._schedule(vectors, n_classes=len(counts))
        self.steps_per_epoch = _steps_per_epoch(n_objects)

    def _first_metric(self, examples: Floats, vectors: Floats) -> Floats:
        """Give GMLVQ's first omega, or else the roots of equal relevances."""
        if self.setting.rank:
            metric = first_omega(examples, vectors, self.setting.rank, self.rng)
        else:
            n_rows = len(vectors) if self.setting.relevance == "local" else 1
            n_features = self.frame.data.shape[1]
            metric = np.full((n_rows, vectors.shape[1]), n_features**-0.5)
        return np.ascontiguousarray(metric, np.float32)

    def _cost(self, examples: Floats, counts: Ints) -> Cost:
        """Give the cost, with a steepness that suits the first prototypes."""
        setting = self.setting
        if setting.rank:
            steepness = _STEEPNESS_WITH_A_MATRIX
        elif setting.relevance:
            steepness = _STEEPNESS_WITH_RELEVANCES
        else:
            steepness = _STEEPNESS
        starts = class_starts(counts)
        steepness /= spread_of_mu(self._distances(examples), starts)
        reach = float(counts.max() / 2) if setting.algorithm == "sng" else 0.0
        # Under the unbounded cost, a metric would gain by weighting noise, since that
        # softens its mistakes.
        learns_metric = setting.relevance_rate is not None
        return Cost(starts, steepness, reach=reach, bounded=learns_metric)

    def _schedule(self, vectors: Floats, n_classes: int) -> Schedule:
        # Steps are measured by how far the classes' prototypes lie apart, which many
        # noisy features do not inflate.
        variance = vectors.var(axis=0).sum()
        gap = float(np.sqrt(variance * n_classes)) or 1.0
        return Schedule(
            vectors=self.setting.learning_rate * gap,
            metric=self.setting.relevance_rate or 0.0,
            halving_steps=_HALVING_STEPS,
            fading_steps=_FADING_STEPS,
        )

    def advance(self, most_epochs: int) -> int:
        """Run at most so many epochs, and tell how many."""
        data = self.span.data
        epochs = min(most_epochs, max(1, _MOST_OBJECTS_PER_CALL // len(data)))
        descend(
            data=data,
            labels=self.frame.cohort.labels,
            batches=self._draw_batches(epochs),
            first_step=self.epoch * self.steps_per_epoch,
            state=self.state,
            cost=self.cost,
            schedule=self.schedule,
        )
        return epochs

    def _draw_batches(self, epochs: int) -> Ints:
        """Give steps x objects. An epoch skips the objects that fill no whole batch."""
        n_objects = len(self.span.data)
        in_order = np.broadcast_to(np.arange(n_objects), (epochs, n_objects))
        shuffled = self.rng.permuted(in_order, axis=1)
        batch_size = n_objects // self.steps_per_epoch
        used = np.ascontiguousarray(shuffled[:, : batch_size * self.steps_per_epoch])
        return used.reshape(epochs * self.steps_per_epoch, batch_size)

    def snapshot(self, algorithm: str, params: dict[str, Any]) -> FittedModel:
        """Make a model of the present state, calibrated on the training objects."""
        cohort = self.frame.cohort
        starts = self.cost.starts
        distances = self._distances(self.span.data).astype(np.float64)
        distances *= self.frame.unit**2

        width = max(WIDTH_PER_SPREAD * spread_of_mu(distances, starts), _NARROWEST)
        assignment = SoftNearest(width, relative=True)
        ranked = two_nearest(distances, starts)
        crisp = np.eye(len(cohort.classes))[self.prototype_classes]
        evidence = assignment.log_evidence(
            assignment.shares(distances.T, ranked.T), crisp
        )
        if self.state.is_matrix:
            # The span may have fewer dimensions than the rank that was asked for.
            params = params | {"rank": len(self.state.metric)}
        return assemble(
            cohort,
            None,
            evidence,
            cohort.masses,
            distances.T,
            algorithm=algorithm,
            prototype_classes=self.prototype_classes,
            assignment=assignment,
            space=self._space(),
            params=params,
        )

    def _distances(self, data: Floats) -> Floats:
        """Give prototypes x objects squared distances, under the present metric."""
        vectors = self.state.vectors
        metric = self.state.metric
        if self.state.is_matrix:
            # After the projection, all dimensions count alike.
            data = data @ metric.T
            vectors = vectors @ metric.T
            metric = np.ones((1, len(metric)), np.float32)
        distances: Floats = weighted_distances(data, vectors, metric)
        return distances

    def _space(self) -> VectorSpace:
        """Give the present prototypes and metric, for objects in the caller's units."""
        scaling = self.frame.cohort.scaling
        prototypes = self.frame.to_caller(self.span.to_features(self.state.vectors))
        if self.state.is_matrix:
            omega = self._omega()
            return ProjectedSpace("sqeuclidean", scaling, prototypes, omega=omega)

        roots = self.state.metric.astype(np.float64)
        weights = roots**2 if self.setting.relevance else 1.0
        relevances = np.broadcast_to(weights, prototypes.shape)
        relevances = relevances / relevances.sum(axis=1, keepdims=True)
        return VectorSpace("sqeuclidean", scaling, prototypes, relevances)

    def _omega(self) -> Floats:
        """Give GMLVQ's projection, rank x features, with squares that add up to 1."""
        omega = self.state.metric.astype(np.float64)
        # A rotation changes no distance, and makes the rows the relevance matrix's
        # eigenvectors, the strongest first.
        rotation = np.linalg.eigh(omega @ omega.T).eigenvectors.T[::-1]
        rotated = (rotation @ omega).astype(np.float32)
        omega = self.span.to_features(rotated).astype(np.float64)
        return np.asarray(omega / np.linalg.norm(omega))


def _steps_per_epoch(n_objects: int) -> int:
    usual = min(_STEPS_PER_EPOCH, n_objects // _SMALLEST_BATCH)
    fewest = math.ceil(n_objects / _LARGEST_BATCH)
    return max(usual, fewest)
