"""What a space tells about itself, and about one object."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats


@dataclass(frozen=True)
class Description:
    """A fitted space, for `/prototypes`, the model's summary and its report.

    Attributes
    ----------
    metric : str or None
        The measure's name.
    measure : str or None
        The measure, in a sentence for a reader of the report.
    shared : dict
        Further fields of `/prototypes`, such as the scaling.
    per_prototype : dict
        Further fields of each prototype, such as its own `object`; each holds one value per prototype.
    relevances : ndarray or None
        Prototypes x features, each row adding up to 1, where relevances were learned.
    relevance_names : list of str or None
        The names of those features, where they are not the model's `feature_names`.
    traces : list of ndarray or None
        Each prototype as channels x points, where it can be drawn as a curve.
    axis_shares : tuple of float or None
        Set where the data map is the measure's own `plane`: the share of the measure that each axis carries.
    """

    metric: str | None = None
    measure: str | None = None
    shared: dict[str, JsonValue] = field(default_factory=dict)
    per_prototype: dict[str, list[JsonValue]] = field(default_factory=dict)
    relevances: Floats | None = None
    relevance_names: list[str] | None = None
    traces: list[Floats] | None = None
    axis_shares: tuple[float, float] | None = None


class FeatureTerm(TypedDict):
    """One feature's part in an answer. A positive contribution speaks for the label."""

    name: str
    relevance: float
    contribution: float | None


class Contrast(NamedTuple):
    """What sets an object nearer to one prototype than to another."""

    features: list[FeatureTerm] | None = None
    extras: dict[str, JsonValue] | None = None
    """Further fields of the explanation that are particular to the kind."""


class Admitted(NamedTuple):
    """New objects that passed a space's checks, in the form that it measures."""

    values: np.ndarray
    doubts: dict[int, str]
    """By row, why an object is implausible. Such an object is answered, but flagged as an outlier."""
    warnings: list[str]


MOST_FEATURES = 10


def leading_terms(names: list[str], relevances: Floats, terms: Floats | None) -> list[FeatureTerm]:
    """List the features with the largest terms or, where those are unknown, the largest relevances."""
    order = np.argsort(-np.abs(relevances if terms is None else terms), kind="stable")[:MOST_FEATURES]
    return [
        {
            "name": names[j],
            "relevance": float(relevances[j]),
            "contribution": None if terms is None else float(terms[j]),
        }
        for j in order
    ]
