"""The model that soft-median imitates: ridge regressions on every dissimilarity, averaged by their merit.

Its scores carry far less noise than the labels, so choosing a few prototypes against them overfits less.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from protolvq.algorithms.calibration import fit_calibration
from protolvq.data.arrays import Floats, Ints
from protolvq.data.runtime import Runtime


class Kernel(NamedTuple):
    """exp(-(d / width) ^ power), with d in median dissimilarities."""

    width: float
    power: float

    def __call__(self, dissimilarities: Floats) -> Floats:
        # The cap keeps products of these values out of the slow subnormal range.
        return np.exp(-np.minimum((dissimilarities / self.width) ** self.power, 100))


KERNELS = (
    *(Kernel(width, 1) for width in (2.0, 0.5, 1 / 6)),
    *(Kernel(width, 2) for width in (3.0, 1.4, 0.7, 0.35)),
)
_PENALTIES = (0.01, 0.04, 0.2, 1.0, 5.0, 30.0)
# Regressions within a few units of log likelihood of the best all count.
_AVERAGING_TEMPERATURE = 3.0


class _Opinion(NamedTuple):
    loss: float
    logits: Floats


def _equal_sized_groups(groups: Ints) -> Iterator[Ints]:
    """For each group size, a groups x size array of positions."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        yield order[sizes == size].reshape(-1, size)


def _left_out_residuals(basis: Floats, residuals: Floats, groups: Ints) -> Floats:
    """Each group's residuals had it been left out, where the hat matrix is basis basis' + 1/n."""
    result = np.empty_like(residuals)
    for positions in _equal_sized_groups(groups):
        rows = basis[positions]
        hat = rows @ rows.transpose(0, 2, 1) + 1 / len(basis)
        result[positions] = np.linalg.solve((1 + 1e-9) * np.eye(positions.shape[1]) - hat, residuals[positions])
    return result


def _opinions(features: Floats, labels: Ints, groups: Ints) -> list[_Opinion]:
    targets = np.eye(labels.max() + 1)[labels]
    targets -= targets.mean(axis=0)
    features = features - features.mean(axis=0)
    strengths, directions = np.linalg.eigh(features.T @ features)
    strengths, components = np.maximum(strengths, 0), features @ directions
    # Leaving a group out shifts the mean against its class, which would read as a wrong-way signal.
    mean_shift = _left_out_residuals(np.zeros((len(labels), 1)), targets, groups) - targets
    opinions = []
    for penalty in _PENALTIES:
        basis = components / np.sqrt(strengths + penalty * strengths.mean() + 1e-12)
        fitted = basis @ (basis.T @ targets)
        left_out = targets - _left_out_residuals(basis, targets - fitted, groups) + mean_shift
        calibration, loss = fit_calibration(left_out, labels)
        opinions.append(_Opinion(loss, calibration.gamma * left_out + calibration.log_pi))
    return opinions


def teach(dissimilarities: Floats, labels: Ints, groups: Ints, runtime: Runtime) -> Floats:
    """Centred logits, objects x classes, each with the object's own group left out."""
    by_kernel = runtime.map(lambda kernel: _opinions(kernel(dissimilarities), labels, groups), KERNELS, "teaching")
    opinions = [opinion for each in by_kernel for opinion in each]
    losses = np.array([opinion.loss for opinion in opinions]) * len(np.unique(groups))
    merits = np.exp((losses.min() - losses) / _AVERAGING_TEMPERATURE)
    logits = np.tensordot(merits / merits.sum(), [opinion.logits for opinion in opinions], axes=1)
    return np.asarray(logits - logits.mean(axis=1, keepdims=True))
