"""Chooses the views in which k-mers are counted."""

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.kinds.sequences.spelling import Spelling, spelled
from protolvq.kinds.sequences.words import BUCKETS, VIEWS, word_features
from protolvq.measures.costly import RawCohort
from protolvq.measures.learning import LearnedEmbedding, drawn, feature_table, ridge_on
from protolvq.runtime.context import Runtime

_MOST_TO_CHOOSE_ON = 600


def _chosen_views(table: Floats, trial: RawCohort, runtime: Runtime) -> list[int]:
    """Add views one at a time, for as long as the left-out error falls."""
    grams = [
        part @ part.T
        for part in np.split(table - table.mean(axis=0), len(VIEWS), axis=1)
    ]
    chosen: list[int] = []
    least = np.inf

    def error(view: int) -> float:
        return float(
            ridge_on(
                np.sum([grams[each] for each in (*chosen, view)], axis=0), trial
            ).errors.sum()
        )

    while rest := [view for view in range(len(VIEWS)) if view not in chosen]:
        errors = runtime.map(error, rest)
        if min(errors) >= 0.995 * least:
            break
        least = min(errors)
        chosen.append(rest[errors.index(least)])
    return sorted(chosen)


def learn_words(
    examples: RawCohort, spelling: Spelling, runtime: Runtime
) -> tuple[tuple[str, ...], LearnedEmbedding]:
    """Give the views that predict the classes best, and the embedding of their features."""
    names, trial = list(VIEWS), drawn(examples, _MOST_TO_CHOOSE_ON, runtime.seed)

    def counted(cohort: RawCohort, views: list[str], part: Runtime) -> Floats:
        return feature_table(
            lambda text: word_features(spelled(text, spelling), views),
            cohort.values[cohort.rows],
            part,
        )

    table = counted(trial, names, runtime.part(0, 0.5))
    chosen = _chosen_views(table, trial, runtime)
    views = [names[view] for view in chosen]
    if len(trial) == len(examples):
        table = table.reshape(len(table), -1, BUCKETS)[:, chosen].reshape(
            len(table), -1
        )
    else:
        table = counted(examples, views, runtime.part(0.5, 1))
    return tuple(views), LearnedEmbedding.learn(table, examples, standardize=False)
