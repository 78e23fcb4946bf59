"""The table of the taxa, fields or other features that count most."""

import statistics
from typing import NamedTuple

import numpy as np
from protolvq.measures.description import Description
from protolvq.model.bundle import Bundle
from protolvq.model.stability import Stability
from pydantic import JsonValue

from protolvq_service.pages.wording import as_text, significant

_MOST_FEATURES = 12
_MOST_CLASSES_BESIDE = 3


class FeatureRow(NamedTuple):
    """A feature. Relevances are multiples of the average; `typical` is its value in each class's prototypes."""

    number: int
    name: str
    relevance: float
    in_folds: tuple[float, float] | None
    typical: dict[str, str]


def _typical(values: list[JsonValue], are_shares: bool) -> str:
    """The mean share, the median number or the commonest category."""
    known = [value for value in values if value is not None]
    numbers = [value for value in known if isinstance(value, int | float) and not isinstance(value, bool)]
    if are_shares:
        return f"{significant(100 * sum(numbers) / len(values), 2)}%"
    if not known:
        return "missing"
    if len(numbers) == len(known):
        # The low median is a value that occurs, which matters where numbers are codes.
        return significant(statistics.median_low(numbers), 4)
    commonest = statistics.mode(texts := [as_text(value) for value in known])
    return f"{commonest} ({texts.count(commonest)} of {len(texts)})"


def leading_features(bundle: Bundle, space: Description, stability: Stability | None) -> list[FeatureRow]:
    """List the features that count most over all prototypes. There are none unless relevances were learned."""
    model, names = bundle.model, space.relevance_names or bundle.feature_names
    if space.relevances is None or not names:
        return []
    mean = len(names) * space.relevances.mean(axis=0)
    ranges = stability.relevances if stability else []
    in_folds = {each.name: (len(names) * each.lowest, len(names) * each.highest) for each in ranges}
    objects = [each for each in space.per_prototype.get("object", []) if isinstance(each, dict)]
    beside = objects and space.relevance_names is None and len(model.classes) <= _MOST_CLASSES_BESIDE
    classes = dict(zip(model.classes, model.class_slices, strict=True)) if beside else {}

    def typical(name: str) -> dict[str, str]:
        are_shares = model.input_space.kind == "abundances"
        return {
            label: _typical([each.get(name) for each in objects[own]], are_shares) for label, own in classes.items()
        }

    leading = [j for j in np.argsort(-mean, kind="stable")[:_MOST_FEATURES].tolist() if mean[j] > 0]
    return [FeatureRow(j + 1, names[j], float(mean[j]), in_folds.get(names[j]), typical(names[j])) for j in leading]
