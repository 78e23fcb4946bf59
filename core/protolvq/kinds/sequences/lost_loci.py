"""Notices a profile whose label rests on loci that it lacks.

Distances count only the loci that are there. Without the telling ones, the others still
give an answer, and it can be a confident one.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Ints
from protolvq.kinds.sequences.alleles import Profile
from protolvq.kinds.sequences.measures import Hamming
from protolvq.measures.base import object_array
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array, require

_REASON = (
    "It lacks loci that every training profile had, and could get another label with "
    "them."
)


@dataclass(frozen=True, eq=False)
class LostLociCheck(Check, tag="lost-loci"):
    """Flags a profile that another class's alleles, in its gaps, would turn.

    Attributes
    ----------
    always_typed : ndarray
        For each locus, 1 if no training profile lacked it. Gaps at the others are
        ordinary, and validation has met them.
    """

    measure: Hamming
    always_typed: Annotated[Ints, Array("loci", 0, 1, np.int64)]

    @classmethod
    def fit(cls, values: np.ndarray, measure: Hamming) -> Self:
        """Learn from training profiles which loci are never missing."""
        always_typed = measure.encode(values).all(axis=0)
        return cls(measure, np.asarray(always_typed, np.int64))

    def flags(self, objects: Measured) -> Flags:
        is_missing = self.measure.encode(objects.values) == 0
        require(is_missing.shape[1] == len(self.always_typed), "always_typed")
        is_lost = is_missing & (self.always_typed == 1)
        suspects = np.flatnonzero(is_lost.any(axis=1))
        if not len(suspects):
            return Flags({})

        profiles = objects.values[suspects]
        labels = objects.respond(profiles).argmax(axis=1)
        rivals = _rivals(objects, profiles, labels)
        completed = object_array(map(_completed, profiles, is_lost[suspects], rivals))
        is_turned = objects.respond(completed).argmax(axis=1) != labels
        return Flags(dict.fromkeys(suspects[is_turned].tolist(), _REASON))


def _rivals(objects: Measured, profiles: np.ndarray, labels: Ints) -> np.ndarray:
    """Give for each profile the nearest prototype that gets another label."""
    prototypes = objects.space.cases()
    assert prototypes is not None
    prototype_labels = objects.respond(prototypes).argmax(axis=1)
    is_rival = prototype_labels != labels[:, None]
    distances = np.where(is_rival, objects.space.measure(profiles), np.inf)
    return np.asarray(prototypes[distances.argmin(axis=1)])


def _completed(profile: Profile, is_lost: Bools, donor: Profile) -> Profile:
    """Give a profile with the donor's alleles at its lost loci."""
    loci = zip(profile, donor, is_lost, strict=True)
    return tuple(donated if lost else own for own, donated, lost in loci)
