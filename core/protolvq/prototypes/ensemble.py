"""Averages several models' scores, each by its merit on objects that it did not see."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, softmax
from protolvq.prototypes.calibration import fit_calibration


class Member(NamedTuple):
    """One model's left-out scores as calibrated logits, which are `slope` times the scores plus an offset."""

    loss: float
    slope: float
    logits: Floats

    @classmethod
    def of(cls, scores: Floats, masses: Floats) -> Self:
        """Calibrate left-out scores."""
        calibration, loss = fit_calibration(scores, masses)
        return cls(
            loss, calibration.gamma, calibration.gamma * scores + calibration.log_pi
        )


def ensemble_weights(
    members: Sequence[Member], patients: int, temperature: float = 3.0
) -> Floats:
    """Give each member's share of the average. All within about `temperature` of the best log likelihood count."""
    return np.asarray(
        softmax(
            np.array([[member.loss for member in members]]) * -patients / temperature
        )[0]
    )
