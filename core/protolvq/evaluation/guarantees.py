"""The parts of a report on what was asked of the model: a target, a guarantee, or the coverage of its sets."""

import numpy as np

from protolvq.dataset.arrays import Bools
from protolvq.evaluation import intervals
from protolvq.evaluation.outcomes import Outcomes, figure
from protolvq.evaluation.report_types import AtThreshold, Guarantee, SetFigures
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.conformal import PredictionSets
from protolvq.model.evidence.held_out import HeldOut

_TWO_ESTIMATES = (
    "The headline figures judge the way the threshold is chosen: each fold was cut at a threshold of its own, chosen "
    "without that fold's objects. The second estimate cuts the same predictions at this model's one threshold, as a "
    "version with that fixed threshold reports. It meets the target by construction, being what the threshold was "
    "chosen on. Where the two differ much, the threshold rests on a few hard cases: check it on another cohort."
)


def at_threshold(
    by_fold: Outcomes, fold_thresholds: list[float], threshold: float
) -> AtThreshold:
    """Cut the same held-out predictions at one threshold."""
    performance = by_fold.rescored(by_fold.responsibilities, threshold).performance()
    return AtThreshold(
        fold_thresholds=fold_thresholds, explanation=_TWO_ESTIMATES, **dict(performance)
    )


def guarantee(bundle: Bundle) -> Guarantee | None:
    """State the model's guarantee, if it has one."""
    point, site = bundle.operating_point, bundle.evidence.recalibration
    if point is None or point.confidence is None or point.aim is None:
        return None
    (name, target), groups = point.aim, (site or bundle.evidence).groups
    exact = site is not None and site.is_separate and groups is None
    if site is None:
        basis = "approximate, since the threshold comes from cross-validation; /recalibrate on a separate cohort"
        if bundle.allows_for_folds:
            basis = "held with a margin for cross-validation; /recalibrate on a separate cohort"
        basis += " makes it exact" if groups is None else " makes it firmer"
    elif not site.is_separate:
        basis = "not to be relied on, since that cohort overlaps the training data"
    elif exact:
        basis = "exact, provided that training saw none of that cohort"
    else:
        basis = "approximate, since the samples of each group were counted together as one case"
    statement = (
        f"With {100 * point.confidence:g}% confidence, the {name} is at least {100 * target:g}% on new objects like "
        f"those of {'training' if site is None else 'the recalibration cohort'}. This is {basis}. "
        "It counts every object by its label, unclassified or not."
    )
    return Guarantee(
        figure=name,
        target=target,
        confidence=point.confidence,
        exact=exact,
        statement=statement,
    )


def crossed_sets(coverage: float, known: HeldOut, fold_of: np.ndarray) -> Bools:
    """Give each fold the sets that the other folds' predictions lead to, so that coverage is measured, not assumed."""
    members = np.empty(known.responsibilities.shape, bool)
    for fold in np.unique(fold_of):
        kept = fold_of != fold
        groups = None if known.groups is None else known.groups[kept]
        sets = PredictionSets.fit(
            coverage, known.responsibilities[kept], known.labels[kept], groups
        )
        members[~kept] = sets.members(known.responsibilities[~kept])
    return members


def set_figures(
    outcomes: Outcomes, classes: list[str], sets: PredictionSets | None
) -> SetFigures | None:
    """Tell how often the sets held the true class, and how large they were."""
    if sets is None or outcomes.sets is None:
        return None
    held, sizes = (
        outcomes.sets[np.arange(len(outcomes.truth)), outcomes.truth],
        outcomes.sets.sum(axis=1),
    )
    return SetFigures(
        target=sets.coverage,
        coverage=figure(
            intervals.proportion(held, np.ones(len(held), bool), outcomes.groups)
        ),
        per_class={
            name: figure(
                intervals.proportion(held, outcomes.truth == code, outcomes.groups)
            )
            for code, name in enumerate(classes)
        },
        mean_size=float(sizes.mean()),
        single=float((sizes == 1).mean()),
        empty=float((sizes == 0).mean()),
    )
