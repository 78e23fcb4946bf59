"""From arrays, options and a seed to a frozen model."""

from dataclasses import dataclass, replace

import numpy as np

from protolvq.dataset.options import Params
from protolvq.errors import InvalidInputError, listing
from protolvq.learn.covariates import CovariateTable, fit_covariates
from protolvq.learn.nested import NestedFolds
from protolvq.learn.profile import with_profile
from protolvq.learn.selection import Trained, select
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.model.rule import DEFAULT_UNCLASSIFIED_BELOW
from protolvq.prototypes.budget import check_counts, prototype_counts, total_budget
from protolvq.prototypes.table import ALGORITHMS, Algorithm, BudgetParams, check_kind
from protolvq.runtime.context import Runtime


@dataclass(frozen=True)
class Recipe:
    """`positive` indexes the classes, and counts only where there are two.

    `covariates` has a row for every object of the data, also those of other folds.
    """

    algorithm: Algorithm
    params: Params
    positive: int = 1
    calibrate: bool = True
    unclassified_below: float = DEFAULT_UNCLASSIFIED_BELOW
    covariates: CovariateTable | None = None

    def covariates_of(self, cohort: Cohort) -> np.ndarray | None:
        """Give these objects' covariates, as `Model.answer` takes them."""
        return (
            None
            if self.covariates is None
            else self.covariates.subset(cohort.rows).values
        )


def check_recipe(recipe: Recipe, cohort: Cohort, kind: str) -> None:
    """Refuse what training could not deliver on these objects."""
    if len(cohort.classes) < 2:
        raise InvalidInputError(
            f"labels: there is only one class, {listing(cohort.classes)}. Training needs at least two."
        )
    check_kind(recipe.algorithm, kind)
    if (
        cohort.masses_of_all is not None
        and not ALGORITHMS[recipe.algorithm].takes_votes
    ):
        takers = ", ".join(
            name for name, entry in ALGORITHMS.items() if entry.takes_votes
        )
        raise InvalidInputError(
            f"algorithm: {recipe.algorithm} takes neither uncertain labels nor weights. These do: {takers}."
        )
    if (
        getattr(recipe.params, "max_features", None)
        and kind not in ALGORITHMS["panel"].kinds
    ):
        raise InvalidInputError(
            f"params.max_features: it is the size of a panel, and {kind} have none. Leave it out."
        )
    wanted = getattr(recipe.params, "prototypes_per_class", None)
    counts = (
        None if wanted in (None, "auto") else prototype_counts(wanted, cohort.classes)
    )
    if counts is not None:
        check_counts(
            counts,
            cohort.classes,
            np.bincount(cohort.labels[cohort.eligible], minlength=len(counts)),
        )
    if isinstance(recipe.params, BudgetParams):
        budget = total_budget(
            recipe.params.max_prototypes, len(cohort.classes), cohort.default_budget
        )
        if (
            counts is not None
            and recipe.params.max_prototypes
            and counts.sum() > budget
        ):
            raise InvalidInputError(
                f"params: prototypes_per_class adds up to {counts.sum()}, above max_prototypes, {budget}."
            )


def train(
    cohort: MeasuredCohort,
    recipe: Recipe,
    runtime: Runtime,
    *,
    need_held_out: bool = False,
    nested: NestedFolds | None = None,
) -> Trained:
    """Train one model. The recipe must have passed `check_recipe` on the whole cohort; `cohort` may be a fold of it."""
    families = ALGORITHMS[recipe.algorithm].candidates(recipe.params, cohort)
    need_held_out = need_held_out or recipe.covariates is not None
    model, held_out, trials = select(
        cohort,
        families,
        runtime,
        calibrate=recipe.calibrate,
        need_held_out=need_held_out,
        nested=nested,
    )
    model = with_profile(model, cohort, runtime.rng())
    if recipe.covariates is not None:
        table = recipe.covariates.subset(cohort.rows)
        term, held_out = fit_covariates(table, cohort, held_out, runtime.seed)
        model = replace(model, covariates=term)
    positive = recipe.positive if len(cohort.classes) == 2 else None
    scored_by = (
        "responsibility" if model.covariates else ALGORITHMS[recipe.algorithm].scored_by
    )
    model = replace(
        model,
        positive=positive,
        unclassified_below=recipe.unclassified_below,
        scored_by=scored_by,
    )
    return Trained(model, held_out, trials)
