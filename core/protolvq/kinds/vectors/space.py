"""Feature vectors under a standard metric, or under the relevances of the SNPC family."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, cast

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints, in_blocks
from protolvq.dataset.objects import Dataset, numbered
from protolvq.dataset.rows import Wanted, in_wanted_order
from protolvq.dataset.values import Names, check_vectors, name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.table import KINDS
from protolvq.kinds.vectors.checks import RangeCheck, RemoteCheck
from protolvq.measures.checks import Check
from protolvq.measures.cohort import Placed
from protolvq.measures.description import (
    PARTS_OF_THE_LEAD,
    Admitted,
    Contest,
    Contrast,
    Description,
    leading_terms,
)
from protolvq.measures.encoding import Encoding
from protolvq.measures.families import MEDIAN_FAMILIES, Families, Family
from protolvq.measures.metrics import METRICS, Metric, check_measurable, distances
from protolvq.measures.panel import PanelSpace
from protolvq.measures.points import PointCohort
from protolvq.measures.scaling import Scaling
from protolvq.measures.space import ModelNames, Space
from protolvq.stored import Array, require

# So few features leave a panel nothing to choose, and its teacher costs more than all
# other families together.
_FEW_FEATURES = 5

_CELLS_IN_CACHE = 1 << 16


def _admitted(objects: Dataset, wanted: Wanted | None, *, imputes: bool) -> Floats:
    values = (
        in_wanted_order(objects, wanted)
        if wanted
        else np.ascontiguousarray(objects.values, np.float64)
    )
    check_vectors(values, objects.ids, wanted and wanted.names, allow_missing=imputes)
    if imputes and (empty := np.isnan(values).all(axis=1)).any():
        raise InvalidInputError(
            f"vectors: row {name_of(objects.ids, int(empty.argmax()))} has no values, so there is nothing to classify."
        )
    return values


@dataclass(frozen=True, eq=False)
class Features(Encoding, tag="features"):
    """Vectors, as a panel reads them."""

    imputes: bool

    kind, field = "vectors", "vector"

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        return Admitted(
            _admitted(objects, self.wanted(names), imputes=self.imputes), {}, []
        )

    def as_object(self, row: Floats) -> JsonValue:
        return [self.cell(row, column) for column in range(len(row))]


@dataclass(frozen=True, eq=False)
class VectorSpace(Space, tag="vectors"):
    """`prototypes` are in the caller's units. With `relevances`, the metric is the SNPC family's."""

    metric: Metric
    scaling: Scaling
    prototypes: Annotated[Floats, Array("prototypes features")]
    relevances: Annotated[Floats, Array("prototypes features", 0, 1)] | None = None

    kind = "vectors"

    @cached_property
    def weights(self) -> Floats | None:
        """Such that a dissimilarity is sum_j weights[j] * (x[j] - prototype[j])^2."""
        return (
            None if self.relevances is None else self.relevances / self.scaling.scale**2
        )

    @cached_property
    def _scaled_prototypes(self) -> Floats:
        return self.scaling.apply(self.prototypes)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        values = _admitted(
            objects, self.wanted(names), imputes=self.scaling.fill is not None
        )
        if METRICS[self.metric].undefined_for:
            check_measurable(self.scaling.apply(values), self.metric, objects.ids)
        return Admitted(values, {}, [])

    def measure(self, vectors: Floats) -> Floats:
        if self.weights is None:
            return distances(
                self.scaling.apply(vectors), self._scaled_prototypes, self.metric
            )
        return in_blocks(
            self._weighted, vectors, _CELLS_IN_CACHE // self.prototypes.size
        )

    def _weighted(self, vectors: Floats) -> Floats:
        gaps = self.scaling.filled(vectors)[:, None, :] - self.prototypes
        gaps *= gaps
        measured: Floats = np.einsum("npf,pf->np", gaps, cast(Floats, self.weights))
        return measured

    def cases(self) -> Floats:
        return self.prototypes

    def marker_names(self, names: ModelNames) -> list[str]:
        return names.features or numbered(self.prototypes.shape[1])

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        return [values[:, (names.features or []).index(name)] for name in markers]

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Under a standard metric, squared gaps stand in for its own terms."""
        if self.relevances is not None:
            return super().weigh(contests, names)
        return Space.weigh(
            VectorSpace(
                self.metric,
                self.scaling,
                self.prototypes,
                np.ones_like(self.prototypes),
            ),
            contests,
            names,
        )

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """The terms of d(rival) - d(own). Without the vector only the relevances are known."""
        if names.features is None or self.relevances is None or self.weights is None:
            return Contrast()
        terms, pair = None, [contest.own, contest.rival]
        if contest.value is not None:
            parts = (
                self.weights[pair]
                * (self.scaling.filled(contest.value) - self.prototypes[pair]) ** 2
            )
            terms = parts[1] - parts[0]
        return Contrast(
            leading_terms(
                names.features, self.relevances[contest.own], terms, contest.most
            ),
            PARTS_OF_THE_LEAD,
        )

    def describe(self) -> Description:
        tables = {
            "vector": self.prototypes,
            "relevances": self.relevances,
            "weights": self.weights,
        }
        shared: dict[str, JsonValue] = {
            name: values.tolist()
            for name, values in self.scaling.write().items()
            if values is not None
        }
        learned = self.relevances is not None and bool(np.ptp(self.relevances) > 0)
        return Description(
            metric=self.metric,
            measure="Squared distance, weighted by learned relevances."
            if learned
            else f"The {self.metric} distance.",
            shared=shared,
            per_prototype={
                name: table.tolist()
                for name, table in tables.items()
                if table is not None
            },
            relevances=self.relevances if learned else None,
        )

    def verify(self) -> None:
        require(self.metric in KINDS[self.kind].metrics, "metric")


