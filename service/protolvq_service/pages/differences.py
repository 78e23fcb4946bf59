"""Where the prototypes of a model on sequences differ from those of other classes."""

from typing import NamedTuple

import numpy as np
from protolvq.measures.base import object_array
from protolvq.measures.description import Contest, Description
from protolvq.model.assignment import Vote
from protolvq.model.bundle import Bundle
from pydantic import BaseModel, TypeAdapter

_MOST_CLASSES = 24
_MOST_LETTERS_SHOWN = 400


class Position(BaseModel):
    """A place that differs, as an explanation names it. None is an absent letter."""

    position: int
    object: str | None
    prototype: str | None
    locus: str | None = None


class Differences(BaseModel):
    """An explanation's list of differences from one prototype.

    `count` is None where both are too long to align.
    """

    id: str
    count: int | None
    positions: list[Position]


class Pair(NamedTuple):
    """A prototype and its nearest rival.

    `letters` marks the differences, where the sequence is short.
    """

    id: str
    label: str
    rival_label: str
    rival: Differences
    letters: list[tuple[str, bool]]


_DIFFERENCES = TypeAdapter(list[Differences])


def _letters(sequence: object, rival: Differences) -> list[tuple[str, bool]]:
    """Give each letter, and whether it differs from the rival's.

    A dash stands for a letter that only the rival has. The list is empty for a long
    sequence, and where not all differences are listed.
    """
    if not isinstance(sequence, str) or len(sequence) > _MOST_LETTERS_SHOWN:
        return []
    if rival.count != len(rival.positions):
        return []
    letters = [(letter, False) for letter in sequence]
    # From the end, so that a dash does not shift the places still to come.
    for difference in reversed(rival.positions):
        place = difference.position - 1
        if difference.object is None:
            letters.insert(place, ("-", True))
        else:
            letters[place] = (sequence[place], True)
    return letters


def differing_pairs(bundle: Bundle, description: Description) -> list[Pair]:
    """Set each class's weightiest prototype against the nearest of another class."""
    model = bundle.model
    if model.input_space.kind != "sequences":
        return []
    if isinstance(model.assignment, Vote):
        weights = model.assignment.weights
    else:
        weights = model.fuzzy_labels.max(axis=1)
    pairs = []
    for of_class in model.class_slices[:_MOST_CLASSES]:
        weightiest = of_class.start + int(weights[of_class].argmax())
        pairs.append(_with_nearest_rival(bundle, description, weightiest))
    return pairs


def _with_nearest_rival(bundle: Bundle, description: Description, own: int) -> Pair:
    """Explain the prototype `own` as if it were a new object."""
    model = bundle.model
    space = model.input_space
    codes = model.prototype_classes
    value = object_array([description.per_prototype["object"][own]])
    to_others = np.where(codes == codes[own], np.inf, space.measure(value)[0])
    rival = int(to_others.argmin())

    contest = Contest(value, own, rival, pulls=np.empty(0), most=1)
    extras = space.contrast(contest, bundle.names()).extras or {}
    _, from_rival = _DIFFERENCES.validate_python(extras["differences"])
    return Pair(
        id=bundle.prototype_ids[own],
        label=model.classes[codes[own]],
        rival_label=model.classes[codes[rival]],
        rival=from_rival,
        letters=_letters(value[0], from_rival),
    )
