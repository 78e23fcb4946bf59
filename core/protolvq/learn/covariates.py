"""Fits the covariates' term, on answers that the prototypes gave for objects that they had not seen."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.dataset.objects import Dataset
from protolvq.kinds.records.checks import FieldCheck
from protolvq.kinds.records.schema import Schema
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.markers import Markers
from protolvq.model.covariates import CovariateTerm, LinearScorer, log_shares
from protolvq.prototypes.calibration import fit_logits
from protolvq.prototypes.logistic import ridge_logistic


@dataclass(frozen=True, eq=False)
class CovariateTable:
    """The training objects' covariates, as numbers and codes."""

    schema: Schema
    values: Floats

    def subset(self, positions: Ints) -> Self:
        """Give the covariates of some of these objects."""
        return replace(self, values=self.values[positions])


class FittedCovariates(NamedTuple):
    """The term, and the whole model's responsibilities for training objects that were left out of its parts."""

    term: CovariateTerm
    held_out: Floats | None


def covariate_table(
    covariates: Dataset, categorical: Collection[str] | None = None
) -> CovariateTable:
    """Check and code training covariates. Of the names in `categorical`, those of covariates count."""
    schema = Schema.of(
        covariates,
        [name for name in categorical or () if name in (covariates.columns or ())],
    )
    return CovariateTable(schema, schema.rows(covariates))


def fit_covariates(
    table: CovariateTable, cohort: MeasuredCohort, held_out: Floats | None, seed: int
) -> FittedCovariates:
    """Learn a model of the covariates alone, then weigh it against the prototypes' `held_out` responsibilities.

    Either weight may come out near 0, so a part that adds nothing does no harm.
    """
    schema, rows, masses = table.schema, table.values, cohort.masses
    markers = Markers.fit(rows, *schema.candidates(rows))
    positions, groups = (
        markers.positions(rows),
        np.arange(len(rows)) if cohort.groups is None else cohort.groups,
    )
    center, slopes, bias, scores = ridge_logistic(positions, masses, groups, seed)
    reach = (
        np.bincount(
            markers.columns,
            np.linalg.norm(slopes, axis=1) * positions.std(axis=0),
            rows.shape[1],
        )
        + 1e-12
    )
    scorer = LinearScorer(reach / reach.sum(), markers, center, slopes, bias)
    check = FieldCheck.fit("covariates", schema, rows, scorer.relevances)
    if held_out is None:
        # With too few objects to leave any out, both parts count equally.
        return FittedCovariates(
            CovariateTerm(schema, check, scorer, 0.5, 0.5, np.zeros(len(bias))), None
        )
    logits = [log_shares(held_out), scores + bias]
    weights, offsets, _ = fit_logits(logits, masses)
    term = CovariateTerm(
        schema, check, scorer, float(weights[0]), float(weights[1]), offsets
    )
    return FittedCovariates(term, softmax(np.tensordot(weights, logits, 1) + offsets))
