"""Feature vectors under a standard metric, or under the SNPC family's relevances."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, cast

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints, in_blocks
from protolvq.dataset.dictionary import NO_DICTIONARY, Dictionary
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
from protolvq.measures.families import MEDIAN_FAMILIES, Families, FamilyName
from protolvq.measures.limits import Limits
from protolvq.measures.metrics import METRICS, Metric, check_measurable, distances
from protolvq.measures.points import PointCohort
from protolvq.measures.scaling import Scaling
from protolvq.measures.space import ModelNames, Space
from protolvq.stored import Array, require

# So few features leave a panel nothing to choose, and its teacher costs more than all
# other families together.
_FEW_FEATURES = 5

# Objects are measured in blocks whose differences to all prototypes have so many cells.
_CELLS_IN_CACHE = 1 << 16


def _admitted(objects: Dataset, wanted: Wanted | None, *, imputes: bool) -> Floats:
    """Put new objects' features in the model's order, and check them."""
    if wanted is None:
        values: Floats = np.ascontiguousarray(objects.values, np.float64)
        features = None
    else:
        values = in_wanted_order(objects, wanted)
        features = wanted.names
    check_vectors(values, objects.ids, features, allow_missing=imputes)
    if imputes:
        is_empty = np.isnan(values).all(axis=1)
        if is_empty.any():
            row = name_of(objects.ids, int(is_empty.argmax()))
            raise InvalidInputError(
                f"vectors: row {row} has no values, so there is nothing to classify."
            )
    return values


@dataclass(frozen=True, eq=False)
class Features(Encoding, tag="features"):
    """Vectors, as a panel reads them."""

    imputes: bool

    kind = "vectors"
    field = "vector"

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        values = _admitted(objects, self.wanted(names), imputes=self.imputes)
        return Admitted(values, reasons={}, warnings=[])

    def as_object(self, row: Floats) -> JsonValue:
        return [self.cell(row, column) for column in range(len(row))]


@dataclass(frozen=True, eq=False)
class VectorSpace(Space, tag="vectors"):
    """Measures vectors against prototypes that are vectors too.

    Attributes
    ----------
    prototypes : ndarray
        Prototypes x features, in the caller's units.
    relevances : ndarray or None
        Prototypes x features. With these, the metric is the SNPC family's.
    """

    metric: Metric
    scaling: Scaling
    prototypes: Annotated[Floats, Array("prototypes features")]
    relevances: Annotated[Floats, Array("prototypes features", 0, 1)] | None = None

    kind = "vectors"

    @cached_property
    def weights(self) -> Floats | None:
        """Such that a dissimilarity is sum_j weights[j] * (x[j] - prototype[j])^2."""
        if self.relevances is None:
            return None
        return self.relevances / self.scaling.scale**2

    @cached_property
    def _scaled_prototypes(self) -> Floats:
        return self.scaling.apply(self.prototypes)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        imputes = self.scaling.fill is not None
        values = _admitted(objects, self.wanted(names), imputes=imputes)
        if METRICS[self.metric].undefined_for:
            check_measurable(self.scaling.apply(values), self.metric, objects.ids)
        return Admitted(values, reasons={}, warnings=[])

    def measure(self, vectors: Floats) -> Floats:
        if self.weights is None:
            scaled = self.scaling.apply(vectors)
            return distances(scaled, self._scaled_prototypes, self.metric)
        block_rows = _CELLS_IN_CACHE // self.prototypes.size
        return in_blocks(self._weighted, vectors, block_rows)

    def _weighted(self, vectors: Floats) -> Floats:
        """Give objects x prototypes dissimilarities under `weights`."""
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
        features = names.features or []
        return [values[:, features.index(name)] for name in markers]

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Weigh the features. Under a standard metric, squared gaps are the terms."""
        if self.relevances is not None:
            return super().weigh(contests, names)
        equal = np.ones_like(self.prototypes)
        stand_in = VectorSpace(self.metric, self.scaling, self.prototypes, equal)
        return Space.weigh(stand_in, contests, names)

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Split d(rival) - d(own) into one term per feature.

        Without the vector, only the relevances are known.
        """
        if names.features is None or self.relevances is None or self.weights is None:
            return Contrast()
        terms = None
        if contest.value is not None:
            pair = [contest.own, contest.rival]
            gaps = self.scaling.filled(contest.value) - self.prototypes[pair]
            to_own, to_rival = self.weights[pair] * gaps**2
            terms = to_rival - to_own
        relevances = self.relevances[contest.own]
        features = leading_terms(names.features, relevances, terms, contest.most)
        return Contrast(features, meaning=PARTS_OF_THE_LEAD, reveals_cases=True)

    def describe(self) -> Description:
        shared: dict[str, JsonValue] = {
            name: values.tolist()
            for name, values in self.scaling.write().items()
            if values is not None
        }
        tables = {
            "vector": self.prototypes,
            "relevances": self.relevances,
            "weights": self.weights,
        }
        per_prototype = {
            name: table.tolist() for name, table in tables.items() if table is not None
        }
        # Relevances that are all equal were not learned.
        if self.relevances is not None and np.ptp(self.relevances) > 0:
            measure = "Squared distance, weighted by learned relevances."
            relevances = self.relevances
        else:
            measure = f"The {self.metric} distance."
            relevances = None
        return Description(
            metric=self.metric,
            measure=measure,
            shared=shared,
            per_prototype=per_prototype,
            relevances=relevances,
        )

    def verify(self) -> None:
        require(self.metric in KINDS[self.kind].metrics, "metric")


@dataclass(frozen=True, eq=False)
class VectorCohort(PointCohort):
    """Vectors, which are imputed and standardised where that is asked for."""

    standardize: bool
    impute: bool
    names: list[str]
    dictionary: Dictionary = field(default=NO_DICTIONARY, kw_only=True)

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
        prototypes = self.scaling.apply(model.space.prototypes)
        points = np.concatenate([self.scaled[shown], prototypes])
        metric = model.space.metric
        if METRICS[metric].euclidean_power is not None:
            metric = "euclidean"
        return distances(points, points, metric)

    @property
    def encoding(self) -> Encoding:
        return Features(self.names, self.impute)

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        with_gaps = self.values[self.rows]
        limits = Limits.fit(with_gaps, list(map(self.dictionary.get, self.names)))
        vectors = self.scaling.filled(with_gaps)
        ranges = RangeCheck.fit(vectors, limits)
        if space is not None and space.compared is not None:
            return ranges, RemoteCheck.fit(vectors)
        return (ranges,)

    def space(self, prototypes: Ints) -> VectorSpace:
        vectors = self.scaling.filled(self.values[self.rows[prototypes]])
        return VectorSpace(self.metric, self.scaling, vectors)


def _families(metric: Metric, n_features: int) -> Families:
    """Declare what `auto` tries on vectors."""
    if METRICS[metric].euclidean_power is None:
        # Free prototypes and panels bring a measure of their own.
        return MEDIAN_FAMILIES
    families = (
        FamilyName.LIKELIHOOD,
        FamilyName.SOFT_VOTE,
        FamilyName.FSNPC_R,
        FamilyName.JOINT_VOTE,
        FamilyName.NEAREST,
    )
    if n_features <= _FEW_FEATURES:
        return families
    return (*families, FamilyName.PANEL)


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
    dictionary: Dictionary = NO_DICTIONARY,
) -> VectorCohort:
    """Check a table of features, and make it a cohort."""
    vectors = np.ascontiguousarray(vectors, np.float64)
    check_vectors(vectors, ids, features, allow_missing=impute)
    is_empty = np.isnan(vectors).all(axis=0)
    if is_empty.any():
        column = name_of(features, int(is_empty.argmax()))
        raise InvalidInputError(
            f"vectors: column {column} has no values to impute from. Leave it out."
        )
    if standardize and not METRICS[metric].takes_negatives:
        raise InvalidInputError(
            f"standardize: {metric} needs values of 0 or more. "
            "Set standardize to false."
        )
    n_objects, n_features = vectors.shape
    cohort = VectorCohort(
        values=vectors,
        rows=np.arange(n_objects),
        labels=labels,
        classes=tuple(classes),
        groups=groups,
        metric=metric,
        standardize=standardize,
        impute=impute,
        names=list(features or numbered(n_features)),
        dictionary=dictionary,
        families=_families(metric, n_features),
    )
    check_measurable(cohort.scaled, metric, ids)
    return cohort
