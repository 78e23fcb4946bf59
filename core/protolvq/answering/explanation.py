"""Why an object got its label rather than the runner-up. Positive contributions speak for the label."""

import numpy as np

from protolvq.answering.reply import Plain
from protolvq.dataset.arrays import Floats, softmax
from protolvq.measures.description import Contest
from protolvq.model.bundle import Bundle
from protolvq.model.covariates import log_shares
from protolvq.model.rule import Model

MOST_PROTOTYPES = 20


def contest(
    model: Model,
    measured: Floats,
    label: int,
    rival: int,
    value: np.ndarray | None,
    most: int,
) -> Contest:
    """Set one object between two classes. `measured` is its row of dissimilarities."""
    owners, pulls, nearest = model.prototype_classes, np.zeros(len(measured)), []
    for code, sign in ((label, -1), (rival, 1)):
        members = np.flatnonzero(owners == code)
        nearest.append(int(members[measured[members].argmin()]))
        pulls[members] = sign * softmax(-measured[None, members])[0]
    slope = model.calibration.gamma * (
        model.covariates.sample_weight if model.covariates else 1
    )
    further = (
        own for code, own in enumerate(model.class_slices) if code not in (label, rival)
    )
    others = [own.start + int(measured[own].argmin()) for own in further]
    return Contest(value, nearest[0], nearest[1], slope * pulls, most, others)


def runner_up(responsibilities: Floats, label: int) -> int:
    """Give the likeliest class beside the label."""
    return int(
        np.where(
            np.arange(len(responsibilities)) == label, -1, responsibilities
        ).argmax()
    )


def explain(
    bundle: Bundle,
    measured: Floats,
    label: int,
    responsibilities: Floats,
    value: np.ndarray | None,
    covariates: np.ndarray | None,
    most: int,
) -> Plain:
    """Explain one answer. `value` and `covariates` are slices of length 1, where they were sent."""
    model, rival, shares = (
        bundle.model,
        runner_up(responsibilities, label),
        bundle.model.shares(measured[None])[0],
    )
    votes, total = (
        shares * (model.fuzzy_labels[:, label] - model.fuzzy_labels[:, rival]),
        np.abs(shares).sum() or 1.0,
    )
    cases = [
        {"id": name, "label": model.classes[owner], "dissimilarity": cell}
        for name, owner, cell in zip(
            bundle.prototype_ids,
            model.prototype_classes,
            measured.tolist(),
            strict=True,
        )
    ]
    contrast = model.input_space.contrast(
        contest(model, measured, label, rival, value, most), bundle.names()
    )
    log_odds = float(np.subtract(*log_shares(responsibilities[[label, rival]])))
    found: Plain = {
        "against": model.classes[rival],
        "log_odds": log_odds,
        "cases": [cases[r] for r in np.argsort(measured, kind="stable")],
        "features": contrast.features,
        "features_are": contrast.meaning,
        "prototypes": [
            {
                **cases[r],
                "share": float(abs(shares[r]) / total),
                "contribution": float(votes[r]),
            }
            for r in np.argsort(-np.abs(votes), kind="stable")[
                : max(most, MOST_PROTOTYPES)
            ]
        ],
    }
    listed, of_covariates = contrast.features or [], 0.0
    if model.covariates is not None and covariates is not None:
        found["covariates"], of_covariates = model.covariates.terms(
            covariates, label, rival, most
        )
        listed = listed + found["covariates"]
    if contrast.total is not None:
        found["baseline"] = log_odds - contrast.total - of_covariates
        found["rest"] = (
            contrast.total
            + of_covariates
            - sum(term["contribution"] or 0 for term in listed)
        )
    return found | (contrast.extras or {})


def withhold_cases(explanation: Plain) -> None:
    """Take out what would show a training patient's own data."""
    if "traces" in explanation:
        explanation["traces"] = [
            each for each in explanation["traces"] if each["role"] == "object"
        ]
    for each in explanation.get("differences", ()):
        del each["positions"]
