"""Why an object got its label rather than the runner-up. Positive contributions speak for the label."""

from typing import Any

import numpy as np

from protolvq.arrays import Floats
from protolvq.bundle import Bundle
from protolvq.model import Predictions

MOST_PROTOTYPES = 20
MOST_FEATURES = 10


def _largest(values: Floats, most: int) -> list[int]:
    return [int(position) for position in np.argsort(-np.abs(values), kind="stable")[:most]]


def _features(bundle: Bundle, own: int, rival: int, vector: Floats | None) -> list[dict[str, Any]] | None:
    """The terms of d(rival prototype) - d(own prototype). Without the vector only the relevances are known."""
    space, names = bundle.model.space, bundle.feature_names
    if space is None or names is None or space.relevances is None or space.weights is None:
        return None
    relevances, terms = space.relevances[own], None
    if vector is not None:
        parts = space.weights[[own, rival]] * (space.scaling.filled(vector) - space.prototypes[[own, rival]]) ** 2
        terms = parts[1] - parts[0]
    return [
        {
            "name": names[j],
            "relevance": float(relevances[j]),
            "contribution": None if terms is None else float(terms[j]),
        }
        for j in _largest(relevances if terms is None else terms, MOST_FEATURES)
    ]


def explain(
    bundle: Bundle, dissimilarities: Floats, predictions: Predictions, vectors: Floats | None
) -> list[dict[str, Any]]:
    model = bundle.model
    explanations = []
    for row, (measured, shares) in enumerate(zip(dissimilarities, model.shares(dissimilarities), strict=True)):
        label = int(predictions.labels[row])
        others = np.where(np.arange(len(model.classes)) == label, -1, predictions.responsibilities[row])
        rival = int(others.argmax())
        contributions = shares * (model.fuzzy_labels[:, label] - model.fuzzy_labels[:, rival])
        total = float(np.abs(shares).sum()) or 1.0
        prototypes = [
            {
                "id": bundle.prototype_ids[r],
                "label": model.classes[model.prototype_classes[r]],
                "dissimilarity": float(measured[r]),
                "share": abs(float(shares[r])) / total,
                "contribution": float(contributions[r]),
            }
            for r in _largest(contributions, MOST_PROTOTYPES)
        ]
        own, other = (
            int(np.where(model.prototype_classes == code, measured, np.inf).argmin()) for code in (label, rival)
        )
        features = _features(bundle, own, other, None if vectors is None else vectors[row])
        explanations.append({"against": model.classes[rival], "prototypes": prototypes, "features": features})
    return explanations
