"""A model version as one caller meets it, and what that caller calls its prototypes."""

from collections.abc import Collection
from typing import NamedTuple

from protolvq.errors import InvalidInputError
from protolvq.kinds.inputs import receiver
from protolvq.measures.space import ModelNames, Space
from protolvq.model.bundle import Bundle


class Target(NamedTuple):
    """A model version, as one caller meets it.

    Attributes
    ----------
    ref : str
        What replies and messages call this version.
    pinned : bool
        Whether the caller named exactly this version.
    shows_cases : bool
        Whether the caller may see the ids and data of the training objects that are
        prototypes.
    is_logged : bool
        Whether its answers are to be kept.
    """

    bundle: Bundle
    ref: str
    pinned: bool
    shows_cases: bool = True
    is_logged: bool = False

    @property
    def withholds_cases(self) -> bool:
        """Whether the model holds real objects, which this caller may not see."""
        return not self.shows_cases and self.bundle.holds_cases

    @property
    def prototype_ids(self) -> list[str]:
        """What replies to this caller call the prototypes."""
        if self.withholds_cases:
            return self.bundle.case_numbers
        return self.bundle.prototype_ids

    @property
    def names(self) -> ModelNames:
        """The names by which this caller knows the model."""
        return self.names_of_cases(numbered=self.withholds_cases)

    def names_of_cases(self, *, numbered: bool) -> ModelNames:
        """Give the model's names, with its cases' numbers or their training ids."""
        names = self.bundle.names(self.ref, pinned=self.pinned)
        if not numbered:
            return names
        return names._replace(prototypes=self.bundle.case_numbers, ids_generated=True)

    def names_among(self, offered: Collection[object], *, partial: bool) -> ModelNames:
        """Tell whether a request calls the cases by their ids or by their numbers.

        Names count where all of them are `offered`, or some in a `partial` request.
        A caller who may not see the ids must always offer them all, so that no reply
        confirms a single guess, and no message lists the others.
        """
        own = self.names
        if not self.bundle.holds_cases:
            return own
        other = self.names_of_cases(numbered=not self.withholds_cases)
        places = []
        for names in (own, other):
            found = {
                name: place
                for place, name in enumerate(names.prototypes)
                if name in offered
            }
            may_be_partial = partial and (names is own or not self.withholds_cases)
            is_enough = may_be_partial or len(found) == len(names.prototypes)
            places.append(found if is_enough else {})
        by_own, by_other = places
        if len(by_own) == len(by_other) and by_own != by_other:
            raise InvalidInputError(
                f"dissimilarities: the cases of {self.ref} go by their training ids, "
                "or by case-1, case-2 and so on, and these names fit both. Send the "
                "rows without names, in the order of /prototypes."
            )
        return other if len(by_other) > len(by_own) else own

    def receiver(self, kind: str) -> Space:
        """Give the space that measures this kind of input for the model."""
        return receiver(self.bundle.model.input_space, kind, self.ref)
