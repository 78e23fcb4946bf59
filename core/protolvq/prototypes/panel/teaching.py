"""What the teacher and each of its members give."""

from typing import NamedTuple

from protolvq.dataset.arrays import Floats


class Teaching(NamedTuple):
    """What the teacher, or one member of it, has to say.

    Attributes
    ----------
    logits : ndarray
        The rows that it was asked about x classes.
    held_out : ndarray
        Training objects x classes logits, from fits without the object's patient.
    importances : ndarray
        How much each marker counted.
    """

    logits: Floats
    held_out: Floats
    importances: Floats
