"""Finds a column of sites or batches, which a model could learn for the label."""

import math

import numpy as np
from scipy.special import chdtrc

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import names_patients, suggests_ids
from protolvq.errors import Choice, Question, question, quoted
from protolvq.screening import headings
from protolvq.screening.observed import Observed

MOST_BATCHES = 10
"""So few values under the name of an id are batches, such as plates."""
_MOST_SITES = 100
# A batch is asked about only if it plainly goes with the label, and two sites unless
# nothing hints at a difference.
_BATCH_SIGNIFICANCE = 0.001
_SITE_SIGNIFICANCE = 0.1
_PERMUTATIONS = 200
_MOST_COMPARED = 2000


def _names_sites(observed: Observed) -> bool:
    return headings.names_site(observed.name) or headings.are_sites(observed.categories)


def is_site_like(observed: Observed) -> bool:
    """Tell a column that is named as a site, and has several objects at each."""
    is_named = _names_sites(observed) or headings.names_batch(observed.name)
    n_levels = len(observed.levels)
    return is_named and 1 < n_levels <= min(_MOST_SITES, len(observed.known) / 3)


def _is_numbered_batch(observed: Observed) -> bool:
    """Tell a few values under the name of an id, such as `PlateID`."""
    is_named = suggests_ids(observed.name) and not names_patients(observed.name)
    n_levels = len(observed.levels)
    return is_named and 1 < n_levels <= min(MOST_BATCHES, len(observed.known) / 3)


def as_site(
    observed: Observed, labels: Ints, *, may_use: bool, values: np.ndarray | None = None
) -> Question | None:
    """Ask about a column that may name sites or batches.

    `may_use` says that it stands among the features, and so could be one. One
    that does not may be compared with the objects' `values`.
    """
    name = observed.name
    if observed.is_number and not observed.is_whole:
        return None
    is_numbered_batch = may_use and _is_numbered_batch(observed)
    if not (is_site_like(observed) or is_numbered_batch):
        return None
    table = _classes_by_level(observed, labels)
    is_plain = _names_sites(observed) or is_numbered_batch
    if not is_plain and _association(table) > _BATCH_SIGNIFICANCE:
        return None
    # Leaving out one of two sites halves the data. If they differ in nothing, the
    # figure would show only that.
    if len(table) == 2 and values is not None and _are_alike(observed, table, values):
        return None

    text = (
        f"{quoted(name)} seems to name {len(table)} sites or batches. A model can "
        "learn to tell those apart, and then look better than it will be at a new one."
    )
    choices: list[Choice] = []
    if len(observed.known) < len(labels):
        text += " It has gaps, so the sites cannot be left out in turn."
    elif ((table > 0).sum(axis=0) < 2).any():
        text += " A class comes from one of them alone, so no validation can show that."
    else:
        by_site = "Validate by leaving out one site at a time"
        choices.append(observed.says(by_site, role="site"))
    choices.append(observed.says("Leave the column out", role="ignore"))
    if may_use:
        choices.append(observed.says("Use it as a feature", role="feature"))
    return question(name, f"{text} What should be done with it?", *choices)


def _classes_by_level(observed: Observed, labels: Ints) -> Floats:
    """Give levels x classes counts of objects."""
    is_known = np.isfinite(observed.values)
    places = np.searchsorted(observed.levels, observed.known)
    table = np.zeros((len(observed.levels), labels.max() + 1))
    np.add.at(table, (places, labels[is_known]), 1)
    return table


def _association(table: Floats) -> float:
    """Give the p value of Pearson's chi-squared test on a table of counts."""
    table = table[:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = ((table - expected) ** 2 / expected).sum()
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return float(chdtrc(freedom, statistic)) if freedom else 1


def _are_alike(observed: Observed, table: Floats, values: np.ndarray) -> bool:
    """Tell whether two sites differ neither in their classes nor in their values."""
    is_table = values.ndim == 2 and values.dtype != object
    if not is_table or _association(table) < _SITE_SIGNIFICANCE:
        return False
    row_step, column_step = (math.ceil(n / _MOST_COMPARED) for n in values.shape)
    sample = np.nan_to_num(values[::row_step, ::column_step])
    signs = (sample > np.median(sample, axis=0)).astype(float)
    signs -= signs.mean(axis=0)

    # A permutation test of sum_j (the first site's sum of column j's signs) ** 2.
    is_first = (observed.values == observed.levels[0])[::row_step].astype(float)
    splits = np.tile(is_first, (_PERMUTATIONS + 1, 1))
    splits[1:] = np.random.default_rng(0).permuted(splits[1:], axis=1)
    statistics = ((splits @ signs) ** 2).sum(axis=1)
    return bool((statistics >= statistics[0]).mean() >= _SITE_SIGNIFICANCE)
