"""The markers that count most."""

from typing import cast

import numpy as np
from protolvq.measures.description import Description
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.findings import Finding
from pydantic import JsonValue

_MOST_MARKERS = 12


def leading_markers(bundle: Bundle, description: Description) -> list[Finding]:
    """List a whole panel or card, or else the leading markers."""
    findings = bundle.evidence.findings
    if findings is not None:
        if bundle.model.picks_markers:
            return findings.markers
        return findings.markers[:_MOST_MARKERS]

    # A model of an earlier release has only its relevances.
    names = description.relevance_names or bundle.feature_names
    if description.relevances is None or not names:
        return []
    relevances = description.relevances.mean(axis=0)
    leading = np.argsort(-relevances, kind="stable")[:_MOST_MARKERS]
    return [
        Finding(name=names[place], relevance=relevances[place], higher_in=None)
        for place in leading.tolist()
        if relevances[place] > 0
    ]


def case_values(
    description: Description, features: list[str] | None
) -> list[dict[str, JsonValue]]:
    """Give each prototype's own values by name, where it has any."""
    objects = description.per_prototype.get("object", [])
    keyed = [values for values in objects if isinstance(values, dict)]
    if keyed:
        return keyed
    own_names = cast(list[str], description.shared.get("feature_names"))
    names = own_names or features or []
    vectors = cast(list[list[JsonValue]], description.per_prototype.get("vector", []))
    return [dict(zip(names, vector, strict=False)) for vector in vectors]
