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
    """A place that differs, as an explanation names it. None is a letter that is absent."""

    position: int
    object: str | None
    prototype: str | None
    locus: str | None = None


class Differences(BaseModel):
    """An explanation's list of differences from one prototype. `count` is None where both are too long to align."""

    id: str
    count: int | None
    positions: list[Position]


class Pair(NamedTuple):
    """A prototype and its nearest rival. `letters` marks the differences, where the sequence is short."""

    id: str
    label: str
    rival_label: str
    rival: Differences
    letters: list[tuple[str, bool]]


_DIFFERENCES = TypeAdapter(list[Differences])


def _letters(sequence: object, rival: Differences) -> list[tuple[str, bool]]:
    """Each letter, and whether it differs. A dash stands for a letter that only the rival has."""
    if (
        not isinstance(sequence, str)
        or len(sequence) > _MOST_LETTERS_SHOWN
        or rival.count != len(rival.positions)
    ):
        return []
    letters = [(letter, False) for letter in sequence]
    for each in reversed(rival.positions):
        if each.object is None:
            letters.insert(each.position - 1, ("-", True))
        else:
            letters[each.position - 1] = (sequence[each.position - 1], True)
    return letters


def differing_pairs(bundle: Bundle, description: Description) -> list[Pair]:
    """Set each class's weightiest prototype against the nearest prototype of another class."""
    model, space = bundle.model, bundle.model.input_space
    if space.kind != "sequences":
        return []
    weights = (
        model.assignment.weights
        if isinstance(model.assignment, Vote)
        else model.fuzzy_labels.max(axis=1)
    )
    pairs = []
    for code, own in enumerate(model.class_slices[:_MOST_CLASSES]):
        r = own.start + int(weights[own].argmax())
        value = object_array([description.per_prototype["object"][r]])
        other = int(
            np.where(
                model.prototype_classes == code, np.inf, space.measure(value)[0]
            ).argmin()
        )
        extras = (
            space.contrast(
                Contest(value, r, other, np.empty(0), 1), bundle.names()
            ).extras
            or {}
        )
        _, rival = _DIFFERENCES.validate_python(extras["differences"])
        labels = model.classes[code], model.classes[model.prototype_classes[other]]
        pairs.append(
            Pair(bundle.prototype_ids[r], *labels, rival, _letters(value[0], rival))
        )
    return pairs
