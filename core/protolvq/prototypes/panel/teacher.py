"""The teacher: two forests and a regression, which a card or a panel then imitates."""

import math
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.folds import folds_up_to
from protolvq.dataset.follow_up import COMPETING, EVENT, FollowUp
from protolvq.measures.cox import fit_cox
from protolvq.prototypes.calibration import fit_calibration, fit_logits
from protolvq.prototypes.ensemble import Member, ensemble_weights
from protolvq.prototypes.logistic import LogisticFit

# A forest has a tree for each marker, within these limits. Ranking many markers takes
# more trees than smoothing does.
_FEWEST_TREES = 64
_MOST_TREES = 200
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
# Beyond this many patients the members' weights stop sharpening, since a blend still
# beats its best member.
_MOST_PATIENTS = 400
_BLEND_TEMPERATURE = 30
# Trees learn little from the few objects of a rare class, so the regression then starts
# with more weight. Each weight is scaled by a factor with a prior of this width at 1.
_RARE_CLASS_ODDS = np.array([1, 1, 4])
_REWEIGHTING_SD = 1.0
# Cox's model learns from every event's time, so the forests must clearly beat it.
_COX_ODDS = np.array([1, 1, 10])
_COX_TEMPERATURE = 3
_COX_FOLDS = 5
# Where it alone reads all markers, the logistic regression starts with more weight.
_SOLE_READER_ODDS = np.array([1, 1, 3])


class Examples(NamedTuple):
    """The training objects.

    Attributes
    ----------
    positions : ndarray
        Objects x markers, in float32.
    masses : ndarray
        Objects x classes, as in `Cohort.masses`.
    groups : ndarray
        Each object's patient, numbered from 0 without gaps.
    follow_up : FollowUp or None
        Where the classes are those at a horizon, and Cox's model is to be a member.
    clearest : ndarray or None
        Where most markers are noise, those that are not. Only the logistic regression,
        which knows their promise, reads the others.
    """

    positions: Floats
    masses: Floats
    groups: Ints
    follow_up: FollowUp | None = None
    clearest: Ints | None = None


class Teaching(NamedTuple):
    """What the teacher, or one member of it, has to say.

    Attributes
    ----------
    logits : ndarray
        The rows that it was asked about x classes.
    held_out : ndarray
        Training objects x classes logits, from fits without the object's patient.
    importances : ndarray
        How much each marker counted.
    """

    logits: Floats
    held_out: Floats
    importances: Floats


def teach(
    examples: Examples,
    regression: LogisticFit,
    rows: Floats,
    seed: int,
    *,
    has_rare_class: bool,
) -> Teaching:
    """Train the teacher, and give its calibrated answers for `rows`.

    Its members are weighted by their likelihood on patients that they did not see.
    `regression` was fitted to the examples. `rows` must start with their own
    positions.
    """
    members = _forests(examples, rows, seed)
    if examples.follow_up is None:
        members.append(_logistic_regression(examples, regression, rows))
    else:
        members.append(_cox_regression(examples, examples.follow_up, rows, seed))

    calibrated = [
        Member.calibrate(member.held_out, examples.masses) for member in members
    ]
    weights = _member_weights(calibrated, examples, has_rare_class=has_rare_class)
    slopes = weights * [member.slope for member in calibrated]
    logits = np.tensordot(slopes, [member.logits for member in members], 1)
    held_out = np.tensordot(slopes, [member.held_out for member in members], 1)
    importances = weights @ [_as_shares(member.importances) for member in members]

    calibration = fit_calibration(held_out, examples.masses).calibration
    return Teaching(
        logits=calibration.gamma * logits + calibration.log_pi,
        held_out=calibration.gamma * held_out + calibration.log_pi,
        importances=importances,
    )


