"""Fits the covariates' term, by stacking it on the prototypes' held-out answers.

logits = a * ln(the prototypes' responsibilities) + b * covariate logits + offsets
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.dataset.objects import Dataset
from protolvq.kinds.records.checks import FieldCheck
from protolvq.kinds.records.schema import Schema
from protolvq.measures.cohort import Cohort
from protolvq.measures.markers import Markers, marker_values
from protolvq.model.covariates import CovariateTerm, LinearScorer, log_shares
from protolvq.prototypes.calibration import fit_logits
from protolvq.prototypes.logistic import ridge_logistic
from protolvq.prototypes.panel.linearity import best_scale


@dataclass(frozen=True, eq=False)
class CovariateTable:
    """The training objects' covariates, as numbers and codes."""

    schema: Schema
    values: Floats

    def subset(self, positions: Ints) -> Self:
        """Give the covariates of some of these objects."""
        return replace(self, values=self.values[positions])


class FittedCovariates(NamedTuple):
    """The term, and the whole model's responsibilities for held-out objects."""

    term: CovariateTerm
    held_out: Floats | None


def covariate_table(covariates: Dataset) -> CovariateTable:
    """Check and code training covariates."""
    schema = Schema.of(covariates)
    return CovariateTable(schema, schema.rows(covariates))


def fit_covariates(
    table: CovariateTable, cohort: Cohort, held_out: Floats | None, seed: int
) -> FittedCovariates:
    """Learn a model of the covariates alone, then weigh it against the prototypes.

    `held_out` holds the prototypes' responsibilities for objects that they had not
    seen. Either weight may come out near 0, so a part that adds nothing does no harm.
    """
    schema = table.schema
    scorer, covariate_logits = _fit_scorer(table, cohort, seed)
    check = FieldCheck.fit("covariates", schema, table.values, scorer.relevances)
    if held_out is None:
        # With too few objects to leave any out, both parts count equally.
        no_offsets = np.zeros(len(cohort.classes))
        term = CovariateTerm(schema, check, scorer, 0.5, 0.5, no_offsets)
        return FittedCovariates(term, None)

    logits = [log_shares(held_out), covariate_logits]
    fit = fit_logits(logits, cohort.known_masses)
    of_prototypes, of_covariates = fit.slopes.tolist()
    term = CovariateTerm(
        schema, check, scorer, of_prototypes, of_covariates, fit.offsets
    )
    combined = np.tensordot(fit.slopes, logits, 1) + fit.offsets
    return FittedCovariates(term, softmax(combined))


def _fit_scorer(
    table: CovariateTable, cohort: Cohort, seed: int
) -> tuple[LinearScorer, Floats]:
    """Fit a logistic regression on the covariates. Gives it, and held-out logits."""
    rows = table.values
    columns, codes = table.schema.candidate_markers(rows)
    # Labels that were filled in know nothing of the covariates, and would dilute them.
    masses = cohort.known_masses
    linearity = 0.0
    if cohort.is_rare.any():
        values = marker_values(rows, columns, codes)
        scaled = best_scale(
            values, codes, masses, cohort.patients, seed, has_rare_class=True
        )
        linearity = scaled.linearity
    markers = Markers.fit(rows, columns, codes, linearity)
    positions = markers.positions(rows)
    stretches = markers.stretches(positions) if linearity else np.ones(len(columns))
    fit = ridge_logistic(positions * stretches, masses, cohort.patients, seed)
    slopes = fit.slopes * stretches[:, None]

    # A marker's effect is how far one standard deviation of it moves the logits. A
    # covariate's is the sum over its markers.
    marker_effects = np.linalg.norm(slopes, axis=1) * positions.std(axis=0)
    effects = np.bincount(markers.columns, marker_effects, rows.shape[1]) + 1e-12
    relevances = effects / effects.sum()
    center = positions.mean(axis=0)
    scorer = LinearScorer(relevances, markers, center, slopes, fit.bias)
    return scorer, fit.held_out + fit.bias
