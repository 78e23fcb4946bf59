"""A panel's page, which leads from a patient's values to the service's answer."""

from typing import NamedTuple, cast

import numpy as np
from protolvq.answering.listing import list_prototypes
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.dataset.objects import as_text

from protolvq_service.errors import NotFoundError
from protolvq_service.pages.markers import Marker, markers_of
from protolvq_service.pages.wording import exact, rounded

# A sum of some hundred such numbers still gives a probability to four decimals.
_DECIMALS = 6
_VALUE_DIGITS = 3


class Scale(NamedTuple):
    """How one entry of a panel turns a value into a position.

    Attributes
    ----------
    steps : list of tuple
        Each value as it is written, with its position.
    """

    marker: Marker
    title: str
    steps: list[tuple[str, str]]


class Term(NamedTuple):
    """What one scale adds to the dissimilarity to one case.

    `number` counts the scales from 1. `value` is the position in the data's units.
    """

    number: int
    title: str
    value: str
    position: str
    weight: str


def panel_values(target: Target) -> dict[str, object]:
    """Give the values of `panel.html`, with only what this caller may see."""
    listed = cast(Plain, list_prototypes(target))
    model = target.bundle.model
    if "panel" not in listed:
        elsewhere = "report shows its prototypes"
        if "card" in listed:
            elsewhere = "points are in card.html"
        raise NotFoundError(f"{target.ref} is not a panel. Its {elsewhere}.")

    entries = listed["panel"]
    markers = markers_of(target.bundle, (entry["name"] for entry in entries))
    scales = [_scale(markers[entry["name"]], entry) for entry in entries]
    offsets = listed["calibration"]["offsets"]
    return {
        "ref": target.ref,
        "kind": model.input_space.kind,
        "scales": scales,
        "cases": listed["prototypes"],
        "terms": {
            case["id"]: _terms(case, entries, scales)
            for case in listed["prototypes"]
            if "weights" in case
        },
        "slope": _number(listed["calibration"]["slope"]),
        "offsets": {label: _number(offset) for label, offset in offsets.items()},
        "positive": target.bundle.positive_class,
        "when": target.bundle.endpoint and target.bundle.endpoint.when,
        "threshold": exact(model.threshold),
        "unclassified_below": exact(model.unclassified_below),
        "covariates": model.covariates.names if model.covariates else [],
    }


def _number(value: float) -> str:
    # Adding 0 turns -0 into 0.
    return exact(round(value, _DECIMALS) + 0.0)


def _scale(marker: Marker, entry: Plain) -> Scale:
    if "gap" in entry:
        steps = [("missing", "1"), ("any value", "0")]
        return Scale(marker, f"{marker.title} is missing", steps)

    if "category" in entry:
        category = as_text(entry["category"])
        title = f"{marker.title} is {category}"
        steps = [(marker.category(category), "1"), ("any other", "0")]
    else:
        title = marker.title
        knots = zip(entry["values"], entry["positions"], strict=True)
        steps = [(marker.written(value), _number(place)) for value, place in knots]
    if marker.allows_gap:
        steps.append(("missing", _number(entry["fill"])))
    return Scale(marker, title, steps)


def _terms(case: Plain, entries: list[Plain], scales: list[Scale]) -> list[Term]:
    """List the scales in which a case has any weight."""
    terms = []
    for place, (entry, scale) in enumerate(zip(entries, scales, strict=True)):
        position = case["positions"][place]
        weight = _number(case["weights"][place])
        if weight != "0":
            value = _value_at(position, entry, scale.marker)
            terms.append(Term(place + 1, scale.title, value, _number(position), weight))
    return terms


def _value_at(position: float, entry: Plain, marker: Marker) -> str:
    """Read a scale backwards, to say in the data's units where a position lies."""
    if "values" not in entry:
        return {1.0: "yes", 0.0: "no"}.get(position, "between")
    values = entry["values"]
    positions = entry["positions"]
    if marker.grades:
        # No patient has a value between two grades.
        at_grades = np.interp(marker.grades, values, positions)
        return str(marker.grades[int(np.abs(at_grades - position).argmin())])
    value = float(np.interp(position, positions, values))
    return marker.written(rounded(value, _VALUE_DIGITS))