@dataclass(frozen=True, eq=False)
class VectorCohort(PointCohort):
    """Vectors, which are imputed and standardised where that is asked for."""

    standardize: bool
    impute: bool
    names: list[str]

    @cached_property
    def scaling(self) -> Scaling:
        """The imputation and standardisation, learned from these objects."""
        return Scaling.fit(
            self.values[self.rows], standardize=self.standardize, impute=self.impute
        )

    def points_of(self, rows: Ints) -> Floats:
        return self.scaling.apply(self.values[rows])

    def among(self, shown: Ints, model: Placed) -> Floats:
        assert isinstance(model.space, VectorSpace)
        points = np.concatenate(
            [self.scaled[shown], self.scaling.apply(model.space.prototypes)]
        )
        is_euclidean = METRICS[model.space.metric].euclidean_power is not None
        return distances(
            points, points, "euclidean" if is_euclidean else model.space.metric
        )

    @property
    def encoding(self) -> Encoding:
        return Features(self.names, self.impute)

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        ranges = RangeCheck.fit(vectors := self.scaling.filled(self.values[self.rows]))
        return (
            (ranges, RemoteCheck.fit(vectors))
            if isinstance(space, PanelSpace)
            else (ranges,)
        )

    def space(self, prototypes: Ints) -> VectorSpace:
        return VectorSpace(
            self.metric,
            self.scaling,
            self.scaling.filled(self.values[self.rows[prototypes]]),
        )


def _families(metric: Metric, n_features: int) -> Families:
    """Declare what `auto` tries on vectors."""
    if METRICS[metric].euclidean_power is None:
        # Free prototypes and panels bring a measure of their own.
        return MEDIAN_FAMILIES
    families = (
        Family.LIKELIHOOD,
        Family.SOFT_VOTE,
        Family.FSNPC_R,
        Family.JOINT_VOTE,
        Family.NEAREST,
    )
    if n_features <= _FEW_FEATURES:
        return families
    return (*families, Family.PANEL)


def vector_cohort(
    vectors: Floats,
    labels: Ints,
    classes: Sequence[str],
    groups: Ints | None = None,
    ids: Names = None,
    features: Names = None,
    *,
    metric: Metric = "euclidean",
    standardize: bool = False,
    impute: bool = False,
) -> VectorCohort:
    """Check a table of features, and make it a cohort."""
    vectors = np.ascontiguousarray(vectors, np.float64)
    check_vectors(vectors, ids, features, allow_missing=impute)
    if (empty := np.isnan(vectors).all(axis=0)).any():
        raise InvalidInputError(
            f"vectors: column {name_of(features, int(empty.argmax()))} has no values to impute from. Leave it out."
        )
    if standardize and not METRICS[metric].takes_negatives:
        raise InvalidInputError(
            f"standardize: {metric} needs values of 0 or more. Set standardize to false."
        )
    rows = np.arange(len(vectors))
    names = list(features or numbered(vectors.shape[1]))
    cohort = VectorCohort(
        vectors,
        rows,
        labels,
        tuple(classes),
        groups,
        metric,
        standardize,
        impute,
        names,
        families=_families(metric, vectors.shape[1]),
    )
    check_measurable(cohort.scaled, metric, ids)
    return cohort
