"""Why an object got its label rather than the runner-up. Positive contributions speak for the label."""

from typing import cast

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.model.bundle import Bundle
from protolvq.model.reply import Explanation, PrototypeTerm
from protolvq.model.rule import Predictions

MOST_PROTOTYPES = 20


def explain(
    bundle: Bundle,
    dissimilarities: Floats,
    predictions: Predictions,
    vectors: np.ndarray | None,
    covariates: np.ndarray | None = None,
) -> list[Explanation]:
    """Explain each answer. `vectors` holds the objects themselves, of any kind, where they were sent."""
    model, names = bundle.model, bundle.names()
    explanations = []
    for row, (measured, shares) in enumerate(zip(dissimilarities, model.shares(dissimilarities), strict=True)):
        label = int(predictions.labels[row])
        others = np.where(np.arange(len(model.classes)) == label, -1, predictions.responsibilities[row])
        rival = int(others.argmax())
        contributions = shares * (model.fuzzy_labels[:, label] - model.fuzzy_labels[:, rival])
        total = float(np.abs(shares).sum()) or 1.0
        prototypes: list[PrototypeTerm] = [
            {
                "id": bundle.prototype_ids[r],
                "label": model.classes[model.prototype_classes[r]],
                "dissimilarity": float(measured[r]),
                "share": abs(float(shares[r])) / total,
                "contribution": float(contributions[r]),
            }
            for r in np.argsort(-np.abs(contributions), kind="stable")[:MOST_PROTOTYPES]
        ]
        own, other = (
            int(np.where(model.prototype_classes == code, measured, np.inf).argmin()) for code in (label, rival)
        )
        contrast = model.input_space.contrast(None if vectors is None else vectors[row : row + 1], own, other, names)
        common = {"against": model.classes[rival], "prototypes": prototypes, "features": contrast.features}
        explanations.append(cast(Explanation, common | (contrast.extras or {})))
        if model.covariates is not None and covariates is not None:
            explanations[-1]["covariates"] = model.covariates.terms(covariates[row : row + 1], label, rival)
    return explanations
