"""`auto`: which of the other algorithms to try on a cohort, and with what settings.

The kind of input declares the families that suit it; `measures/families.py` has the
table. This module narrows them down to those that the request and the labels allow.
`learn/selection.py` then cross-validates their settings, and chooses one.

`auto` has the parameters of a panel, since those include all that it passes on.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.families import PANEL_ONLY, FamilyName
from protolvq.prototypes.budget import PerClass, total_budget
from protolvq.prototypes.candidates import ModelFamily
from protolvq.prototypes.fuzzy import likelihood, snpc
from protolvq.prototypes.median import joint, lvq, soft
from protolvq.prototypes.table import FSNPCRParams, PanelParams, SoftMedianParams

# With fewer objects in an average class, the votes have nothing to regress on.
_FEWEST_PER_CLASS = 4
# With more classes the swap search costs far more than the rest, and the soft vote
# wins anyway.
_MOST_CLASSES_TO_SWAP = 4
# Only against so few votes do several nearest prototypes per class ever win.
_SMALL_BUDGET = 8
_SEVERAL_PER_CLASS = 3
# A fixed number, since trying several would multiply the time that `auto` takes.
_FSNPC_EPOCHS = 60
# In standard errors. On vectors, models of half its cost are mostly as good.
_LEAD_OF_JOINT_VOTE = 2.0


def candidates(params: PanelParams, cohort: MeasuredCohort) -> list[ModelFamily]:
    """List the families to try, each with its settings, the preferred one first."""
    asks_for_markers = params.max_features or params.required_features
    if asks_for_markers or cohort.families == PANEL_ONLY:
        return [_panel(params, cohort)]

    is_tiny = len(cohort) < _FEWEST_PER_CLASS * len(cohort.classes)
    if is_tiny and cohort.has_plain_labels:
        return [_median_roc_lvq([params.prototypes_per_class or 1])]

    return [
        _SETTINGS_OF[family](params, cohort)
        for family in cohort.families
        if _is_allowed(family, params, cohort)
    ]


def _is_allowed(
    family: FamilyName, params: PanelParams, cohort: MeasuredCohort
) -> bool:
    """Tell whether a family can serve this request, on these labels."""
    n_classes = len(cohort.classes)
    per_class = params.prototypes_per_class
    match family:
        case FamilyName.LIKELIHOOD:
            # It always has one prototype for each class.
            return per_class in (None, 1)
        case FamilyName.JOINT_VOTE:
            # It serves two classes only, and divides the prototypes as it sees fit.
            return n_classes == 2 and per_class is None
        case FamilyName.NEAREST:
            # The swap search takes neither uncertain labels nor weights.
            return cohort.has_plain_labels and n_classes <= _MOST_CLASSES_TO_SWAP
        case _:
            return True


def _budget(params: PanelParams, cohort: MeasuredCohort) -> int:
    """Give the most prototypes that a model may have, in all classes together."""
    n_classes = len(cohort.classes)
    return total_budget(params.max_prototypes, n_classes, cohort.default_budget)


def _budget_per_class(params: PanelParams, cohort: MeasuredCohort) -> int:
    return _budget(params, cohort) // len(cohort.classes)


def _median_roc_lvq(sizes: Iterable[PerClass]) -> ModelFamily:
    """Give one setting for each size, all with the first width of the sigmoid."""
    settings = [lvq.Setting(size, lvq.SIGMAS[0]) for size in sizes]
    return ModelFamily(lvq.fit, settings)


def _likelihood(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    return likelihood.candidates()


def _soft_vote(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    own_params = SoftMedianParams(
        max_prototypes=_budget(params, cohort),
        prototypes_per_class=params.prototypes_per_class,
    )
    # The joint vote follows local structure better than the soft vote's local style.
    is_declared = FamilyName.JOINT_VOTE in cohort.families
    has_joint_vote = is_declared and _is_allowed(FamilyName.JOINT_VOTE, params, cohort)
    return soft.candidates(own_params, cohort, local=not has_joint_vote)


def _fsnpc_r(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    own_params = FSNPCRParams(
        epochs=_FSNPC_EPOCHS, prototypes_per_class=params.prototypes_per_class or "auto"
    )
    return snpc.candidates(own_params, cohort, _budget_per_class(params, cohort))


def _joint_vote(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    family = joint.candidates(_budget(params, cohort))
    has_cheap_rival = FamilyName.LIKELIHOOD in cohort.families
    if has_cheap_rival:
        return replace(family, must_lead_by=_LEAD_OF_JOINT_VOTE)
    return family


def _nearest(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    if params.prototypes_per_class:
        return _median_roc_lvq([params.prototypes_per_class])
    several = min(_SEVERAL_PER_CLASS, _budget_per_class(params, cohort))
    if several > 1 and _budget(params, cohort) <= _SMALL_BUDGET:
        return _median_roc_lvq([1, several])
    return _median_roc_lvq([1])


def _several_nearest(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    several = min(_SEVERAL_PER_CLASS, _budget_per_class(params, cohort))
    return _median_roc_lvq([params.prototypes_per_class or several])


def _panel(params: PanelParams, cohort: MeasuredCohort) -> ModelFamily:
    # Imported here, since the teacher's forests take a second to load.
    from protolvq.prototypes import distilled

    # A request that sets the size of a panel gets a panel.
    sizes = (params.max_features, params.max_prototypes, params.prototypes_per_class)
    return replace(distilled.panels(params, cohort), offers_yardstick=not any(sizes))


_SETTINGS_OF: dict[FamilyName, Callable[[PanelParams, MeasuredCohort], ModelFamily]] = {
    FamilyName.LIKELIHOOD: _likelihood,
    FamilyName.SOFT_VOTE: _soft_vote,
    FamilyName.FSNPC_R: _fsnpc_r,
    FamilyName.JOINT_VOTE: _joint_vote,
    FamilyName.NEAREST: _nearest,
    FamilyName.SEVERAL_NEAREST: _several_nearest,
    FamilyName.PANEL: _panel,
}
