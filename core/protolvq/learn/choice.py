"""The rule by which one candidate is chosen, from its answers for held-out objects.

1. Score each candidate by its Brier loss, with all classes counting equally.
2. Admit a pruned candidate, such as a small panel, only if it is shown to lose next to
   nothing against its full model. The card must keep up with it at the classes' true
   sizes too. On vectors, the joint vote must clearly lead. All others are admitted.
3. Of the admitted ones, take the first whose loss is within a margin of the lowest.
   The card goes before all others, but must meet its own family's narrow margin, or
   else lose no more than whole points cost.

The last step is the one-standard-error rule (Breiman et al., 1984), except that the
best candidate's family sets the margin. It is 1 standard error for most, 0.5 for the
joint vote, and 0.25 for a panel. So those two displace a preferred family more easily.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, normalised
from protolvq.prototypes.candidates import Candidate

# A smaller panel may lose this share of the largest one's Brier skill. That must hold
# by so many standard errors, because about ten are tried.
_NEGLIGIBLE_SHARE_OF_SKILL = 0.08
_STANDARD_ERRORS_OF_PROOF = 2.5
# Bands and whole points add about this share to a card's loss, even on ideal data.
_COST_OF_POINTS = 0.02
# Candidates that give the same answers must tie, whatever the rounding.
_ROUNDING = 1e-9


class Standing(NamedTuple):
    """The figures by which one candidate was judged.

    Attributes
    ----------
    skill : float
        Its Brier skill: 0 for equal probabilities for all classes, and 1 at best.
    proven_skill : float
        What it is shown to have at least, given that of its full model.
    needed_skill : float
        It is admitted where `proven_skill` reaches this.
    """

    skill: float
    proven_skill: float
    needed_skill: float


class Choice(NamedTuple):
    """The chosen candidate's index, and every candidate's standing."""

    best: int
    standings: list[Standing]


def choose(
    candidates: Sequence[Candidate], responsibilities: Sequence[Floats], masses: Floats
) -> Choice:
    """Choose the preferred candidate among those as good as the best.

    Parameters
    ----------
    candidates : sequence of Candidate
        The preferred ones first.
    responsibilities : sequence of ndarray
        For each candidate, held-out objects x classes probabilities.
    masses : ndarray
        The truth about the same objects, as in `Cohort.masses`.
    """
    losses = _balanced_brier_losses(responsibilities, masses)
    standings = _standings(candidates, losses, masses)
    is_admitted = np.array(list(map(_is_admitted, candidates, standings)))
    is_yardstick = np.array([candidate.is_yardstick for candidate in candidates])
    for card in np.flatnonzero(is_yardstick).tolist():
        full = responsibilities[_full_models(candidates)[card]]
        is_admitted[card] &= _keeps_up(responsibilities[card], full, masses)
    for index, candidate in enumerate(candidates):
        lead = candidate.family.must_lead_by
        if lead is not None:
            is_rival = is_admitted & (np.arange(len(candidates)) != index)
            is_admitted[index] = _leads(losses[index], losses[is_rival], lead)
    mean_losses = np.where(is_admitted, losses.mean(axis=1), np.inf)
    best = int(mean_losses.argmin())

    # All candidates answered the same objects, so the differences are paired.
    behind_best = losses - losses[best]
    own_margins = [candidate.family.margin for candidate in candidates]
    margins = np.where(is_yardstick, own_margins, own_margins[best])
    allowed = margins * _standard_error(behind_best) + _ROUNDING
    for_points = np.where(is_yardstick, _COST_OF_POINTS * mean_losses[best], 0)
    allowed = np.maximum(allowed, for_points)
    is_as_good = is_admitted & (behind_best.mean(axis=1) <= allowed)
    if (is_as_good & is_yardstick).any():
        is_as_good &= is_yardstick
    return Choice(int(is_as_good.argmax()), standings)


def _is_admitted(candidate: Candidate, standing: Standing) -> bool:
    if candidate.is_yardstick and not candidate.family.offers_yardstick:
        return False
    return standing.proven_skill >= standing.needed_skill


def _leads(losses: Floats, of_rivals: Floats, standard_errors: float) -> bool:
    """Tell whether a candidate is so far ahead of the best of its rivals."""
    best_rival = of_rivals[[of_rivals.mean(axis=1).argmin()]]
    leads = best_rival - losses
    return bool(leads.mean() > standard_errors * _standard_error(leads)[0])


def _keeps_up(card: Floats, panel: Floats, masses: Floats) -> bool:
    """Tell whether a card's plain Brier loss is as good as a panel's.

    A card's top band is wide. The balanced loss hardly shows that, but of a rare class
    it then tells the surest cases less well from the others.
    """
    weights = masses.sum(axis=1)
    truth = masses / weights[:, None]

    def loss(responsibilities: Floats) -> float:
        squared_errors = ((responsibilities - truth) ** 2).sum(axis=1)
        return float((squared_errors * weights).mean())

    return loss(card) <= (1 + _COST_OF_POINTS) * loss(panel) + _ROUNDING


def _standard_error(differences: Floats) -> Floats:
    """Give the standard error of each row's mean."""
    return np.asarray(differences.std(axis=1) / np.sqrt(differences.shape[1]))