def _forests(examples: Examples, rows: Floats, seed: int) -> list[Teaching]:
    """Grow a random forest and extra trees, on the clearest markers or on all."""
    if examples.clearest is not None:
        return _forests_on(examples.clearest, examples, rows, seed)
    rng = np.random.default_rng(seed)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return [
            _forest(examples, rows, rng, extra_trees=False),
            _forest(examples, rows, rng, extra_trees=True),
        ]


def _forests_on(
    markers: Ints, examples: Examples, rows: Floats, seed: int
) -> list[Teaching]:
    narrow = examples._replace(positions=examples.positions[:, markers], clearest=None)
    members = []
    for member in _forests(narrow, rows.take(markers, axis=1), seed):
        importances = np.zeros(rows.shape[1])
        importances[markers] = member.importances
        members.append(member._replace(importances=importances))
    return members


def _member_weights(
    members: list[Member], examples: Examples, *, has_rare_class: bool
) -> Floats:
    n_patients = min(int(examples.groups.max()) + 1, _MOST_PATIENTS)
    if examples.follow_up is not None:
        weights = _COX_ODDS * ensemble_weights(members, n_patients, _COX_TEMPERATURE)
        return np.asarray(weights / weights.sum())
    weights = ensemble_weights(members, n_patients, _BLEND_TEMPERATURE)
    if has_rare_class:
        return _reweighted(weights, members, examples.masses)
    if examples.clearest is not None:
        weights = _SOLE_READER_ODDS * weights
        return np.asarray(weights / weights.sum())
    return weights


def _reweighted(weights: Floats, members: list[Member], masses: Floats) -> Floats:
    """Weight the members afresh, by a regression on their held-out logits.

    With a rare class all mean losses are small, so the first weights are nearly even.
    """
    weights = weights * _RARE_CLASS_ODDS
    weights /= weights.sum()
    pairs = zip(weights, members, strict=True)
    parts = [weight * member.logits for weight, member in pairs]
    factors = fit_logits(parts, masses, slope_sd=_REWEIGHTING_SD).slopes
    return np.asarray(weights * factors)


def _as_shares(importances: Floats) -> Floats:
    if not importances.any():
        return np.full(len(importances), 1 / len(importances))
    return np.asarray(importances / importances.sum())


def _logistic_regression(
    examples: Examples, fit: LogisticFit, rows: Floats
) -> Teaching:
    logits = rows @ fit.slopes.astype(np.float32) - fit.center @ fit.slopes + fit.bias
    # A marker's importance is how far one standard deviation of it moves the logits.
    importances = np.linalg.norm(fit.slopes, axis=1) * examples.positions.std(axis=0)
    return Teaching(logits, fit.held_out + fit.bias, importances)


def _cox_regression(
    examples: Examples, follow_up: FollowUp, rows: Floats, seed: int
) -> Teaching:
    """Fit Cox's model, which also learns from when each event came."""
    positions = examples.positions
    has_ended = follow_up.ends == EVENT
    # A patient with a competing event stays among those who have not had the event.
    times = np.where(follow_up.ends == COMPETING, np.inf, follow_up.times)
    center = positions.mean(axis=0)
    # The log hazard ratio speaks for the class of the events, and against the other.
    is_event_class = examples.masses[follow_up.has_event].any(axis=0)
    sides = np.where(is_event_class, 0.5, -0.5)

    held_out = np.zeros(len(positions))
    labels = follow_up.has_event.astype(np.int64)
    for train, test in folds_up_to(labels, examples.groups, _COX_FOLDS, seed):
        slopes = fit_cox(positions[train], times[train], has_ended[train])
        held_out[test] = (positions[test] - center) @ slopes

    slopes = fit_cox(positions, times, has_ended)
    return Teaching(
        logits=np.outer((rows - center) @ slopes, sides),
        held_out=np.outer(held_out, sides),
        importances=np.abs(slopes) * positions.std(axis=0),
    )


