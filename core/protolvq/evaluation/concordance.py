"""How often, of two patients, the one with the higher risk had the event first.

Only events by the horizon count. Each pair is weighted by the inverse probability that
it was not censored (Uno et al., 2011). A patient with a competing event never has the
event, and so counts as later than every event (Wolbers et al., 2014).
"""

from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.follow_up import CENSORED, COMPETING, FollowUp
from protolvq.evaluation.intervals import student_quantile, sum_of_squares, units_among
from protolvq.evaluation.roc import Estimate, area_interval


class _Side(NamedTuple):
    """The patients on one side of some pairs.

    A pair is one of each side, where the second's key is the larger. It is concordant
    where the second's rank is the lower. Its weight is the product of theirs.
    """

    patients: Ints
    keys: Ints
    ranks: Ints
    weights: Floats

    def mirrored(self, n_ranks: int) -> Self:
        """Turn both orders round, so that the two sides change places."""
        return self._replace(keys=-self.keys, ranks=n_ranks - 1 - self.ranks)


def _weight_above(
    second: _Side, blocks: Ints, of_first: Ints, first_keys: Ints
) -> Floats:
    """For each first patient, add up the second ones of a block with a larger key."""
    span = 2 * max(np.abs(second.keys).max(), np.abs(first_keys).max()) + 2
    codes = blocks * span + second.keys
    order = np.argsort(codes)
    codes = codes[order]
    running = np.append(0, second.weights[order].cumsum())
    start = codes.searchsorted(of_first * span + first_keys, side="right")
    end = codes.searchsorted(of_first * span + span // 2)
    return np.asarray(running[end] - running[start])


def _pair_sums(first: _Side, second: _Side, n_ranks: int) -> Floats:
    """Give 2 x first patients: the weight of each one's concordant pairs, and of all.

    The lower ranks are one block for each bit that is set in a rank, as in a Fenwick
    tree, so no pair is ever listed. A tie counts half.
    """

    def in_block(bit: int, blocks: Ints) -> Floats:
        return _weight_above(second, second.ranks >> bit, blocks, first.keys)

    n_bits = n_ranks.bit_length()
    concordant = in_block(0, first.ranks) / 2
    for bit in range(n_bits):
        blocks = first.ranks >> bit
        is_set = blocks % 2 == 1
        concordant += np.where(is_set, in_block(bit, blocks - 1), 0)
    every_pair = in_block(n_bits, first.ranks >> n_bits)
    return np.array([concordant, every_pair]) * first.weights


def concordance(
    follow_up: FollowUp, risks: Floats, groups: Ints | None, sampling: Floats
) -> Estimate:
    """Give the concordance, with the interval of a U-statistic.

    `sampling` weights the patients further.
    """
    levels, ranks = np.unique(risks, return_inverse=True)
    n_ranks = len(levels)
    # Whoever is censored at the time of an event has outlived it.
    half_steps = np.where(follow_up.ends == CENSORED, 1, 0)
    keys = 2 * follow_up.losses.ranks + half_steps
    weights = follow_up.weights

    def side(is_in: Bools, own_keys: Ints, own_weights: Floats) -> _Side:
        patients = np.flatnonzero(is_in)
        of_patients = own_weights[patients] * sampling[patients]
        return _Side(patients, own_keys[patients], ranks[patients], of_patients)

    has_event = follow_up.has_event
    everyone = np.ones(len(risks), bool)
    still_followed = (
        side(has_event, keys, weights**2),
        side(everyone, keys, np.ones(len(risks))),
    )
    competed_before = (
        side(has_event, -keys - 1, weights),
        side(follow_up.ended_by(COMPETING), -keys, weights),
    )

    # Every pair is counted twice, once for each of its patients.
    sums = np.zeros((2, len(risks)))
    for first, second in (still_followed, competed_before):
        if len(first.patients) and len(second.patients):
            sums[:, first.patients] += _pair_sums(first, second, n_ranks)
            mirrored = second.mirrored(n_ranks), first.mirrored(n_ranks)
            sums[:, second.patients] += _pair_sums(*mirrored, n_ranks)
    concordant, every_pair = sums
    if not every_pair.any():
        return Estimate(None)

    value = float(np.clip(concordant.sum() / every_pair.sum(), 0, 1))
    terms = 2 * (concordant - value * every_pair) / every_pair.sum()
    n_events = units_among(has_event, groups)
    n_others = max(units_among(~has_event, groups), 1)
    variance = sum_of_squares(terms, groups) if n_events > 1 else 0.0
    return area_interval(
        value, variance, n_events, n_others, student_quantile(n_events)
    )
