"""Averages several models' scores, each by its merit on objects that it did not see."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, softmax
from protolvq.prototypes.calibration import fit_calibration


class Member(NamedTuple):
    """One model's left-out scores, calibrated.

    Attributes
    ----------
    loss : float
        The calibration's loss per object.
    slope : float
        The factor that takes scores to logits.
    logits : ndarray of shape (n_objects, n_classes)
        `slope` times the scores, plus an offset for each class.
    """

    loss: float
    slope: float
    logits: Floats

    @classmethod
    def calibrate(cls, scores: Floats, masses: Floats) -> Self:
        """Calibrate left-out scores. Both arguments are objects x classes."""
        calibration, loss = fit_calibration(scores, masses)
        logits = calibration.gamma * scores + calibration.log_pi
        return cls(loss=loss, slope=calibration.gamma, logits=logits)


def ensemble_weights(
    members: Sequence[Member], patients: int, temperature: float = 3.0
) -> Floats:
    """Give each member's share of the average.

    The shares are softmax(-patients * loss / temperature), so all members count whose
    log likelihood is within about `temperature` of the best.
    """
    losses = np.array([member.loss for member in members])
    log_likelihoods = losses * -patients
    shares = softmax(log_likelihoods[None, :] / temperature)
    return np.asarray(shares[0])
