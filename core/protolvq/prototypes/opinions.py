"""Averages several models' scores, each by its merit on objects that it did not see."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, softmax
from protolvq.prototypes.calibration import fit_calibration


class Opinion(NamedTuple):
    """One model's left-out scores as calibrated logits, which are `slope` times the scores plus an offset."""

    loss: float
    slope: float
    logits: Floats

    @classmethod
    def of(cls, scores: Floats, masses: Floats) -> Self:
        """Calibrate left-out scores."""
        calibration, loss = fit_calibration(scores, masses)
        return cls(loss, calibration.gamma, calibration.gamma * scores + calibration.log_pi)


def merits(opinions: Sequence[Opinion], patients: int, temperature: float = 3.0) -> Floats:
    """Give each opinion's share of the average. All within about `temperature` of the best log likelihood count."""
    return np.asarray(softmax(np.array([[opinion.loss for opinion in opinions]]) * -patients / temperature)[0])