def _balanced_brier_losses(
    responsibilities: Sequence[Floats], masses: Floats
) -> Floats:
    """Give candidates x objects Brier losses, as if all classes were equally common.

    Otherwise a model that gives up on a rare class's harder cases would win. With n_c
    for the size of class c, and N for all objects:

        q_c  = p_c / n_c, scaled to add up to 1
        loss = N / n_(own class) * sum_c (q_c - truth_c)^2

    So a row's mean is the sum, over the classes, of each one's mean Brier score. With
    votes or weights, n_c is the class's total mass, the truth is the shares of the
    votes, and 1 / n_(own class) becomes sum_c mass_c / n_c.
    """
    truth = normalised(masses.copy())
    inverse_class_sizes = 1 / masses.sum(axis=0)
    balanced = np.array(responsibilities) * inverse_class_sizes
    balanced /= balanced.sum(axis=2, keepdims=True)
    squared_errors = ((balanced - truth) ** 2).sum(axis=2)
    return np.asarray(squared_errors * len(masses) * (masses @ inverse_class_sizes))


def _standings(
    candidates: Sequence[Candidate], losses: Floats, masses: Floats
) -> list[Standing]:
    """Judge each candidate against its full model.

    Among many small panels, one often looks as good as the largest by chance. So the
    burden of proof lies on the small one. A candidate that was not cut down from
    another is its own full model, and always passes.
    """
    # The balanced losses take the classes' sizes out, so these count as equal shares.
    class_shares = np.broadcast_to(masses.mean(axis=0), masses.shape)
    chance_loss = _balanced_brier_losses([class_shares], masses).mean()
    chance_loss = max(chance_loss, _ROUNDING)
    skills = 1 - losses.mean(axis=1) / chance_loss

    full_models = _full_models(candidates)
    full_skills = skills[full_models]
    doubts = _standard_error(losses - losses[full_models]) / chance_loss
    proven = skills - _STANDARD_ERRORS_OF_PROOF * doubts
    needed = full_skills - _NEGLIGIBLE_SHARE_OF_SKILL * np.maximum(full_skills, 0)
    figures = zip(skills.tolist(), proven.tolist(), needed.tolist(), strict=True)
    return [Standing(*of_candidate) for of_candidate in figures]


def _full_models(candidates: Sequence[Candidate]) -> list[int]:
    """Give, for each candidate, the index of the one that it was cut down from."""
    indices = []
    for index, (family, setting_index) in enumerate(candidates):
        if family.is_pruned:
            first_of_family = index - setting_index
            indices.append(first_of_family + len(family.settings) - 1)
        else:
            indices.append(index)
    return indices
