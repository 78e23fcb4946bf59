"""Tells whether the objects that bear the prototypes' ids are the same patients.

A patient who is measured again lies nearer to their own prototype than others of their
class do. A stranger with the same id has any rank among them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from protolvq.dataset.arrays import Floats, Ints

_SIGNIFICANCE = 1e-3


def are_same_patients(
    ids: Sequence[str], labels: Ints, rows: Floats, prototype_ids: Sequence[str]
) -> bool:
    """Tell whether namesakes are nearer to their prototypes than chance explains.

    Parameters
    ----------
    ids, labels : sequence
        A cohort's ids, and its classes as codes.
    rows : ndarray
        The cohort's objects x prototypes dissimilarities.
    prototype_ids : sequence of str
        One for each column of `rows`.
    """
    row_of = {name: row for row, name in enumerate(ids)}
    p_values = []
    for column, name in enumerate(prototype_ids):
        if name in row_of:
            namesake = row_of[name]
            of_its_class = rows[labels == labels[namesake], column]
            p_values.append((of_its_class <= rows[namesake, column]).mean())
    if not p_values:
        return False
    # Fisher's method: -2 sum(ln p) is chi-squared, with two degrees of freedom per p.
    statistic = -2 * np.log(p_values).sum()
    return bool(chdtrc(2 * len(p_values), statistic) < _SIGNIFICANCE)
