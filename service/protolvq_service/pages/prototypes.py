"""The table of a model's prototypes."""

from typing import NamedTuple

import numpy as np
from protolvq.model.assignment import Vote
from protolvq.model.bundle import Bundle
from protolvq.model.stability import Stability

from protolvq_service.pages.canvas import colour

_SMALLEST_SHARE = 0.005
_MOST_SHARES = 3


class Share(NamedTuple):
    """One class's part of a fuzzy label."""

    name: str
    share: float
    colour: str


class PrototypeRow(NamedTuple):
    """A line of the prototype table. `weight` is its part of all votes; `recurrence`, how often folds chose it."""

    id: str
    label: str
    shares: list[Share]
    undecided: bool
    weight: float | None
    recurrence: float | None


def prototype_rows(bundle: Bundle, stability: Stability | None) -> list[PrototypeRow]:
    """List the prototypes in the model's order, each with its leading classes."""
    model, vote, undecided = bundle.model, bundle.model.assignment, bundle.model.undecided.tolist()
    weights = (vote.weights / (vote.weights.sum() or 1)).tolist() if isinstance(vote, Vote) else None
    return [
        PrototypeRow(
            id=name,
            label=model.classes[model.prototype_classes[r]],
            shares=[
                Share(model.classes[code], float(shares[code]), colour(code, model.positive))
                for code in np.argsort(-shares, kind="stable")[:_MOST_SHARES].tolist()
                if shares[code] > _SMALLEST_SHARE
            ],
            undecided=undecided[r],
            weight=weights[r] if weights else None,
            recurrence=stability.recurrence[r] if stability and stability.recurrence else None,
        )
        for r, (name, shares) in enumerate(zip(bundle.prototype_ids, model.fuzzy_labels, strict=True))
    ]
