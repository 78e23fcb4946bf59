"""Uncertain labels for the patients who were lost before the horizon.

Each gets the probability of the event between the time c of the loss and the horizon h.
It comes from a ridge Cox model for the event, and another for competing events:

    P = sum over c < t <= h of  S(t- | x) / S(c | x) * dH_event(t | x)

Without competing events that is 1 - S(h | x) / S(c | x). The models are thrown away.
"""

import numpy as np
from scipy.optimize import minimize

from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.follow_up import COMPETING, EVENT, FollowUp

# For each standardised regressor. It is a prior under which the log hazards of patients
# spread with a standard deviation of about 1.
_PENALTY = 1.0
_MOST_STEPS = 50
_LOWEST_LOG_RATIO = -50
# Within each of so many spans of time, the two hazards count as proportional.
_SPANS = 32


def _below_highest(log_ratios: Floats) -> Floats:
    """Shift log hazard ratios, so that no ratio overflows or rounds to 0."""
    return np.asarray(np.maximum(log_ratios - log_ratios.max(), _LOWEST_LOG_RATIO))


class _RiskSets:
    """The patients who were still followed at each distinct time."""

    def __init__(self, times: Floats, has_ended: Bools) -> None:
        self.times, self._ranks = np.unique(times, return_inverse=True)
        self._has_ended = has_ended
        self._n_ended = np.bincount(self._ranks, has_ended)

    def _sums(self, ratios: Floats) -> Floats:
        return np.asarray(np.bincount(self._ranks, ratios)[::-1].cumsum()[::-1])

    def baseline(self, ratios: Floats) -> Floats:
        """Give Breslow's cumulative hazard at each time, for these hazard ratios."""
        return np.asarray((self._n_ended / self._sums(ratios)).cumsum())

    def loss(self, log_ratios: Floats) -> tuple[float, Floats]:
        """Give minus the log partial likelihood, and its gradient."""
        log_ratios = _below_highest(log_ratios)
        ratios = np.exp(log_ratios)
        of_sets = self._n_ended @ np.log(self._sums(ratios))
        gradient = ratios * self.baseline(ratios)[self._ranks] - self._has_ended
        return float(of_sets - log_ratios[self._has_ended].sum()), gradient


def fit_cox(regressors: Floats, times: Floats, has_ended: Bools) -> Floats:
    """Give the slopes of a ridge Cox model."""
    n_regressors = regressors.shape[1]
    if not n_regressors or not has_ended.any():
        return np.zeros(n_regressors)
    spreads = regressors.std(axis=0)
    # Without the second term, a column that hardly varies would matter as much as any.
    scales = spreads + np.median(spreads) / 4 + 1e-12
    standardised = (regressors - regressors.mean(axis=0)) / scales
    risk_sets = _RiskSets(times, has_ended)
    penalty = _PENALTY * n_regressors

    def loss(slopes: Floats) -> tuple[float, Floats]:
        value, gradient = risk_sets.loss(standardised @ slopes)
        ridge = penalty * float(slopes @ slopes) / 2
        return value + ridge, gradient @ standardised + penalty * slopes

    start = np.zeros(n_regressors)
    options = {"maxiter": _MOST_STEPS}
    fit = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(fit.x / scales)


def _hazards(
    follow_up: FollowUp, regressors: Floats, end: int, edges: Floats
) -> Floats:
    """Give lost patients x spans: the hazard of this end between their `edges`."""
    # Later ends tell of the ratios too, and of the baseline only after the horizon.
    has_ended = follow_up.ends == end
    log_ratios = regressors @ fit_cox(regressors, follow_up.times, has_ended)
    ratios = np.exp(_below_highest(log_ratios))
    risk_sets = _RiskSets(follow_up.times, has_ended)
    baseline = np.append(0, risk_sets.baseline(ratios))
    at_edges = baseline[risk_sets.times.searchsorted(edges, side="right")]
    return np.asarray(np.diff(at_edges) * ratios[follow_up.is_lost, None])


def event_probabilities(follow_up: FollowUp, regressors: Floats) -> Floats:
    """Give each patient's probability of the event by the horizon.

    It is 1 or 0 where the outcome is known. `regressors` is patients x any number of
    columns, which may be none.
    """
    probabilities = follow_up.has_event.astype(np.float64)
    if not follow_up.is_lost.any():
        return probabilities
    shared_edges = np.linspace(0, follow_up.horizon, _SPANS + 1)
    edges = np.maximum(shared_edges, follow_up.times[follow_up.is_lost, None])
    of_event = _hazards(follow_up, regressors, EVENT, edges)
    of_any = of_event + _hazards(follow_up, regressors, COMPETING, edges)

    still_free = np.exp(of_any - of_any.cumsum(axis=1))
    ends_in_span = still_free * -np.expm1(-of_any)
    event_shares = of_event / np.maximum(of_any, 1e-300)
    probabilities[follow_up.is_lost] = (ends_in_span * event_shares).sum(axis=1)
    return probabilities.clip(0, 1)
