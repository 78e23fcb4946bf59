"""The teacher: two forests and a logistic regression, which the panel learns to imitate and then replaces."""

from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from protolvq.dataset.arrays import Floats, Ints
from protolvq.prototypes.calibration import fit_calibration
from protolvq.prototypes.ensemble import Member, ensemble_weights
from protolvq.prototypes.logistic import ridge_logistic

# Each forest has a tree for each feature, within these limits. Ranking many features takes more than smoothing does.
_TREES = 64, 200
# Extra trees split at random, so they try a larger share of the features than a forest's square root.
_SHARE_TRIED = 0.15
# With more objects than features, leaves this large give smoother probabilities.
_LEAF = 5
# These bound the time that a tree takes, whatever the size of the table.
_MOST_DRAWN = 4000
_MOST_TRIED = 100
# Beyond this many patients, merits stop sharpening, since a blend still beats its best member.
_MOST_PATIENTS, _TEMPERATURE = 400, 30


class Examples(NamedTuple):
    """Training objects: their positions in float32, their masses as in `Cohort`, and their groups from 0 up."""

    positions: Floats
    masses: Floats
    groups: Ints


class Teaching(NamedTuple):
    """Logits for the rows that were asked about, and for training objects whose group was left out; what counted."""

    asked: Floats
    held_out: Floats
    importances: Floats


def _shares(values: Floats) -> Floats:
    return (
        np.asarray(values / values.sum())
        if values.any()
        else np.full(len(values), 1 / len(values))
    )


def _log_votes(votes: Floats) -> Floats:
    """No class is ruled out because no tree voted for it."""
    return np.asarray(
        np.log(votes / votes.sum(axis=1, keepdims=True) + 0.04 / votes.shape[1])
    )


def _strata(examples: Examples) -> list[Ints]:
    """List the groups by the rarest class that each holds, so that every draw keeps the classes' proportions."""
    rarity = examples.masses.sum(axis=0).argsort(kind="stable").argsort()
    rarest = np.full(examples.groups.max() + 1, len(rarity))
    np.minimum.at(rarest, examples.groups, rarity[examples.masses.argmax(axis=1)])
    return [np.flatnonzero(rarest == rank) for rank in np.unique(rarest)]


def _forest(
    examples: Examples, asked: Floats, rng: np.random.Generator, *, extra: bool
) -> Teaching:
    """Grow each tree on a bootstrap of whole groups. scikit-learn's forests draw single rows, which leaks patients."""
    positions, masses, groups = examples
    (size, width), strata = positions.shape, _strata(examples)
    table, weights = np.asfortranarray(positions), masses.sum(axis=1)
    targets = masses / weights[:, None]
    # The squared error of the classes' shares is Gini's impurity, and it takes split votes too.
    tree = DecisionTreeRegressor(
        splitter="random" if extra else "best",
        max_features=int(
            min(max(np.sqrt(width), extra * _SHARE_TRIED * width), _MOST_TRIED)
        ),
        min_samples_leaf=1 if extra or size < width else _LEAF,
        random_state=np.random.RandomState(rng.integers(1 << 32)),
    )
    votes, importances = np.zeros((len(asked), masses.shape[1])), np.zeros(width)
    unseen_votes = np.tile(masses.mean(axis=0) / 2, (size, 1))
    for _ in range(np.clip(width, *_TREES)):
        drawn = [
            each[
                rng.integers(
                    len(each), size=-(-len(each) * min(size, _MOST_DRAWN) // size)
                )
            ]
            for each in strata
        ]
        counts = np.bincount(np.concatenate(drawn), minlength=groups.max() + 1)[groups]
        grown = tree.fit(table, targets, weights * counts, check_input=False).tree_
        found = grown.predict(asked).reshape(votes.shape)
        votes += found
        unseen_votes += found[:size] * (counts == 0)[:, None]
        importances += grown.compute_feature_importances(normalize=False)
    return Teaching(
        _log_votes(votes), _log_votes(unseen_votes), np.maximum(importances, 0)
    )


def _linear(examples: Examples, asked: Floats, seed: int) -> Teaching:
    center, slopes, bias, held_out = ridge_logistic(*examples, seed)
    spreads = examples.positions.std(axis=0)
    return Teaching(
        asked @ slopes.astype(np.float32) - center @ slopes + bias,
        held_out,
        np.linalg.norm(slopes, axis=1) * spreads,
    )


def teach(examples: Examples, asked: Floats, seed: int) -> Teaching:
    """Blend the members, each by its merit on objects that it did not see. `asked` starts with the examples."""
    rng, masses = np.random.default_rng(seed), examples.masses
    with config_context(skip_parameter_validation=True, assume_finite=True):
        members = [
            *(_forest(examples, asked, rng, extra=extra) for extra in (False, True)),
            _linear(examples, asked, seed),
        ]
    calibrated = [Member.of(each.held_out, masses) for each in members]
    shares = ensemble_weights(
        calibrated, min(int(examples.groups.max()) + 1, _MOST_PATIENTS), _TEMPERATURE
    )
    slopes = shares * [each.slope for each in calibrated]
    logits, held_out = (
        np.tensordot(slopes, [each[part] for each in members], 1) for part in (0, 1)
    )
    calibration = fit_calibration(held_out, masses).calibration
    return Teaching(
        calibration.gamma * logits + calibration.log_pi,
        calibration.gamma * held_out + calibration.log_pi,
        shares @ [_shares(each.importances) for each in members],
    )
