"""The model that soft-median imitates: ridge regressions on many dissimilarities, averaged by their merit.

Its scores carry far less noise than the labels, so choosing a few prototypes against them overfits less.
"""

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
        return closeness(dissimilarities, *self, given_power=1)


KERNELS = (
    *(Kernel(width, 1) for width in (2.0, 0.5, 1 / 6)),
    *(Kernel(width, 2) for width in (3.0, 1.4, 0.7, 0.35)),
)
_PENALTIES = (0.01, 0.04, 0.2, 1.0, 5.0, 30.0)


def teach(dissimilarities: Floats, left_out: LeftOut, runtime: Runtime) -> Floats:
    """Centred logits, objects x classes, each with the object's own group left out."""
    # Calibration's cost grows with the classes, so with many only the penalties of least squared error get one.
    calibrated = max(1, 3 * len(_PENALTIES) // left_out.targets.shape[1])

    def members_on(kernel: Kernel) -> list[Member]:
        scores = left_out.on_features(kernel(dissimilarities), _PENALTIES)
        errors = ((scores - left_out.targets) ** 2).sum(axis=(1, 2))
        return [
            Member.of(scores[index], left_out.masses)
            for index in np.argsort(errors, kind="stable")[:calibrated]
        ]

    members = [
        member
        for each in runtime.map(members_on, KERNELS, "teaching")
        for member in each
    ]
    logits = np.tensordot(
        ensemble_weights(members, left_out.group_count),
        [member.logits for member in members],
        axes=1,
    )
    return np.asarray(logits - logits.mean(axis=1, keepdims=True))
