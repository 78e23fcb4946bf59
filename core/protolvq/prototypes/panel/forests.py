"""The teacher's random forest (Breiman, 2001) and extra trees (Geurts et al., 2006).

Each tree gets a bootstrap of whole patients. With single rows, out-of-bag votes would
come from trees that know the patient.
"""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.prototypes.panel.teaching import Teaching
from protolvq.prototypes.panel.trees import Growth, grow_tree, prepare_table

# A forest has a tree for each marker, within these limits. Ranking many markers takes
# more trees than smoothing does.
_FEWEST_TREES = 64
_MOST_TREES = 128
# The trees of a smaller table differ much from one another, and cost little.
_FEW_CELLS = 2000
# Extra trees split at random, so they try a larger share of the markers than a random
# forest's square root.
_SHARE_TRIED_BY_EXTRA_TREES = 0.15
# With more objects than markers, leaves this large give smoother probabilities.
_SMOOTH_LEAF = 5
# These bound the time that a tree takes, whatever the size of the table.
_LARGEST_BOOTSTRAP = 4000
_MOST_TRIED_PER_SPLIT = 100
# The classes share this much probability, so that none is ruled out for want of votes.
_VOTE_FLOOR = 0.04


def grow_forests(
    rows: Floats, masses: Floats, groups: Ints, seed: int
) -> list[Teaching]:
    """Grow both forests, and give their votes on rows x markers.

    The first rows are the training objects. `masses` is as in `Cohort.masses`, and
    `groups` numbers their patients from 0 without gaps.
    """
    n_objects, n_classes = masses.shape
    n_rows, n_markers = rows.shape
    rows = rows.astype(np.float32, copy=False)
    table = prepare_table(rows[:n_objects])
    # Trees read both of these along the objects.
    by_marker = np.ascontiguousarray(rows.T)
    by_class = np.ascontiguousarray(masses.T, np.float64)
    n_trees = int(np.clip(n_markers, _FEWEST_TREES, _MOST_TREES))
    if n_objects * n_markers < _FEW_CELLS:
        n_trees = _MOST_TREES
    bootstrap = _Bootstrap(masses, groups)
    rng = np.random.default_rng(seed)

    def forest(growth: Growth) -> Teaching:
        votes = np.zeros((n_classes, n_rows))
        # Half a vote for the classes' shares serves an object that every tree has seen.
        out_of_bag_votes = np.tile(by_class.mean(axis=1, keepdims=True) / 2, n_objects)
        importances = np.zeros(n_markers)
        for _ in range(n_trees):
            times_drawn = bootstrap.draw(rng)
            drawn = by_class * times_drawn
            shares, gains = grow_tree(table, drawn, by_marker, growth, rng)
            votes += shares
            out_of_bag_votes += np.where(times_drawn, 0, shares[:, :n_objects])
            importances += gains
        return Teaching(
            logits=_log_shares(votes.T),
            held_out=_log_shares(out_of_bag_votes.T),
            importances=np.maximum(importances, 0),
        )

    return [forest(growth) for growth in _growths(n_objects, n_markers)]


def _growths(n_objects: int, n_markers: int) -> list[Growth]:
    """Tell how the random forest's trees grow, and how the extra trees."""
    by_forest = np.sqrt(n_markers)
    by_extra_trees = max(by_forest, _SHARE_TRIED_BY_EXTRA_TREES * n_markers)
    of_forest = Growth(
        n_tried=int(min(by_forest, _MOST_TRIED_PER_SPLIT)),
        smallest_leaf=1 if n_objects < n_markers else _SMOOTH_LEAF,
        cuts_at_random=False,
    )
    of_extra_trees = Growth(
        n_tried=int(min(by_extra_trees, _MOST_TRIED_PER_SPLIT)),
        smallest_leaf=1,
        cuts_at_random=True,
    )
    return [of_forest, of_extra_trees]


class _Bootstrap:
    """Draws patients with replacement, within strata that keep the classes' shares."""

    def __init__(self, masses: Floats, groups: Ints) -> None:
        self._groups = groups
        strata = _strata(masses, groups)
        self._patients = np.concatenate(strata)
        sizes = np.array([len(patients) for patients in strata])
        n_objects = len(groups)
        n_draws = np.ceil(sizes * min(n_objects, _LARGEST_BOOTSTRAP) / n_objects)
        # For each draw, its stratum's span in `_patients`.
        self._starts = np.repeat(sizes.cumsum() - sizes, n_draws.astype(int))
        self._sizes = np.repeat(sizes, n_draws.astype(int))

    def draw(self, rng: np.random.Generator) -> Ints:
        """Tell how often each object is drawn."""
        offsets = (rng.random(len(self._sizes)) * self._sizes).astype(int)
        drawn = self._patients[self._starts + offsets]
        return np.bincount(drawn, minlength=len(self._patients))[self._groups]


def _strata(masses: Floats, groups: Ints) -> list[Ints]:
    """Sort the patients by the rarest class among their objects."""
    # The rarest class has rank 0.
    rank_of_class = masses.sum(axis=0).argsort(kind="stable").argsort()
    rank_of_object = rank_of_class[masses.argmax(axis=1)]
    rank_of_patient = np.full(groups.max() + 1, len(rank_of_class))
    np.minimum.at(rank_of_patient, groups, rank_of_object)
    ranks = np.unique(rank_of_patient)
    return [np.flatnonzero(rank_of_patient == rank) for rank in ranks]


def _log_shares(votes: Floats) -> Floats:
    shares = votes / votes.sum(axis=1, keepdims=True)
    return np.asarray(np.log(shares + _VOTE_FLOOR / votes.shape[1]))
