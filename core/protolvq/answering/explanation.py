"""Why an object got its label rather than the runner-up, its rival.

Positive contributions speak for the label. Throughout, `measured` is one object's row
of dissimilarities.
"""

import numpy as np

from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.answering.withholding import withhold_from_explanation
from protolvq.dataset.arrays import Floats, softmax
from protolvq.measures.description import Contest
from protolvq.model.covariates import log_shares
from protolvq.model.rule import Model

# An explanation lists up to this many prototypes, unless the request asks for more.
_PROTOTYPES_LISTED = 20


def runner_up(responsibilities: Floats, label: int) -> int:
    """Give the likeliest class beside the label."""
    others = responsibilities.copy()
    others[label] = -1
    return int(others.argmax())


def contest(
    model: Model,
    measured: Floats,
    label: int,
    rival: int,
    value: np.ndarray | None,
    most: int,
) -> Contest:
    """Set one object between two classes, for its space to explain.

    If the nearest prototypes decide softly, the log odds change with the dissimilarity
    to a prototype in proportion to its softmax(-d) within its class. They fall for the
    label's prototypes, and rise for the rival's.
    """
    gradient = np.zeros(len(measured))
    nearest = {}
    for code, sign in ((label, -1), (rival, 1)):
        members = np.flatnonzero(model.prototype_classes == code)
        nearest[code] = int(members[measured[members].argmin()])
        gradient[members] = sign * softmax(-measured[None, members])[0]

    slope = model.calibration.gamma
    if model.covariates is not None:
        slope *= model.covariates.sample_weight

    nearest_of_others = []
    for code, prototypes in enumerate(model.class_slices):
        if code not in (label, rival):
            offset = int(measured[prototypes].argmin())
            nearest_of_others.append(prototypes.start + offset)

    return Contest(
        value, nearest[label], nearest[rival], slope * gradient, most, nearest_of_others
    )


def explain(
    target: Target,
    measured: Floats,
    label: int,
    responsibilities: Floats,
    *,
    value: np.ndarray | None,
    covariates: np.ndarray | None,
    most: int,
) -> Plain:
    """Explain one answer, in the fields of `reply.Explanation`.

    `value` and `covariates` are the object's own, as slices of length 1, where they
    were sent. `most` is how many features to list.
    """
    model = target.bundle.model
    rival = runner_up(responsibilities, label)
    log_label, log_rival = log_shares(responsibilities[[label, rival]])
    log_odds = float(log_label - log_rival)

    prototypes = zip(
        target.prototype_ids, model.prototype_classes, measured.tolist(), strict=True
    )
    cases = [
        {"id": name, "label": model.classes[code], "dissimilarity": dissimilarity}
        for name, code, dissimilarity in prototypes
    ]
    votes = _prototype_votes(model, measured, label, rival, cases, most)
    between_classes = contest(model, measured, label, rival, value, most)
    contrast = model.input_space.contrast(between_classes, target.names)
    explanation: Plain = {
        "against": model.classes[rival],
        "log_odds": log_odds,
        "cases": [cases[place] for place in np.argsort(measured, kind="stable")],
        "features": contrast.features,
        "features_are": contrast.meaning,
        "prototypes": votes,
    }

    listed = contrast.features or []
    covariates_total = 0.0
    if model.covariates is not None and covariates is not None:
        terms, covariates_total = model.covariates.terms(covariates, label, rival, most)
        explanation["covariates"] = terms
        listed = listed + terms
    if contrast.total is not None:
        # log odds = baseline + the listed contributions + rest
        listed_total = sum(term["contribution"] or 0 for term in listed)
        explanation["baseline"] = log_odds - contrast.total - covariates_total
        explanation["rest"] = contrast.total + covariates_total - listed_total
    if contrast.extras:
        explanation.update(contrast.extras)
    if target.withholds_cases:
        withhold_from_explanation(
            explanation, terms_reveal_cases=contrast.reveals_cases
        )
    return explanation


def _prototype_votes(
    model: Model,
    measured: Floats,
    label: int,
    rival: int,
    cases: list[Plain],
    most: int,
) -> list[Plain]:
    """List the `cases` with the largest votes: u_r * (alpha_label - alpha_rival)."""
    shares = model.shares(measured[None])[0]
    votes = shares * (model.fuzzy_labels[:, label] - model.fuzzy_labels[:, rival])
    total_share = np.abs(shares).sum() or 1.0
    largest_first = np.argsort(-np.abs(votes), kind="stable")
    return [
        {
            **cases[place],
            "share": float(abs(shares[place]) / total_share),
            "contribution": float(votes[place]),
        }
        for place in largest_first[: max(most, _PROTOTYPES_LISTED)]
    ]
