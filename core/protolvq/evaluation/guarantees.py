"""The parts of a report on what was asked of the model.

That is a target, a guarantee, or the coverage of its prediction sets.
"""

import numpy as np

from protolvq.dataset.arrays import Bools, Ints
from protolvq.evaluation import intervals
from protolvq.evaluation.outcomes import Outcomes, figure
from protolvq.evaluation.report_types import AtThreshold, Guarantee, SetFigures
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.conformal import PredictionSets
from protolvq.model.evidence.held_out import HeldOut

_TWO_ESTIMATES = (
    "The headline figures judge the way the threshold is chosen: each fold was cut at "
    "a threshold of its own, chosen without that fold's objects. The second estimate "
    "cuts the same predictions at this model's one threshold, as a version with that "
    "fixed threshold reports. It meets the target by construction, being what the "
    "threshold was chosen on. Where the two differ much, the threshold rests on a few "
    "hard cases: check it on another cohort."
)


def at_threshold(outcomes: Outcomes, fold_of: Ints, threshold: float) -> AtThreshold:
    """Cut at one threshold the `outcomes` that each fold cut at its own."""
    _, first_of_fold = np.unique(fold_of, return_index=True)
    fold_thresholds = np.asarray(outcomes.threshold)[first_of_fold]
    performance = outcomes.rescored(outcomes.responsibilities, threshold).performance()
    return AtThreshold(
        fold_thresholds=fold_thresholds.tolist(),
        explanation=_TWO_ESTIMATES,
        **dict(performance),
    )


def guarantee(bundle: Bundle) -> Guarantee | None:
    """State the model's guarantee, if it has one."""
    point = bundle.operating_point
    if point is None or point.confidence is None or point.aim is None:
        return None
    aim = point.aim
    site = bundle.evidence.recalibration
    cohort = "training" if site is None else "the recalibration cohort"
    statement = (
        f"With {100 * point.confidence:g}% confidence, the {aim.figure} is at least "
        f"{100 * aim.target:g}% on new objects like those of {cohort}. "
        f"This is {_basis(bundle)}. "
        "It counts every object by its label, unclassified or not."
    )
    return Guarantee(
        figure=aim.figure,
        target=aim.target,
        confidence=point.confidence,
        exact=site is not None and site.is_separate and site.groups is None,
        statement=statement,
    )


def _basis(bundle: Bundle) -> str:
    """Say how far a guarantee holds, given where its threshold came from."""
    site = bundle.evidence.recalibration
    if site is None:
        if bundle.allows_for_folds:
            basis = "held with a margin for cross-validation"
        else:
            basis = "approximate, since the threshold comes from cross-validation"
        improved = "exact" if bundle.evidence.groups is None else "firmer"
        return f"{basis}; /recalibrate on a separate cohort makes it {improved}"
    if not site.is_separate:
        return "not to be relied on, since that cohort overlaps the training data"
    if site.groups is None:
        return "exact, provided that training saw none of that cohort"
    return (
        "approximate, since the samples of each group were counted together as one case"
    )


def cross_fitted_sets(coverage: float, held_out: HeldOut, fold_of: Ints) -> Bools:
    """Give each fold the sets that the other folds' predictions lead to.

    Their coverage is then measured, and not assumed. The result is objects x classes.
    """
    responsibilities = held_out.responsibilities
    members = np.empty(responsibilities.shape, bool)
    for fold in np.unique(fold_of):
        in_fold = fold_of == fold
        others = ~in_fold
        groups = None if held_out.groups is None else held_out.groups[others]
        sets = PredictionSets.fit(
            coverage, responsibilities[others], held_out.labels[others], groups
        )
        members[in_fold] = sets.members(responsibilities[in_fold])
    return members


def set_figures(
    outcomes: Outcomes, classes: list[str], sets: PredictionSets | None
) -> SetFigures | None:
    """Tell how often the sets held the true class, and how large they were."""
    if sets is None or outcomes.sets is None:
        return None
    objects, truth, weights, groups = outcomes.weighted_rows
    holds_truth = outcomes.sets[objects, truth]
    every_row = np.ones(len(truth), bool)
    coverage = intervals.proportion(holds_truth, every_row, groups, weights)

    per_class = {}
    for code, name in enumerate(classes):
        class_coverage = intervals.proportion(
            holds_truth, truth == code, groups, weights
        )
        per_class[name] = figure(class_coverage)

    sizes = outcomes.sets.sum(axis=1)
    return SetFigures(
        target=sets.coverage,
        coverage=figure(coverage),
        per_class=per_class,
        mean_size=float(sizes.mean()),
        single=float((sizes == 1).mean()),
        empty=float((sizes == 0).mean()),
    )
