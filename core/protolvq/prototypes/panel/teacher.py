"""The teacher: two forests and a regression, which a card or a panel then imitates."""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.folds import folds_up_to
from protolvq.dataset.follow_up import COMPETING, EVENT, FollowUp
from protolvq.measures.cox import fit_cox
from protolvq.prototypes.calibration import fit_calibration, fit_logits
from protolvq.prototypes.ensemble import Member, ensemble_weights
from protolvq.prototypes.logistic import LogisticFit
from protolvq.prototypes.panel.forests import grow_forests
from protolvq.prototypes.panel.teaching import Teaching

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
    markers = slice(None) if examples.clearest is None else examples.clearest
    forests = grow_forests(rows[:, markers], examples.masses, examples.groups, seed)
    members = []
    for forest in forests:
        importances = np.zeros(rows.shape[1])
        importances[markers] = forest.importances
        members.append(forest._replace(importances=importances))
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
