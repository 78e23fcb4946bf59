"""What a space tells about itself, and about one object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats


class Spectra(NamedTuple):
    """What a plot of spectra needs.

    Attributes
    ----------
    mz, means : ndarray
        An axis of m/z, and each class's mean spectrum on it.
    peaks, used : ndarray
        The m/z of all peaks, and of those that the model uses.
    """

    mz: Floats
    means: Floats
    peaks: Floats
    used: Floats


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
        Further fields of each prototype, such as its own `object`. Each holds one
        value per prototype.
    relevances : ndarray or None
        Prototypes x features, each row adding up to 1, where relevances were learned.
    relevance_names : list of str or None
        The names of those features, where they are not the model's `feature_names`.
    traces : list of ndarray or None
        Each prototype as channels x points, where it can be drawn as a curve.
    axis_shares : tuple of float or None
        Set where the data map is the measure's own `plane`: the share of the measure
        that each axis carries.
    spectra : Spectra or None
        Set for a model of spectra.
    rounds_cases : bool
        Whether the cases' values only stand near their patients' own.
    """

    metric: str | None = None
    measure: str | None = None
    shared: dict[str, JsonValue] = field(default_factory=dict)
    per_prototype: dict[str, list[JsonValue]] = field(default_factory=dict)
    relevances: Floats | None = None
    relevance_names: list[str] | None = None
    traces: list[Floats] | None = None
    axis_shares: tuple[float, float] | None = None
    spectra: Spectra | None = None
    rounds_cases: bool = False


FeatureTerm = dict[str, Any]
"""One feature's part in an answer, as in the reply's `FeatureContribution`."""


class Contest(NamedTuple):
    """An object between its label and the runner-up.

    Attributes
    ----------
    value : ndarray or None
        The admitted object, as a slice of length 1. None where only dissimilarities
        were sent.
    own, rival : int
        The nearest prototype of each of the two classes.
    pulls : ndarray
        By how much the log odds rise with the dissimilarity to each prototype, if the
        nearest decide softly.
    most : int
        How many features to list.
    others : sequence of int
        The nearest prototype of each further class.
    """

    value: np.ndarray | None
    own: int
    rival: int
    pulls: Floats
    most: int
    others: Sequence[int] = ()


class Contrast(NamedTuple):
    """What sets an object nearer to some prototypes than to others.

    Attributes
    ----------
    features : list or None
        The most influential ones.
    meaning : str or None
        What the features' contributions are, in a sentence.
    extras : dict or None
        Further fields of the explanation that are particular to the kind.
    total : float or None
        The sum of all features' contributions, listed or not, where those are parts of
        the log odds.
    reveals_cases : bool
        Whether a prototype's exact values can be worked out from the features' terms.
    """

    features: list[FeatureTerm] | None = None
    meaning: str | None = None
    extras: dict[str, JsonValue] | None = None
    total: float | None = None
    reveals_cases: bool = False


class Admitted(NamedTuple):
    """New objects in the form that a space measures."""

    values: np.ndarray
    reasons: dict[int, str]
    """By row, what makes an object implausible that `values` no longer shows."""
    warnings: list[str]


PARTS_OF_THE_LEAD = (
    "Each contribution is that feature's part in how much nearer the object is to the "
    "label's nearest prototype than to the runner-up's."
)


def leading_terms(
    names: Sequence[str],
    relevances: Floats,
    terms: Floats | None,
    most: int,
    value: Callable[[int], JsonValue] | None = None,
) -> list[FeatureTerm]:
    """List the `most` features with the largest terms, or else the largest relevances.

    `value` gives the object's own value of a feature, from that feature's place.
    """
    sizes = np.abs(relevances if terms is None else terms)
    leading = np.argsort(-sizes, kind="stable")[:most]
    listed = []
    for place in leading.tolist():
        term: FeatureTerm = {
            "name": names[place],
            "relevance": float(relevances[place]),
            "contribution": None if terms is None else float(terms[place]),
        }
        if value is not None:
            term["value"] = value(place)
        listed.append(term)
    return listed
