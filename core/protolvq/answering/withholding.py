"""Takes out of a reply whatever would let a caller work out a training patient."""

from typing import Any, cast

import numpy as np
from pydantic import JsonValue

from protolvq.answering.reply import Plain
from protolvq.measures.scales import round_knots
from protolvq.model.bundle import Bundle

# A range that starts at 0 is the largest value in training, and a fill is a median.
_PATIENTS_VALUES = ("ranges", "fill")


def withhold_from_explanation(explanation: Plain, *, terms_reveal_cases: bool) -> None:
    """Leave of each case only its name and its label, in place.

    A few dissimilarities to a case locate it, as ranges to beacons locate a ship. Its
    share of the vote and its contribution each give a dissimilarity back.
    """
    for field in ("cases", "prototypes"):
        explanation[field] = [
            {"id": case["id"], "label": case["label"]} for case in explanation[field]
        ]
    if "traces" in explanation:
        traces = explanation["traces"]
        explanation["traces"] = [trace for trace in traces if trace["role"] == "object"]
    explanation.pop("differences", None)
    if terms_reveal_cases:
        explanation["features"] = None
        explanation["features_are"] = None


def without_patients_values(
    shared: dict[str, JsonValue], bundle: Bundle
) -> dict[str, JsonValue]:
    """Give a description's shared fields, less those that hold a patient's value."""
    shared = {name: shared[name] for name in shared if name not in _PATIENTS_VALUES}
    has_exact_knots = bundle.label is None
    if "panel" in shared and has_exact_knots:
        entries = cast(list[dict[str, Any]], shared["panel"])
        shared["panel"] = [_with_round_knots(entry) for entry in entries]
    return shared


def _with_round_knots(entry: dict[str, Any]) -> JsonValue:
    if "values" not in entry:
        return entry
    return entry | {"values": round_knots(np.array(entry["values"])).tolist()}
