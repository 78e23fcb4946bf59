"""Fits the covariates' term, on answers that the prototypes gave for objects that they had not seen."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.dataset.objects import Dataset
from protolvq.dataset.runtime import Runtime
from protolvq.kinds.records.fields import Fields
from protolvq.kinds.records.schema import Schema
from protolvq.measures.tabular.blending import learn_scorer, weigh
from protolvq.model.covariates import CovariateTerm, log_shares


@dataclass(frozen=True, eq=False)
class CovariateTable:
    """The training objects' covariates, as numbers and codes."""

    schema: Schema
    values: Floats

    @property
    def names(self) -> list[str]:
        """The covariates' names."""
        return self.schema.names

    def subset(self, positions: Ints) -> Self:
        """Give the covariates of some of these objects."""
        return replace(self, values=self.values[positions])


class FittedCovariates(NamedTuple):
    """The term, and the whole model's responsibilities for training objects that were left out of its parts."""

    term: CovariateTerm
    held_out: Floats | None


def covariate_table(covariates: Dataset, categorical: Collection[str] | None = None) -> CovariateTable:
    """Check and code training covariates. Of the names in `categorical`, those of covariates count."""
    schema = Schema.of(covariates, [name for name in categorical or () if name in (covariates.columns or ())])
    return CovariateTable(schema, schema.rows(covariates))


def fit_covariates(
    table: CovariateTable, labels: Ints, groups: Ints | None, held_out: Floats | None, runtime: Runtime
) -> FittedCovariates:
    """Learn a model of the covariates alone, then weigh it against the prototypes' `held_out` responsibilities.

    Either weight may come out near 0, so a part that adds nothing does no harm.
    """
    fields = Fields.fit(table.values, table.schema.is_category)
    scorer, scores = learn_scorer(fields.features(table.values), labels, groups, fields.plan, runtime)
    if held_out is None:
        # With too few objects to leave any out, both parts count equally.
        return FittedCovariates(CovariateTerm(table.schema, fields, scorer, 0.5, 0.5, np.zeros(len(scorer.bias))), None)
    (sample_weight, weight), bias, _ = weigh([log_shares(held_out), scores], labels)
    term = CovariateTerm(table.schema, fields, scorer, float(sample_weight), float(weight), bias)
    return FittedCovariates(term, softmax(sample_weight * log_shares(held_out) + weight * scores + bias))
