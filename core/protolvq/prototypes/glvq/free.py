"""GLVQ, SNG and GMLVQ, whose prototypes are free vectors."""

from dataclasses import replace
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats, sample
from protolvq.kinds.vectors.projected import ProjectedSpace
from protolvq.kinds.vectors.space import VectorSpace
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.assignment import SoftNearest
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.prototypes.descents import Descent, Frame, Setting, class_centres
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
    first_omega,
    spread_of_mu,
    two_nearest,
)
from protolvq.prototypes.table import GLVQParams, GMLVQParams, SNGParams
from protolvq.runtime.context import Runtime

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


def candidates(params: GLVQParams | GMLVQParams, cohort: MeasuredCohort) -> Candidates:
    """List the sizes and stopping points that the parameters leave open."""
    base = Setting(
        "sng" if isinstance(params, SNGParams) else "glvq", params.learning_rate
    )
    if isinstance(params, GMLVQParams):
        rank = min(
            max(_AUTOMATIC_RANK, len(cohort.classes))
            if params.rank == "auto"
            else params.rank,
            cohort.values.shape[1],
        )
        base = replace(
            base, algorithm="gmlvq", rank=rank, relevance_rate=params.relevance_rate
        )
    elif params.relevance:
        base = replace(
            base, relevance=params.relevance, relevance_rate=params.relevance_rate
        )
    stops = _STOPPING_POINTS if params.epochs == "auto" else [params.epochs]
    return Candidates(
        MinibatchDescent.fit, base.varied(params.prototypes_per_class, stops, cohort)
    )


class MinibatchDescent(Descent):
    """Minibatch descent from each class's k-means centres."""

    def __init__(self, frame: Frame, setting: Setting, runtime: Runtime) -> None:
        super().__init__(frame, setting, runtime)
        # Relevances weigh the features themselves, so they cannot work in rotated coordinates.
        self.span = Span(
            frame.data,
            shorten=frame.data.shape[1] > 2 * len(frame.data) and not setting.relevance,
        )
        vectors, counts = class_centres(
            data := self.span.data, frame.cohort, setting.prototypes_per_class, self.rng
        )
        self.owners, starts = (
            np.repeat(np.arange(len(counts)), counts),
            np.append(0, counts.cumsum()),
        )
        examples = data[sample(len(data), _MOST_AT_THE_START, self.rng)]
        if setting.rank:
            metric = first_omega(examples, vectors, setting.rank, self.rng)
        else:
            rows = len(vectors) if setting.relevance == "local" else 1
            metric = np.full((rows, data.shape[1]), frame.data.shape[1] ** -0.5)
        metric = np.ascontiguousarray(metric, np.float32)
        self.state = State(
            vectors,
            metric,
            np.zeros_like(vectors),
            np.zeros_like(metric),
            bool(setting.rank),
        )

        steepness = _STEEPNESS_WITH_RELEVANCES if setting.relevance else _STEEPNESS
        steepness = _STEEPNESS_WITH_A_MATRIX if setting.rank else steepness
        reach = counts.max() / 2 if setting.algorithm == "sng" else 0.0
        steepness /= spread_of_mu(self._distances(examples), starts)
        # Under the unbounded cost, a metric would gain by weighting noise, since that softens its mistakes.
        self.cost = Cost(
            starts, steepness, float(reach), bounded=setting.relevance_rate is not None
        )
        self.steps_per_epoch = max(
            min(_STEPS_PER_EPOCH, len(data) // 8), -(-len(data) // _LARGEST_BATCH)
        )
        # Steps are measured by how far the classes' prototypes lie apart, which many noisy features do not inflate.
        gap = float(np.sqrt(vectors.var(axis=0).sum() * len(counts))) or 1.0
        self.schedule = Schedule(
            setting.learning_rate * gap,
            setting.relevance_rate or 0.0,
            _HALVING_STEPS,
            _FADING_STEPS,
        )

    def _distances(self, data: Floats) -> Floats:
        vectors, metric = self.state.vectors, self.state.metric
        if self.state.is_matrix:
            data, vectors, metric = (
                data @ metric.T,
                vectors @ metric.T,
                np.ones((1, len(metric)), np.float32),
            )
        distances: Floats = weighted_distances(data, vectors, metric)
        return distances

    def advance(self, most: int) -> int:
        data, steps = self.span.data, self.steps_per_epoch
        epochs = min(most, max(1, _MOST_OBJECTS_PER_CALL // len(data)))
        orders = self.rng.permuted(
            np.broadcast_to(np.arange(len(data)), (epochs, len(data))), axis=1
        )
        batches = np.ascontiguousarray(orders[:, : len(data) // steps * steps]).reshape(
            epochs * steps, -1
        )
        descend(
            data,
            self.frame.cohort.labels,
            batches,
            self.epoch * steps,
            self.state,
            self.cost,
            self.schedule,
        )
        return epochs

    def _space(self) -> VectorSpace:
        scaling, metric = (
            self.frame.cohort.scaling,
            self.state.metric.astype(np.float64),
        )
        prototypes = self.frame.to_caller(self.span.to_features(self.state.vectors))
        if not self.state.is_matrix:
            relevances = np.broadcast_to(
                metric**2 if self.setting.relevance else 1.0, prototypes.shape
            )
            return VectorSpace(
                "sqeuclidean",
                scaling,
                prototypes,
                relevances / relevances.sum(axis=1, keepdims=True),
            )
        # A rotation changes no distance, and makes the rows the relevance matrix's eigenvectors, the strongest first.
        rotated = np.linalg.eigh(metric @ metric.T)[1].T[::-1] @ metric
        omega = self.span.to_features(rotated.astype(np.float32)).astype(np.float64)
        return ProjectedSpace(
            "sqeuclidean", scaling, prototypes, omega=omega / np.linalg.norm(omega)
        )

    def freeze(self, algorithm: str, params: dict[str, Any]) -> FittedModel:
        cohort, starts = self.frame.cohort, self.cost.starts
        distances = (
            self._distances(self.span.data).astype(np.float64) * self.frame.unit**2
        )
        assignment = SoftNearest(
            max(WIDTH_PER_SPREAD * spread_of_mu(distances, starts), _NARROWEST),
            relative=True,
        )
        crisp = np.eye(len(cohort.classes))[self.owners]
        ranked = two_nearest(distances, starts)
        evidence = assignment.log_evidence(
            assignment.shares(distances.T, ranked.T), crisp
        )
        used = params | (
            {"rank": len(self.state.metric)} if self.state.is_matrix else {}
        )
        parts = {
            "prototype_classes": self.owners,
            "assignment": assignment,
            "space": self._space(),
            "params": used,
        }
        return assemble(
            cohort,
            None,
            evidence,
            cohort.masses,
            distances.T,
            algorithm=algorithm,
            **parts,
        )
