"""Answers from a row that lacks some prototypes, and which one to measure next.

The profile completes the row in many plausible ways, and the prediction rule answers each of these draws.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.model.profile import Profile
from protolvq.model.rule import Model, decide

# A row is settled where at most this share of the draws gets another label.
_DOUBT_ALLOWED = 0.02
# Prototypes that are copies of each other tell exactly as much. Rounding, which varies
# with the processor, must not choose between them.
_TIED_WITHIN = 1e-9


class Estimate(NamedTuple):
    """What a partial row shows. `row` is the expected complete one, and `next_prototype` a position."""

    row: Floats
    responsibilities: Floats
    settled: bool
    next_prototype: int | None


def _completions(profile: Profile, dissimilarities: Floats, known: Bools) -> Floats:
    """The profile's example rows, each moved to agree with the known cells (Matheron's rule).

    Gaussian draws would be rows that no object can give, and a model with narrow kernels answers all those alike.
    """
    covariance, count, given = (
        profile.cells.covariance,
        profile.n_objects,
        int(known.sum()),
    )
    gains = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known])
    draws = (
        profile.examples
        + (profile.scaled(dissimilarities[known]) - profile.examples[:, known]) @ gains
    )
    # A regression fits its own rows better than new ones (Akaike's final prediction error).
    widening, mean = (
        min(2.0, np.sqrt((count + given) / max(count - given, 1))),
        draws.mean(axis=0),
    )
    draws = np.maximum(mean + widening * (draws - mean), 0) * profile.unit
    draws[:, known] = dissimilarities[known]
    return np.asarray(draws)


def _most_telling(cells: Floats, responsibilities: Floats, open_to_ask: Bools) -> int:
    """The prototype whose cell explains most of the variation in the responsibilities."""
    cells = cells - cells.mean(axis=0)
    covariances = cells.T @ (responsibilities - responsibilities.mean(axis=0))
    explained = (covariances**2).sum(axis=1) / ((cells**2).sum(axis=0) + 1e-12)
    most = explained[open_to_ask].max()
    is_best = open_to_ask & (explained >= most * (1 - _TIED_WITHIN))
    return int(is_best.argmax())


def estimate(
    model: Model,
    dissimilarities: Floats,
    unavailable: Bools | None = None,
    covariates: np.ndarray | None = None,
) -> Estimate:
    """Answer one row in which NaN stands for what is not measured. `covariates` is its slice of length 1."""
    profile, known = model.profile, ~np.isnan(dissimilarities)
    assert profile is not None
    draws = _completions(profile, dissimilarities, known)
    drawn = model.responsibilities(
        draws, None if covariates is None else np.repeat(covariates, len(draws), axis=0)
    )
    mean = drawn.mean(axis=0, keepdims=True)
    labels = decide(np.concatenate([mean, drawn]), model.positive, model.threshold)[0]
    settled = bool(
        known.all()
        or (known.any() and (labels[1:] != labels[0]).mean() <= _DOUBT_ALLOWED)
    )
    open_to_ask = ~known if unavailable is None else ~(known | unavailable)
    asked = (
        None
        if settled or not open_to_ask.any()
        else _most_telling(profile.scaled(draws), drawn, open_to_ask)
    )
    return Estimate(
        np.where(known, dissimilarities, draws.mean(axis=0)), mean[0], settled, asked
    )


def first_prototype(model: Model) -> int:
    """Give the position of the prototype that tells most when nothing is known."""
    # Covariates shift every draw alike, so they hardly change which cell tells most.
    return (
        estimate(
            replace(model, covariates=None),
            np.full(len(model.prototype_classes), np.nan),
        ).next_prototype
        or 0
    )


def measure_in_turn(
    model: Model, complete: Floats, first: int, covariates: np.ndarray | None = None
) -> Iterator[Estimate]:
    """Reveal a complete row one prototype at a time, as a caller would measure it, until it is settled."""
    row, asked = np.full(len(complete), np.nan), first
    while True:
        row[asked] = complete[asked]
        yield (found := estimate(model, row, None, covariates))
        if found.next_prototype is None:
            return
        asked = found.next_prototype
