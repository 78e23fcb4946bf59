"""`auto`: the other algorithms' settings that are worth trying on a cohort."""

from protolvq.measures.cohort import Cohort
from protolvq.prototypes.budget import total_budget
from protolvq.prototypes.candidates import Candidates
from protolvq.prototypes.fuzzy import likelihood, snpc
from protolvq.prototypes.median import joint, lvq, soft
from protolvq.prototypes.table import BudgetParams, FSNPCRParams, SoftMedianParams

# With more classes the swap search costs far more than the rest, and the soft vote wins anyway.
_MOST_CLASSES_TO_SWAP = 4
# Only against so few votes do several nearest prototypes per class ever win.
_SMALL_BUDGET = 8


def _nearest_prototypes(sizes: set[int]) -> Candidates:
    return Candidates(lvq.fit, [lvq.Setting(size, lvq.SIGMAS[0]) for size in sorted(sizes)])


def candidates(params: BudgetParams, cohort: Cohort) -> list[Candidates]:
    """Give the families in order of preference: a later one must be clearly better on the inner folds."""
    n_classes = len(cohort.classes)
    budget = total_budget(params.max_prototypes, n_classes)
    several = min(3, budget // n_classes)
    if cohort.is_supervised:
        # The measure has drawn the classes apart already.
        return [_nearest_prototypes({several})]
    is_guided = cohort.opinion is not None
    # The joint style follows local structure better than the local one, but serves only two classes.
    families = [soft.candidates(SoftMedianParams(max_prototypes=budget), cohort, local=n_classes > 2 and not is_guided)]
    if is_guided:
        # Whatever is fitted to the labels again only adds noise to the measure's own opinion.
        return families
    if cohort.is_euclidean:
        free = snpc.candidates(FSNPCRParams(epochs=60), cohort, budget // n_classes)
        families = [likelihood.candidates(), *families, free]
    if n_classes == 2:
        families.append(joint.candidates(budget))
    if n_classes <= _MOST_CLASSES_TO_SWAP:
        families.append(_nearest_prototypes({1, several} if budget <= _SMALL_BUDGET else {1}))
    return families
