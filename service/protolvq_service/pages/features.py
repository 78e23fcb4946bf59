"""The markers that count most."""

from typing import cast

import numpy as np
from protolvq.measures.description import Description
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.findings import Finding
from pydantic import JsonValue

_MOST_MARKERS = 12


def leading_markers(bundle: Bundle, space: Description) -> list[Finding]:
    """List a whole panel, or else the leading markers. A model of an earlier release has only its relevances."""
    if (found := bundle.evidence.findings) is not None:
        return (
            found.markers
            if bundle.model.algorithm == "panel"
            else found.markers[:_MOST_MARKERS]
        )
    if space.relevances is None or not (
        names := space.relevance_names or bundle.feature_names
    ):
        return []
    mean = space.relevances.mean(axis=0)
    leading = [
        j
        for j in np.argsort(-mean, kind="stable")[:_MOST_MARKERS].tolist()
        if mean[j] > 0
    ]
    return [Finding(name=names[j], relevance=mean[j], higher_in=None) for j in leading]


def case_values(
    space: Description, features: list[str] | None
) -> list[dict[str, JsonValue]]:
    """Give each prototype's own values by name, where it has any."""
    names = cast(list[str], space.shared.get("feature_names")) or features or []
    if objects := [
        each for each in space.per_prototype.get("object", []) if isinstance(each, dict)
    ]:
        return objects
    return [
        dict(zip(names, cast(list[JsonValue], each), strict=False))
        for each in space.per_prototype.get("vector", [])
    ]