def _forest(
    examples: Examples, rows: Floats, rng: np.random.Generator, *, extra_trees: bool
) -> Teaching:
    """Grow a random forest (Breiman, 2001) or extra trees (Geurts et al., 2006).

    Each tree gets a bootstrap of whole patients. scikit-learn's forests draw single
    rows, so their out-of-bag votes would come from trees that know the patient.
    """
    n_objects, n_markers = examples.positions.shape
    n_classes = examples.masses.shape[1]
    table = np.asfortranarray(examples.positions)
    weights = examples.masses.sum(axis=1)
    class_shares = examples.masses / weights[:, None]
    strata = _strata(examples)
    tree = _tree(n_objects, n_markers, rng, extra_trees=extra_trees)

    votes = np.zeros((len(rows), n_classes))
    # Half a vote for the classes' shares serves an object that every tree has seen.
    out_of_bag_votes = np.tile(examples.masses.mean(axis=0) / 2, (n_objects, 1))
    importances = np.zeros(n_markers)
    for _ in range(np.clip(n_markers, _FEWEST_TREES, _MOST_TREES)):
        times_drawn = _bootstrap(strata, examples.groups, rng)
        tree.fit(table, class_shares, weights * times_drawn, check_input=False)
        tree_votes = tree.tree_.predict(rows).reshape(votes.shape)
        votes += tree_votes
        out_of_bag = np.flatnonzero(times_drawn == 0)
        out_of_bag_votes[out_of_bag] += tree_votes[out_of_bag]
        importances += tree.tree_.compute_feature_importances(normalize=False)
    return Teaching(
        logits=_log_shares(votes),
        held_out=_log_shares(out_of_bag_votes),
        importances=np.maximum(importances, 0),
    )


def _tree(
    n_objects: int, n_markers: int, rng: np.random.Generator, *, extra_trees: bool
) -> DecisionTreeRegressor:
    """Make a tree that grows differently each time that it is fitted.

    It regresses the classes' shares. Their squared error is Gini's impurity, and unlike
    a classifier's it takes uncertain labels too.
    """
    n_tried = np.sqrt(n_markers)
    if extra_trees:
        n_tried = max(n_tried, _SHARE_TRIED_BY_EXTRA_TREES * n_markers)
    grows_fully = extra_trees or n_objects < n_markers
    return DecisionTreeRegressor(
        splitter="random" if extra_trees else "best",
        max_features=int(min(n_tried, _MOST_TRIED_PER_SPLIT)),
        min_samples_leaf=1 if grows_fully else _SMOOTH_LEAF,
        random_state=np.random.RandomState(rng.integers(1 << 32)),
    )


def _strata(examples: Examples) -> list[Ints]:
    """Sort the patients by the rarest class among their objects."""
    class_totals = examples.masses.sum(axis=0)
    # The rarest class has rank 0.
    rank_of_class = class_totals.argsort(kind="stable").argsort()
    rank_of_object = rank_of_class[examples.masses.argmax(axis=1)]
    rank_of_patient = np.full(examples.groups.max() + 1, len(rank_of_class))
    np.minimum.at(rank_of_patient, examples.groups, rank_of_object)
    ranks = np.unique(rank_of_patient)
    return [np.flatnonzero(rank_of_patient == rank) for rank in ranks]


def _bootstrap(strata: list[Ints], groups: Ints, rng: np.random.Generator) -> Ints:
    """Draw patients with replacement, and tell how often each object was drawn.

    Drawing within each stratum keeps the classes' proportions.
    """
    n_objects = len(groups)
    drawn = []
    for patients in strata:
        size = math.ceil(len(patients) * min(n_objects, _LARGEST_BOOTSTRAP) / n_objects)
        drawn.append(patients[rng.integers(len(patients), size=size)])
    times_by_patient = np.bincount(np.concatenate(drawn), minlength=groups.max() + 1)
    return times_by_patient[groups]


def _log_shares(votes: Floats) -> Floats:
    shares = votes / votes.sum(axis=1, keepdims=True)
    return np.asarray(np.log(shares + _VOTE_FLOOR / votes.shape[1]))
