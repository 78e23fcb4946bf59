"""A card as a person reads it: the points, and what each total means."""

from typing import cast

import numpy as np

from protolvq.answering.reply import Plain
from protolvq.dataset.dictionary import NO_DICTIONARY, Dictionary
from protolvq.measures.card import dissimilarities_of
from protolvq.model.rule import Model


def list_card(model: Model, dictionary: Dictionary = NO_DICTIONARY) -> Plain:
    """Give the `card` of `/prototypes`. The `dictionary` has the markers' units."""
    card = cast(Plain, model.input_space.describe().shared["card"])
    markers = [_with_unit(marker, dictionary) for marker in card["markers"]]
    highest_total = sum(map(_highest_points, markers))
    return {"markers": markers, "totals": _totals(model, highest_total)}


def _highest_points(marker: Plain) -> int:
    """Give the most points that a listed marker can give."""
    points = marker["points"] if "points" in marker else marker["categories"].values()
    return int(max(*points, marker["missing"]))


def _with_unit(marker: Plain, dictionary: Dictionary) -> Plain:
    if "categories" in marker:
        return marker
    column = dictionary.get(marker["name"])
    unit = None if column is None else column.unit
    return {"name": marker["name"], "unit": unit} | marker


def _totals(model: Model, highest_total: int) -> list[Plain]:
    """Answer every total, by the very rule that answers an object."""
    positive = model.positive
    assert positive is not None
    totals = np.arange(highest_total + 1)
    answers = model.answer(dissimilarities_of(totals, highest_total, positive))
    return [
        {
            "total": total,
            "probability": float(answers.responsibilities[total, positive]),
            "label": model.classes[answers.labels[total]],
            "unclassified": bool(answers.ambiguous[total]),
        }
        for total in totals.tolist()
    ]
