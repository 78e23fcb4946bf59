"""Answers from a row that lacks some prototypes, and which one to measure next.

The profile completes the row in many plausible ways, and the prediction rule answers
each of these draws.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.model.profile import Profile
from protolvq.model.rule import Model, decide

# A row is settled where at most this share of the draws gets another label.
_DISAGREEMENT_ALLOWED = 0.02
# The scatter of the draws is widened by at most this factor.
_MOST_WIDENING = 2.0
# Prototypes that are copies of each other tell exactly as much. Rounding, which varies
# with the processor, must not choose between them.
_TIED_WITHIN = 1e-9
# Keeps a cell that does not vary from dividing by 0.
_VARIANCE_OFFSET = 1e-12


class Estimate(NamedTuple):
    """What a partial row shows.

    Attributes
    ----------
    row : ndarray
        The expected complete row.
    responsibilities : ndarray
        The mean over the draws.
    settled : bool
        Whether measuring more is unlikely to change the label.
    next_prototype : int or None
        The position of the prototype to measure next. None where the row is settled, or
        none is left to ask for.
    """

    row: Floats
    responsibilities: Floats
    settled: bool
    next_prototype: int | None


def _completions(profile: Profile, dissimilarities: Floats, known: Bools) -> Floats:
    """Give draws x prototypes: the example rows, moved to agree with the known cells.

    With covariance C and known cells k, Matheron's rule moves an example e to

        e + (row_k - e_k) C_kk^-1 C_k

    Gaussian draws would be rows that no object can give, and a model with narrow
    kernels answers all those alike.
    """
    covariance = profile.cells.covariance
    coefficients = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known])
    residuals = profile.scaled(dissimilarities[known]) - profile.examples[:, known]
    draws = profile.examples + residuals @ coefficients

    # A regression fits its own rows better than new ones, so the scatter is widened by
    # Akaike's final prediction error.
    n_objects = profile.n_objects
    n_known = int(known.sum())
    inflation = (n_objects + n_known) / max(n_objects - n_known, 1)
    widening = min(_MOST_WIDENING, np.sqrt(inflation))
    mean = draws.mean(axis=0)
    draws = mean + widening * (draws - mean)

    draws = np.maximum(draws, 0) * profile.unit
    draws[:, known] = dissimilarities[known]
    return np.asarray(draws)


def _most_informative(cells: Floats, responsibilities: Floats, askable: Bools) -> int:
    """Find the prototype whose cell explains most of the variation among the answers.

    `cells` is draws x prototypes, and `responsibilities` is draws x classes.
    """
    cells = cells - cells.mean(axis=0)
    covariances = cells.T @ (responsibilities - responsibilities.mean(axis=0))
    variances = (cells**2).sum(axis=0) + _VARIANCE_OFFSET
    explained = (covariances**2).sum(axis=1) / variances

    most = explained[askable].max()
    is_best = askable & (explained >= most * (1 - _TIED_WITHIN))
    return int(is_best.argmax())


def estimate(
    model: Model,
    dissimilarities: Floats,
    unavailable: Bools | None = None,
    covariates: np.ndarray | None = None,
) -> Estimate:
    """Answer one partial row.

    Parameters
    ----------
    model : Model
        It must have a profile.
    dissimilarities : ndarray
        One cell for each prototype. NaN stands for what is not measured.
    unavailable : ndarray, optional
        Marks the prototypes that are never asked for.
    covariates : ndarray, optional
        The object's own, as a slice of length 1.
    """
    profile = model.profile
    assert profile is not None
    known = ~np.isnan(dissimilarities)
    draws = _completions(profile, dissimilarities, known)
    if covariates is not None:
        covariates = np.repeat(covariates, len(draws), axis=0)
    by_draw = model.responsibilities(draws, covariates)
    mean = by_draw.mean(axis=0, keepdims=True)

    # The first label is that of the mean, and the others are those of the draws.
    labels, _ = decide(np.concatenate([mean, by_draw]), model.positive, model.threshold)
    if known.all():
        settled = True
    elif known.any():
        disagreement = (labels[1:] != labels[0]).mean()
        settled = bool(disagreement <= _DISAGREEMENT_ALLOWED)
    else:
        settled = False

    askable = ~known if unavailable is None else ~(known | unavailable)
    next_prototype = None
    if not settled and askable.any():
        next_prototype = _most_informative(profile.scaled(draws), by_draw, askable)

    expected_row = np.where(known, dissimilarities, draws.mean(axis=0))
    return Estimate(expected_row, mean[0], settled, next_prototype)


def first_prototype(model: Model) -> int:
    """Give the position of the prototype that tells most when nothing is known."""
    # Covariates shift every draw alike, so they hardly change which cell tells most.
    without_covariates = replace(model, covariates=None)
    empty_row = np.full(len(model.prototype_classes), np.nan)
    return estimate(without_covariates, empty_row).next_prototype or 0


def measure_in_turn(
    model: Model, complete: Floats, first: int, covariates: np.ndarray | None = None
) -> Iterator[Estimate]:
    """Reveal a complete row one prototype at a time, as a caller would measure it.

    It yields the estimate after each measurement, until the label is settled.
    """
    row = np.full(len(complete), np.nan)
    prototype: int | None = first
    while prototype is not None:
        row[prototype] = complete[prototype]
        step = estimate(model, row, covariates=covariates)
        yield step
        prototype = step.next_prototype
