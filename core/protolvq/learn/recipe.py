"""From a cohort, an algorithm and a seed to a frozen model."""

from dataclasses import dataclass, replace

import numpy as np

from protolvq.dataset.ids import check_names, near_match_hint
from protolvq.dataset.options import Params
from protolvq.errors import InvalidInputError, listing
from protolvq.learn.covariates import CovariateTable, fit_covariates
from protolvq.learn.nested import NestedFolds
from protolvq.learn.profile import with_profile
from protolvq.learn.selection import Trained, select
from protolvq.measures.card import CardSpace
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.model.rule import DEFAULT_UNCLASSIFIED_BELOW
from protolvq.prototypes.budget import check_counts, prototype_counts, total_budget
from protolvq.prototypes.table import ALGORITHMS, Algorithm, BudgetParams, check_kind
from protolvq.runtime.context import Runtime


@dataclass(frozen=True)
class Recipe:
    """How to train a model: the same for the final model and for every fold.

    Attributes
    ----------
    positive : int
        The positive class's code. It counts only where there are two classes.
    covariates : CovariateTable or None
        It has a row for every object of the data, also those of other folds.
    """

    algorithm: Algorithm
    params: Params
    positive: int = 1
    calibrate: bool = True
    unclassified_below: float = DEFAULT_UNCLASSIFIED_BELOW
    covariates: CovariateTable | None = None

    def covariates_of(self, cohort: Cohort) -> np.ndarray | None:
        """Give these objects' covariates, as `Model.answer` takes them."""
        if self.covariates is None:
            return None
        return self.covariates.subset(cohort.rows).values


def train(
    cohort: MeasuredCohort,
    recipe: Recipe,
    runtime: Runtime,
    *,
    need_held_out: bool = False,
    nested: NestedFolds | None = None,
) -> Trained:
    """Train one model: select its prototypes, then add its checks and its covariates.

    The algorithm lists the models to select among, in a function such as `candidates`
    of `prototypes/auto.py` or of `prototypes/median/lvq.py`.

    The recipe must have passed `check_recipe` on the whole cohort, of which `cohort`
    may be a fold. `need_held_out` and `nested` are as in `select`.
    """
    algorithm = ALGORITHMS[recipe.algorithm]
    families = algorithm.candidates(recipe.params, cohort)
    if recipe.covariates is not None:
        # With covariates, a card's total would no longer be the whole answer.
        families = [replace(family, offers_yardstick=False) for family in families]
    model, held_out, trials, yardstick = select(
        cohort,
        families,
        runtime,
        calibrate=recipe.calibrate,
        # Covariates are weighed against the prototypes' held-out answers.
        need_held_out=need_held_out or recipe.covariates is not None,
        nested=nested,
    )
    if isinstance(model.space, CardSpace):
        model = replace(model, space=model.space.counting_for(recipe.positive))
    model = with_profile(model, cohort, runtime.rng())
    model = replace(
        model,
        positive=recipe.positive if len(cohort.classes) == 2 else None,
        unclassified_below=recipe.unclassified_below,
        scored_by=algorithm.scored_by,
    )
    if recipe.covariates is not None:
        table = recipe.covariates.subset(cohort.rows)
        term, held_out = fit_covariates(table, cohort, held_out, runtime.seed)
        # A score from the nearest prototypes alone would ignore the covariates.
        model = replace(model, covariates=term, scored_by="responsibility")
    return Trained(model, held_out, trials, yardstick)


def check_recipe(recipe: Recipe, cohort: Cohort, kind: str) -> None:
    """Refuse what training could not deliver on these objects, of this kind."""
    if len(cohort.classes) < 2:
        raise InvalidInputError(
            f"labels: there is only one class, {listing(cohort.classes)}. "
            "Training needs at least two."
        )
    check_kind(recipe.algorithm, kind)
    if not cohort.has_plain_labels and not ALGORITHMS[recipe.algorithm].takes_votes:
        takers = [name for name, entry in ALGORITHMS.items() if entry.takes_votes]
        raise InvalidInputError(
            f"algorithm: {recipe.algorithm} takes neither uncertain labels nor "
            f"weights nor times. These do: {', '.join(takers)}."
        )
    max_features = getattr(recipe.params, "max_features", None)
    if max_features and kind not in ALGORITHMS["panel"].kinds:
        raise InvalidInputError(
            f"params.max_features: it is the size of a panel, and {kind} have none. "
            "Leave it out."
        )
    if recipe.algorithm == "card":
        _check_card(recipe, cohort)
    _check_required_features(recipe.params, cohort, kind)
    _check_prototype_counts(recipe.params, cohort)


def _check_card(recipe: Recipe, cohort: Cohort) -> None:
    """Refuse what one sum of points could not answer."""
    if len(cohort.classes) > 2:
        raise InvalidInputError(
            "algorithm: a card tells two classes apart, and there are "
            f"{len(cohort.classes)}: {listing(cohort.classes)}. Merge some, or choose "
            "the algorithm panel."
        )
    if recipe.covariates is not None:
        raise InvalidInputError(
            "covariates: a card's points are the whole answer, so nothing can be added "
            "to them. Send these columns as fields of records, or choose the algorithm "
            "panel."
        )


def _check_required_features(params: Params, cohort: Cohort, kind: str) -> None:
    """Refuse required markers that the model could not hold."""
    required = getattr(params, "required_features", None)
    if not required:
        return
    encoding = cohort.encoding if isinstance(cohort, MeasuredCohort) else None
    if encoding is None:
        raise InvalidInputError(
            "required_features: it names columns of records, vectors or abundances, "
            f"and {kind} have none before training. Leave it out."
        )
    check_names(required, "required_features")
    unknown = [name for name in required if name not in encoding.names]
    if unknown:
        hint = near_match_hint(unknown, encoding.names)
        raise InvalidInputError(
            f"required_features: {listing(unknown)} is not among the features that "
            f"training uses, which are {listing(encoding.names)}.{hint}"
        )
    most = getattr(params, "max_features", None)
    if most and len(required) > most:
        raise InvalidInputError(
            f"required_features: it names {len(required)} markers, and "
            f"params.max_features allows {most}."
        )


def _check_prototype_counts(params: Params, cohort: Cohort) -> None:
    """Refuse more prototypes than a class has objects, or than the budget allows."""
    n_classes = len(cohort.classes)
    per_class = getattr(params, "prototypes_per_class", None)
    n_wanted = 0
    if per_class not in (None, "auto"):
        counts = prototype_counts(per_class, cohort.classes)
        available = np.bincount(cohort.labels[cohort.eligible], minlength=n_classes)
        check_counts(counts, cohort.classes, available)
        n_wanted = counts.sum()
    if isinstance(params, BudgetParams) and params.max_prototypes is not None:
        budget = total_budget(params.max_prototypes, n_classes, cohort.default_budget)
        if n_wanted > budget:
            raise InvalidInputError(
                f"params: prototypes_per_class adds up to {n_wanted}, above "
                f"max_prototypes, {budget}."
            )
