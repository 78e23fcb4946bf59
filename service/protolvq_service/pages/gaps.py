"""Finds the missing values that one patient's answer rests on.

A gap decides the answer if an ordinary value in its place would give another label,
or would settle an answer that is too close to call. Ordinary values are a field's
categories, or the ends and the middle of a number's typical range.

Where no gap does so alone, all are filled at once: in every combination or, where
those are too many, each with the value that went furthest alone.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from protolvq.answering.answers import Answers
from protolvq.dataset.arrays import Bools, Floats
from protolvq.model.covariates import LinearScorer
from protolvq.model.rule import Model, decide
from protolvq.screening.entries import rounded_range

from protolvq_service.pages.fields import Field

# Each costs a prediction, and a wide vector can lack thousands of features.
_MOST_TRIED = 200
_MOST_COMBINATIONS = 250


class DecidingGaps(NamedTuple):
    """The gaps that an answer rests on.

    Attributes
    ----------
    labels : list of str
        Those that ordinary values would give instead.
    is_joint : bool
        Whether no gap does so alone, but all of them together.
    is_certain : bool
        Whether it is one gap, and every ordinary value in it would do so.
    """

    names: list[str]
    labels: list[str]
    is_joint: bool = False
    is_certain: bool = False


class _Trial(NamedTuple):
    """The answers that some fillings of the gaps would get.

    Attributes
    ----------
    changes : ndarray
        Which of them differ from the answer that was given.
    strongest : int
        The one that goes furthest towards that.
    """

    labels: list[str]
    changes: Bools
    strongest: int


def deciding_gaps(answers: Answers, fields: Sequence[Field]) -> DecidingGaps | None:
    """Try ordinary values in the gaps of the first object, which is no outlier."""
    model = answers.target.bundle.model
    gaps = [field for field in fields if field.value is None]
    tried = []
    choices = []
    strongest = []
    deciding = {}
    for gap in gaps[:_MOST_TRIED]:
        values = _ordinary_values(model, gap)
        if not values:
            continue
        trial = _try(answers, [gap], np.array(values)[:, None])
        tried.append(gap)
        choices.append(values)
        strongest.append(values[trial.strongest])
        if trial.changes.any():
            deciding[gap.column.name] = trial

    if deciding:
        first, *others = deciding.values()
        is_certain = not others and bool(first.changes.all())
        labels = _other_labels([first, *others])
        return DecidingGaps(list(deciding), labels, is_certain=is_certain)
    if len(tried) > 1:
        are_few = math.prod(map(len, choices)) <= _MOST_COMBINATIONS
        fillings = list(product(*choices)) if are_few else [tuple(strongest)]
        trial = _try(answers, tried, np.array(fillings))
        if trial.changes.any():
            names = [gap.column.name for gap in tried]
            return DecidingGaps(names, _other_labels([trial]), is_joint=True)
    return None


def _other_labels(trials: Sequence[_Trial]) -> list[str]:
    labels = set()
    for trial in trials:
        labels |= {trial.labels[row] for row in np.flatnonzero(trial.changes)}
    return sorted(labels)


def _ordinary_values(model: Model, gap: Field) -> list[float]:
    """Give the values to try in a gap, as they stand in an admitted row."""
    if gap.categories is not None:
        return list(range(len(gap.categories)))
    column = gap.column
    ends = column.typical or _range_in_model(model, gap)
    if ends is None:
        return []
    # A typical range is rounded outwards, perhaps beyond what is possible.
    low, high = ends
    if column.minimum is not None:
        low = max(low, column.minimum)
    if column.maximum is not None:
        high = min(high, column.maximum)
    middle = (low + high) / 2
    if float(low).is_integer() and float(high).is_integer():
        # No patient has a value between two grades.
        middle = middle // 1
    return [low, middle, high]


def _range_in_model(model: Model, gap: Field) -> list[float] | None:
    """Stand in for the typical range, where a model was stored without one.

    It is rounded as that is, so that no answer tells of a case's own value.
    """
    known: Floats = np.empty(0)
    if not gap.is_covariate:
        cases = model.input_space.cases()
        assert cases is not None
        known = cases[:, gap.place]
    elif model.covariates and isinstance(model.covariates.scorer, LinearScorer):
        markers = model.covariates.scorer.markers
        scales = np.flatnonzero(markers.columns == gap.place)
        known = np.concatenate([known, *(markers.values[scale] for scale in scales)])
    known = known[~np.isnan(known)]
    if not len(known):
        return None
    low, high = np.quantile(known, [0.05, 0.95]).tolist()
    return rounded_range(low, high)


def _try(answers: Answers, gaps: Sequence[Field], fillings: Floats) -> _Trial:
    """Answer the object once for each row of `fillings`, which has a column per gap."""
    model = answers.target.bundle.model
    shares = _responsibilities(answers, gaps, fillings)
    codes, confidence = decide(shares, model.positive, model.threshold)
    labels = [model.classes[code] for code in codes]
    if answers.arrays.ambiguous[0]:
        least = answers.unclassified_below
        if least is None:
            least = model.unclassified_below
        return _Trial(labels, confidence >= least, int(confidence.argmax()))
    own = answers.arrays.labels[0]
    # Unlike the label's share, which may be rounded to 1, this keeps its digits.
    against = np.delete(shares, own, axis=1).max(axis=1)
    return _Trial(labels, codes != own, int(against.argmax()))


def _responsibilities(
    answers: Answers, gaps: Sequence[Field], fillings: Floats
) -> Floats:
    def filled(rows: np.ndarray, *, of_covariates: bool) -> np.ndarray:
        copies = rows[:1].repeat(len(fillings), axis=0)
        for gap, values in zip(gaps, fillings.T, strict=True):
            if gap.is_covariate == of_covariates:
                copies[:, gap.place] = values
        return copies

    model = answers.target.bundle.model
    if all(gap.is_covariate for gap in gaps):
        dissimilarities = answers.dissimilarities[:1].repeat(len(fillings), axis=0)
    else:
        assert answers.values is not None
        values = filled(answers.values, of_covariates=False)
        dissimilarities = model.input_space.measure(values)
    covariates = None
    if answers.covariates is not None:
        covariates = filled(answers.covariates, of_covariates=True)
    return model.responsibilities(dissimilarities, covariates)
