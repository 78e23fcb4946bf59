"""`auto`: the other algorithms' settings that are worth trying on a cohort."""

from collections.abc import Iterable

from protolvq.measures.cohort import Cohort
from protolvq.prototypes.budget import PerClass, total_budget
from protolvq.prototypes.candidates import Candidates
from protolvq.prototypes.fuzzy import likelihood, snpc
from protolvq.prototypes.median import joint, lvq, soft
from protolvq.prototypes.table import FSNPCRParams, PanelParams, SoftMedianParams

# With more classes the swap search costs far more than the rest, and the soft vote wins anyway.
_MOST_CLASSES_TO_SWAP = 4
# Only against so few votes do several nearest prototypes per class ever win.
_SMALL_BUDGET = 8
# With fewer objects than this there is nothing to regress on.
_FEWEST_PER_CLASS = 4
# So few features leave a panel nothing to choose, and its teacher costs more than all other families together.
_FEW_FEATURES = 5


def _nearest_prototypes(sizes: Iterable[PerClass]) -> Candidates:
    return Candidates(lvq.fit, [lvq.Setting(size, lvq.SIGMAS[0]) for size in sizes])


def _panel(params: PanelParams, cohort: Cohort) -> list[Candidates]:
    # Imported here, since the teacher's forests take a second to load.
    from protolvq.prototypes.panel import search

    return [search.candidates(params, cohort)]


def candidates(params: PanelParams, cohort: Cohort) -> list[Candidates]:
    """Give the families in order of preference: a later one must be clearly better on the inner folds."""
    if cohort.prefers_panel or params.max_features is not None:
        return _panel(params, cohort)
    n_classes, per_class = len(cohort.classes), params.prototypes_per_class
    budget = total_budget(params.max_prototypes, n_classes, cohort.default_budget)
    several, has_plain_labels = min(3, budget // n_classes), cohort.masses_of_all is None
    if len(cohort) < _FEWEST_PER_CLASS * n_classes and has_plain_labels:
        return [_nearest_prototypes([per_class or 1])]
    if cohort.is_supervised and has_plain_labels:
        # The measure has drawn the classes apart already.
        return [_nearest_prototypes([per_class or several])]
    # The joint style follows local structure better than the local one, but serves only two classes.
    is_joint = n_classes == 2 and per_class is None
    voting = SoftMedianParams(max_prototypes=budget, prototypes_per_class=per_class)
    families = [soft.candidates(voting, cohort, local=not is_joint)]
    if cohort.is_euclidean:
        free = snpc.candidates(
            FSNPCRParams(epochs=60, prototypes_per_class=per_class or "auto"), cohort, budget // n_classes
        )
        families = [*[likelihood.candidates()] * (per_class in (None, 1)), *families, free]
    if is_joint:
        families.append(joint.candidates(budget))
    if n_classes <= _MOST_CLASSES_TO_SWAP and has_plain_labels:
        families.append(
            _nearest_prototypes([per_class] if per_class else sorted({1, several if budget <= _SMALL_BUDGET else 1}))
        )
    return families + (_panel(params, cohort) if cohort.is_euclidean and cohort.values.shape[1] > _FEW_FEATURES else [])
