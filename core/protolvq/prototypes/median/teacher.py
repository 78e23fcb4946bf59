"""The model that soft-median imitates.

It is an average of ridge regressions on many dissimilarities, weighted by their merit.
Its scores carry far less noise than the labels, so choosing a few prototypes against
them overfits less.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.measures.ridge import LeftOut
from protolvq.model.joint import closeness
from protolvq.prototypes.ensemble import Member, ensemble_weights
from protolvq.runtime.context import Runtime


class Kernel(NamedTuple):
    """exp(-(d / width) ^ power), with d in median dissimilarities."""

    width: float
    power: float

    def __call__(self, dissimilarities: Floats) -> Floats:
        """Turn dissimilarities into closeness, from 0 to 1."""
        return closeness(dissimilarities, self.width, self.power, given_power=1)


KERNELS = (
    Kernel(width=2.0, power=1),
    Kernel(width=0.5, power=1),
    Kernel(width=1 / 6, power=1),
    Kernel(width=3.0, power=2),
    Kernel(width=1.4, power=2),
    Kernel(width=0.7, power=2),
    Kernel(width=0.35, power=2),
)
_PENALTIES = (0.01, 0.04, 0.2, 1.0, 5.0, 30.0)
# Calibration's cost grows with the classes. With more than these, only the penalties of
# least squared error get one.
_CLASSES_WITH_ALL_PENALTIES = 3


def teach(dissimilarities: Floats, left_out: LeftOut, runtime: Runtime) -> Floats:
    """Give the teacher's centred logits, objects x classes.

    `dissimilarities` is objects x landmarks. Each object is scored with its own group
    left out.
    """
    n_classes = left_out.targets.shape[1]
    n_calibrated = max(1, _CLASSES_WITH_ALL_PENALTIES * len(_PENALTIES) // n_classes)

    def members_on(kernel: Kernel) -> list[Member]:
        # Penalties x objects x classes.
        scores = left_out.on_features(kernel(dissimilarities), _PENALTIES)
        errors = ((scores - left_out.targets) ** 2).sum(axis=(1, 2))
        best = np.argsort(errors, kind="stable")[:n_calibrated]
        return [Member.calibrate(scores[index], left_out.masses) for index in best]

    members_by_kernel = runtime.map(members_on, KERNELS, "teaching")
    members = list(chain.from_iterable(members_by_kernel))
    weights = ensemble_weights(members, left_out.group_count)
    logits = np.tensordot(weights, [member.logits for member in members], axes=1)
    return np.asarray(logits - logits.mean(axis=1, keepdims=True))
