"""Chooses and fits the measure between sequences, on one fold's training objects."""

from functools import partial

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.sequences.alleles import are_profiles
from protolvq.kinds.sequences.checks import UNUSUAL_WORDS, LetterCheck, LocusCheck
from protolvq.kinds.sequences.lost_loci import LostLociCheck
from protolvq.kinds.sequences.measures import (
    MOST_EDITED_LETTERS,
    Edit,
    Hamming,
    Kmers,
    SequenceMeasure,
)
from protolvq.kinds.sequences.space import SequenceSpace
from protolvq.kinds.sequences.spelling import Spelling, spelled
from protolvq.kinds.sequences.strands import StrandCheck
from protolvq.kinds.sequences.words import BUCKETS, VIEWS, word_features
from protolvq.kinds.sequences.zeros import ZeroMeaning
from protolvq.measures.checks import Check, Novelty
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.costly import RawCohort
from protolvq.measures.learning import (
    MOST_LEARNED_FROM,
    LearnedEmbedding,
    drawn,
    feature_table,
    ridge_on,
    room_for,
)
from protolvq.measures.space import Space
from protolvq.runtime.context import Runtime

# The views are chosen on about this many sequences.
_MOST_TO_CHOOSE_ON = 600
# A further view must bring the error below this share of what it was.
_ERROR_RATIO = 0.995


def learn_measure(
    metric: str | None,
    standard: Edit | Hamming,
    zero: ZeroMeaning | None,
    cohort: RawCohort,
    runtime: Runtime,
) -> MeasuredCohort:
    """Fit a measure and the checks to a cohort, and give the cohort under them.

    `standard` is the measure that needs no learning. Without a `metric`, k-mers are
    learned, and are taken unless `standard` predicts clearly better. `zero` is what
    the model is to remember of 0 in a profile.
    """
    examples = drawn(cohort, MOST_LEARNED_FROM, runtime.seed)
    checks = _fit_checks(examples, standard)

    standard_space = partial(_space, cohort, standard, zero)
    if metric == standard.name:
        return cohort.measured(standard, standard_space, checks, runtime)

    with room_for(examples, runtime.part(0, 0.5)) as limited:
        views, learned = _learn_words(examples, standard.spelling, limited)
    may_edit = metric is None and max(map(len, cohort.values)) <= MOST_EDITED_LETTERS
    if may_edit and learned.is_beaten_by(standard, runtime.part(0.5, 0.6)):
        return cohort.measured(standard, standard_space, checks, runtime.part(0.6, 1))

    measure = Kmers(standard.spelling, views, learned.embedding)
    novelty = Novelty.fit(learned.novelties, 0.1, UNUSUAL_WORDS)
    return learned.cohort(
        cohort,
        measure.features,
        partial(_space, cohort, measure, zero),
        (*checks, novelty),
        runtime.part(0.6, 1),
    )


def _fit_checks(examples: RawCohort, standard: Edit | Hamming) -> tuple[Check, ...]:
    values = examples.values[examples.rows]
    checks: list[Check] = []
    if not are_profiles(values):
        checks.append(LetterCheck.fit(values, standard.spelling))
    if isinstance(standard, Hamming):
        checks.append(LocusCheck.fit(values, standard))
        if are_profiles(values):
            checks.append(LostLociCheck.fit(values, standard))
    if standard.spelling == "nucleotides":
        checks.append(StrandCheck.fit(values, examples.groups))
    return tuple(checks)


def _space(
    cohort: RawCohort, measure: SequenceMeasure, zero: ZeroMeaning | None, rows: Ints
) -> Space:
    """Give the space of a model whose prototypes are these rows of the cohort."""
    return SequenceSpace(measure, cohort.values[rows].tolist(), zero)


def _learn_words(
    examples: RawCohort, spelling: Spelling, runtime: Runtime
) -> tuple[tuple[str, ...], LearnedEmbedding]:
    """Give the views that predict the classes best, and their features' embedding."""
    all_views = list(VIEWS)
    trial = drawn(examples, _MOST_TO_CHOOSE_ON, runtime.seed)
    table = _word_table(trial, spelling, all_views, runtime.part(0, 0.5))
    chosen = _choose_views(table, trial, runtime)
    views = [all_views[index] for index in chosen]

    if len(trial) == len(examples):
        # All examples are counted already.
        table = table.reshape(len(table), -1, BUCKETS)[:, chosen]
        table = table.reshape(len(table), -1)
    else:
        table = _word_table(examples, spelling, views, runtime.part(0.5, 1))
    return tuple(views), LearnedEmbedding.learn(table, examples, standardize=False)


def _word_table(
    cohort: RawCohort, spelling: Spelling, views: list[str], runtime: Runtime
) -> Floats:
    """Give a cohort's sequences x features, one view after another."""

    def features(text: str) -> Floats:
        return word_features(spelled(text, spelling), views)

    return feature_table(features, cohort.values[cohort.rows], runtime)


def _choose_views(table: Floats, trial: RawCohort, runtime: Runtime) -> list[int]:
    """Add views one at a time, for as long as the left-out error falls."""
    grams = _gram_by_view(table)
    chosen: list[int] = []

    def error_with(view: int) -> float:
        gram = np.sum([grams[index] for index in (*chosen, view)], axis=0)
        return float(ridge_on(gram, trial).errors.sum())

    remaining = list(range(len(VIEWS)))
    least_error = np.inf
    while remaining:
        errors = runtime.map(error_with, remaining)
        if min(errors) >= _ERROR_RATIO * least_error:
            break
        least_error = min(errors)
        best = remaining[errors.index(least_error)]
        chosen.append(best)
        remaining.remove(best)
    return sorted(chosen)


def _gram_by_view(table: Floats) -> list[Floats]:
    """Give each view's Gram matrix of centred features. Those of several add up."""
    centred = table - table.mean(axis=0)
    return [block @ block.T for block in np.split(centred, len(VIEWS), axis=1)]
