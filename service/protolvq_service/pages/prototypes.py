"""The table of a model's prototypes."""

from typing import NamedTuple, cast

import numpy as np
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.dataset.arrays import Floats
from protolvq.measures.description import Description
from protolvq.model.assignment import Vote
from protolvq.model.evidence.stability import Stability
from protolvq.model.rule import Model
from pydantic import JsonValue

from protolvq_service.pages.canvas import colour
from protolvq_service.pages.features import case_values

# A row shows so many classes, each with more than this share, and so many values.
_MOST_SHARES = 3
_SMALLEST_SHARE = 0.005
_MOST_VALUES = 3


class Share(NamedTuple):
    """One class's part of a fuzzy label."""

    name: str
    share: float
    colour: str


class PrototypeRow(NamedTuple):
    """A line of the prototype table.

    Attributes
    ----------
    weight : float or None
        The prototype's part of all votes.
    recurrence : float or None
        How often folds chose it.
    values : list of tuple
        Its own values by name, in the markers that it weighs most.
    """

    id: str
    label: str
    shares: list[Share]
    undecided: bool
    weight: float | None
    recurrence: float | None
    values: list[tuple[str, JsonValue]]


def prototype_rows(
    target: Target,
    description: Description,
    markers: list[str],
    stability: Stability | None,
) -> list[PrototypeRow]:
    """List the prototypes in the model's order, each with its leading classes."""
    model = target.bundle.model
    values = _leading_values(target, description, markers)
    weights = None if target.withholds_cases else _vote_shares(model)
    undecided = model.undecided.tolist()
    recurrence = stability.recurrence if stability else None
    return [
        PrototypeRow(
            id=name,
            label=model.classes[model.prototype_classes[place]],
            shares=_leading_shares(model, model.fuzzy_labels[place]),
            undecided=undecided[place],
            weight=weights[place] if weights else None,
            recurrence=recurrence[place] if recurrence else None,
            values=values[place],
        )
        for place, name in enumerate(target.prototype_ids)
    ]


def _vote_shares(model: Model) -> list[float] | None:
    """Give each prototype's part of all votes, if the prototypes vote."""
    if not isinstance(model.assignment, Vote):
        return None
    weights = model.assignment.weights
    shares: list[float] = (weights / (weights.sum() or 1)).tolist()
    return shares


def _leading_shares(model: Model, fuzzy_label: Floats) -> list[Share]:
    leading = np.argsort(-fuzzy_label, kind="stable")[:_MOST_SHARES]
    shares = []
    for code in leading.tolist():
        if fuzzy_label[code] > _SMALLEST_SHARE:
            tint = colour(code, model.positive)
            shares.append(Share(model.classes[code], float(fuzzy_label[code]), tint))
    return shares


def _leading_values(
    target: Target, description: Description, markers: list[str]
) -> list[list[tuple[str, JsonValue]]]:
    """Give a few of each prototype's own values, if the reader may see them."""
    bundle = target.bundle
    cases = case_values(description, bundle.feature_names)
    if not cases or target.withholds_cases:
        return [[] for _ in bundle.prototype_ids]

    are_taxa = bundle.model.input_space.kind == "abundances"
    absent = 0.0 if are_taxa else None
    leading = []
    for place, values in enumerate(cases):
        if description.shared.get("panel"):
            names = _panel_by_weight(description, place)
        elif markers:
            names = markers
        elif are_taxa:
            names = _by_abundance(cast(dict[str, float], values))
        else:
            names = list(values)
        shown = names[:_MOST_VALUES]
        leading.append([(name, values.get(name, absent)) for name in shown])
    return leading


def _panel_by_weight(description: Description, prototype: int) -> list[str]:
    """Name the panel's markers, those that one prototype weighs most first."""
    panel = cast(list[Plain], description.shared["panel"])
    weights = np.array(description.per_prototype["weights"][prototype])
    order = np.argsort(-weights, kind="stable")
    # A field of categories can have several entries.
    return list(dict.fromkeys(panel[entry]["name"] for entry in order))


def _by_abundance(shares: dict[str, float]) -> list[str]:
    return sorted(shares, key=lambda taxon: -shares[taxon])
