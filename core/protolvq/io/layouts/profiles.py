"""Tells a column that describes the features by its values, whatever its heading.

Samples mostly agree on which features are high and which are low. A gene's place or its
cluster has nothing to do with that.
"""

from collections import Counter

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.cells import as_number
from protolvq.dataset.ids import name_shape
from protolvq.io.layouts.families import Names
from protolvq.io.row import Row

# With fewer, ranks agree or differ by chance.
_FEWEST_ROWS = 20
_FEWEST_PEERS = 2
# Correlations of ranks: what peers must reach, and what a stranger stays below.
_AGREEMENT = 0.8
_DISAGREEMENT = 0.4
# So many peers show the usual profile well enough.
_MOST_PEERS = 50


def strangers(samples: Names, rows: list[Row]) -> set[int]:
    """Find the columns that are named like no other, and also unlike them in values.

    Either alone is common in a real sample.
    """
    shapes = {place: name_shape(name) for place, name in samples.items()}
    n_columns = Counter(shapes.values())
    alone = [place for place in samples if n_columns[shapes[place]] == 1]
    peers = [place for place in samples if n_columns[shapes[place]] > 1]
    if not alone or len(peers) < _FEWEST_PEERS or len(rows) < _FEWEST_ROWS:
        return set()

    profiles = np.array([_profile(rows, place) for place in peers[:_MOST_PEERS]])
    between_peers = (profiles @ profiles.T)[np.triu_indices(len(profiles), k=1)]
    if np.median(between_peers) < _AGREEMENT:
        return set()
    return {
        place
        for place in alone
        if np.median(profiles @ _profile(rows, place)) < _DISAGREEMENT
    }


def _profile(rows: list[Row], place: int) -> Floats:
    """Give a column's ranks, scaled so that the product of two is their correlation."""
    numbers = [as_number(row.cell(place)) or 0.0 for row in rows]
    # A gap is mostly a value too low to measure.
    values = np.nan_to_num(numbers)
    # Equal values share a rank.
    ranks = np.sign(values[:, None] - values).sum(axis=1)
    return np.asarray(ranks / (np.linalg.norm(ranks) or 1))
