"""The table of a model's prototypes."""

from typing import NamedTuple, cast

import numpy as np
from protolvq.answering.query import Target
from protolvq.answering.reply import Plain
from protolvq.measures.description import Description
from protolvq.model.assignment import Vote
from protolvq.model.evidence.stability import Stability
from pydantic import JsonValue

from protolvq_service.pages.canvas import colour
from protolvq_service.pages.features import case_values

_SMALLEST_SHARE = 0.005
_MOST_SHARES = _MOST_VALUES = 3


class Share(NamedTuple):
    """One class's part of a fuzzy label."""

    name: str
    share: float
    colour: str


class PrototypeRow(NamedTuple):
    """A line of the prototype table. `weight` is its part of all votes; `recurrence`, how often folds chose it.

    `values` are its own, in the markers that it weighs most.
    """

    id: str
    label: str
    shares: list[Share]
    undecided: bool
    weight: float | None
    recurrence: float | None
    values: list[tuple[str, JsonValue]]


def _values(
    target: Target, space: Description, markers: list[str]
) -> list[list[tuple[str, JsonValue]]]:
    bundle = target.bundle
    absent = 0.0 if bundle.model.input_space.kind == "abundances" else None
    cases, panel = (
        case_values(space, bundle.feature_names),
        cast(list[Plain], space.shared.get("panel")),
    )

    def leading(r: int) -> list[str]:
        if panel:
            order = np.argsort(
                -np.array(space.per_prototype["weights"][r]), kind="stable"
            )
            return list(dict.fromkeys(panel[j]["name"] for j in order))
        return markers or sorted(
            cases[r],
            key=lambda name: -cast(float, cases[r][name]) if absent == 0 else 0,
        )

    if not cases or target.withholds_cases:
        return [[] for _ in bundle.prototype_ids]
    return [
        [(name, own.get(name, absent)) for name in leading(r)[:_MOST_VALUES]]
        for r, own in enumerate(cases)
    ]


def prototype_rows(
    target: Target, space: Description, markers: list[str], stability: Stability | None
) -> list[PrototypeRow]:
    """List the prototypes in the model's order, each with its leading classes."""
    bundle, values = target.bundle, _values(target, space, markers)
    model, vote, undecided = (
        bundle.model,
        bundle.model.assignment,
        bundle.model.undecided.tolist(),
    )
    weights = (
        (vote.weights / (vote.weights.sum() or 1)).tolist()
        if isinstance(vote, Vote)
        else None
    )
    return [
        PrototypeRow(
            id=name,
            label=model.classes[model.prototype_classes[r]],
            shares=[
                Share(
                    model.classes[code],
                    float(shares[code]),
                    colour(code, model.positive),
                )
                for code in np.argsort(-shares, kind="stable")[:_MOST_SHARES].tolist()
                if shares[code] > _SMALLEST_SHARE
            ],
            undecided=undecided[r],
            weight=weights[r] if weights else None,
            recurrence=stability.recurrence[r]
            if stability and stability.recurrence
            else None,
            values=values[r],
        )
        for r, (name, shares) in enumerate(
            zip(bundle.prototype_ids, model.fuzzy_labels, strict=True)
        )
    ]
