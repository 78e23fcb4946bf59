"""The joint vote's regression of two classes' labels on positions.

It is an average of kernel ridge regressions, weighted by their merit.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.measures.ridge import LeftOut
from protolvq.model.joint import closeness
from protolvq.prototypes.ensemble import Member, ensemble_weights
from protolvq.prototypes.median.sampling import typical_size
from protolvq.prototypes.median.teacher import Kernel
from protolvq.runtime.context import Runtime

# A regression with a smaller share of the average is dropped.
_SMALLEST_SHARE = 0.03

# Kernels, with widths in median distances, and the penalties to try with each.
KernelGrid = dict[Kernel, tuple[float, ...]]


class KernelRidge(NamedTuple):
    """A fitted regression, whose log odds at a position z are a constant plus f(z).

        f(z) = sum_k sum_a weights[k, a] * kernels[k](|z - positions[a]|)

    Attributes
    ----------
    kernels : list of Kernel
        With widths in the positions' units.
    weights : ndarray of shape (n_kernels, n_objects)
    grams : list of ndarray of shape (n_objects, n_objects)
        Each kernel's values among the positions.
    left_out_logits : ndarray of shape (n_objects, 2)
        Each object's logits with its own group left out.
    """

    kernels: list[Kernel]
    weights: Floats
    grams: list[Floats]
    left_out_logits: Floats

    def terms(self) -> Iterator[tuple[Kernel, Floats, Floats]]:
        """Give each kernel with its weights and its Gram matrix."""
        return zip(self.kernels, self.weights, self.grams, strict=True)


class _Solution(NamedTuple):
    """The regression with one kernel and one penalty. `weights` are per object."""

    kernel_index: int
    member: Member
    weights: Floats


def fit_kernel_ridge(
    positions: Floats, left_out: LeftOut, grid: KernelGrid, runtime: Runtime
) -> KernelRidge:
    """Regress the labels on objects x axes with each setting of `grid`, and average."""
    squared = _squared_distances(positions)
    median = np.sqrt(typical_size(squared))
    kernels = [Kernel(float(width * median), power) for width, power in grid]
    penalties = list(grid.values())

    def solve(index: int) -> tuple[Floats, list[_Solution]]:
        gram = closeness(squared, kernels[index].width, kernels[index].power)
        solutions = []
        for penalty in penalties[index]:
            scores, by_class = left_out.on_kernel(gram, penalty)
            member = Member.calibrate(scores, left_out.masses)
            solutions.append(_Solution(index, member, by_class[:, 1] - by_class[:, 0]))
        return gram, solutions

    results = runtime.map(solve, range(len(kernels)), "weighing positions")
    grams = [gram for gram, _ in results]
    solutions = chain.from_iterable(solutions for _, solutions in results)
    return _average(kernels, grams, list(solutions), left_out.group_count)


def _average(
    kernels: list[Kernel],
    grams: list[Floats],
    solutions: list[_Solution],
    n_groups: int,
) -> KernelRidge:
    """Average the solutions by their merit, and drop the kernels that get no share."""
    merits = ensemble_weights([solution.member for solution in solutions], n_groups)
    # Each kernel that is kept slows every prediction. Subtracting, unlike cutting off,
    # leaves rounding no say.
    merits = np.maximum(merits - _SMALLEST_SHARE, 0)
    shares = merits / merits.sum()

    n_objects = len(grams[0])
    weights = np.zeros((len(kernels), n_objects))
    logits = np.zeros((n_objects, 2))
    in_use = set()
    for share, solution in zip(shares, solutions, strict=True):
        member = solution.member
        weights[solution.kernel_index] += share * member.slope * solution.weights
        logits += share * member.logits
        if share > 0:
            in_use.add(solution.kernel_index)

    kept = sorted(in_use)
    return KernelRidge(
        kernels=[kernels[index] for index in kept],
        weights=weights[kept],
        grams=[grams[index] for index in kept],
        left_out_logits=logits,
    )


def _squared_distances(positions: Floats) -> Floats:
    """Give objects x objects in single precision, as one product.

    |a - b|^2 = (a, |a|^2, 1) . (-2 b, 1, |b|^2)
    """
    norms = (positions**2).sum(axis=1, keepdims=True)
    # Rounding would leave twins slightly apart, and a root would magnify that. Smaller
    # norms put them below 0.
    norms *= 1 - 1e-13
    ones = np.ones((len(positions), 1))
    left = np.hstack([positions, norms, ones])
    right = np.hstack([-2 * positions, ones, norms])
    return np.asarray(np.maximum(left @ right.T, 0, dtype=np.float32))
