"""`auto`: the other algorithms' settings that are worth trying on a cohort."""

from protolvq.algorithms.budget import total_budget
from protolvq.algorithms.candidates import Candidates
from protolvq.algorithms.fuzzy import likelihood, snpc
from protolvq.algorithms.median import lvq, soft
from protolvq.algorithms.table import BudgetParams, FSNPCRParams, SoftMedianParams
from protolvq.spaces.cohort import Cohort


def candidates(params: BudgetParams, cohort: Cohort) -> list[Candidates]:
    budget = total_budget(params.max_prototypes, len(cohort.classes))
    families = [soft.candidates(SoftMedianParams(max_prototypes=budget), cohort)]
    if cohort.is_euclidean:
        free = snpc.candidates(FSNPCRParams(epochs=60), cohort, budget // len(cohort.classes))
        families = [likelihood.candidates(), *families, free]
    # With many classes the swap search costs far more than the rest, and the soft vote wins anyway.
    if len(cohort.classes) <= 4:
        sizes = sorted({1, min(3, budget // len(cohort.classes))})
        families.append(Candidates(lvq.fit, [lvq.Setting(size, lvq.SIGMAS[0]) for size in sizes]))
    return families
