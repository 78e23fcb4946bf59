"""`Model.predict` for one object, in plain floats, since its many small NumPy calls cost a quarter of a request.

The operations and their order are the same, and exp and log are still NumPy's, so the answer is the same too.
"""

from collections.abc import Iterable
from dataclasses import fields
from functools import reduce
from operator import add, mul

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.stored import SMALLEST_FLOAT
from protolvq.model.mixture import Mixtures
from protolvq.model.profile import NO_LIMIT, SLACK, Profile
from protolvq.model.rule import SMALLEST_EVIDENCE, Assignment, Model

# Beyond this many prototypes times classes, arrays are faster.
_MOST_CELLS = 256

# Scores, responsibilities, label, confidence, ambiguous, outlier and nearest, as in `Predictions`.
Row = tuple[list[float], list[float], int, float, bool, bool, int]


def _total(values: Iterable[float]) -> float:
    # From Python 3.12 `sum` compensates for rounding, which NumPy does not.
    return reduce(add, values)


def _normalised_exp(exponents: list[float]) -> list[float]:
    weights = np.exp(exponents).tolist()
    total = _total(weights)
    return [weight / total for weight in weights]


def _log_evidence(model: Model, dissimilarities: Floats, row: list[float], first: float, second: float) -> list[float]:
    assignment = model.assignment
    if not isinstance(assignment, Assignment):
        return list(model.log_evidence(dissimilarities)[0].tolist())
    width = float(assignment.width)
    if assignment.relative:
        width = max((first + second) * width, SMALLEST_FLOAT)
    shares = _normalised_exp([(first - each) / width for each in row])
    evidence = [max(_total(map(mul, shares, labels)), SMALLEST_EVIDENCE) for labels in model.fuzzy_labels.T.tolist()]
    return list(np.log(evidence).tolist())


def _decide(responsibilities: list[float], positive: int | None, threshold: float) -> tuple[int, float]:
    if positive is None:
        return responsibilities.index(largest := max(responsibilities)), largest
    share = responsibilities[positive]
    for_positive, against = share * (1 - threshold), responsibilities[1 - positive] * threshold
    confidence = max(for_positive, against) / (0.5 if threshold == 0.5 else for_positive + against)
    return positive if share >= threshold else 1 - positive, confidence


def _is_implausible(profile: Profile, dissimilarities: Floats, row: list[float], first: float) -> bool:
    """Most rows are well inside every limit, which a few operations show. The others get the full checks."""
    unit, (most_near, most_strange, most_disorder) = profile.unit, profile.limits.tolist()
    if max(row) < 1e9 * unit:
        reach, cells = first / unit + SLACK, dissimilarities / unit
        near = max(gap / (own / unit + reach) for gap, own in zip(profile.among[row.index(first)].tolist(), row))  # noqa: B905
        white = (cells[0] - profile.cells.mean).dot(profile.cells.whitener)
        strange = white.dot(white) / max(sum(row) / unit / len(row), 0.5)
        in_order = most_disorder == NO_LIMIT or profile.disorder(cells)[0] < most_disorder - 1e-6
        if near < 0.999 * most_near and strange < 0.999 * most_strange and in_order:
            return False
    return bool(profile.faults(dissimilarities)[0])


def _predict_one(model: Model, dissimilarities: Floats, unclassified_below: float | None) -> Row:
    (row,) = dissimilarities.tolist()
    by_class = [min(row[own]) for own in model.class_slices]
    first, second = sorted(by_class)[:2]
    others = [second if own == first else first for own in by_class]
    gamma, log_pi = model.calibration.gamma, model.calibration.log_pi.tolist()
    evidence = _log_evidence(model, dissimilarities, row, first, second)
    logits = [gamma * each + prior for each, prior in zip(evidence, log_pi, strict=True)]
    largest = max(logits)
    responsibilities = _normalised_exp([logit - largest for logit in logits])
    label, confidence = _decide(responsibilities, model.positive, model.threshold)
    return (
        [(other - own) / max(other + own, SMALLEST_FLOAT) for own, other in zip(by_class, others, strict=True)],
        responsibilities,
        label,
        confidence,
        confidence < (model.unclassified_below if unclassified_below is None else unclassified_below),
        first > float(model.outlier_above)
        or bool(model.profile and _is_implausible(model.profile, dissimilarities, row, first)),
        row.index(first),
    )


def predict_rows(
    model: Model, dissimilarities: Floats, unclassified_below: float | None = None, covariates: np.ndarray | None = None
) -> Iterable[Row]:
    """Give `Model.predict` as plain values, one row per object."""
    is_simple = model.covariates is None and not isinstance(model.assignment, Mixtures)
    if len(dissimilarities) == 1 and model.fuzzy_labels.size <= _MOST_CELLS and is_simple:
        return [_predict_one(model, dissimilarities, unclassified_below)]
    found = model.predict(dissimilarities, unclassified_below, covariates)
    return zip(*(getattr(found, column.name).tolist() for column in fields(found)), strict=True)
