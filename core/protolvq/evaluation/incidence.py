"""The risk that was observed by a horizon, beside the risk that a model gave."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.follow_up import COMPETING, Endpoint
from protolvq.evaluation import intervals
from protolvq.evaluation.concordance import concordance
from protolvq.evaluation.outcomes import Outcomes, figure
from protolvq.evaluation.report_types import FollowUpFigures, RiskCurve
from protolvq.evaluation.roc import ZERO_VARIANCE, Estimate

_MOST_RISK_GROUPS = 4
_PATIENTS_PER_GROUP = 25
# A curve is given at even steps, which show no patient's own time.
_STEPS = 40


def follow_up_figures(outcomes: Outcomes, endpoint: Endpoint) -> FollowUpFigures:
    """Set the risks that a model gave against the patients' follow-up."""
    follow_up = outcomes.follow_up
    assert follow_up is not None
    risks = outcomes.risks
    expected = _expected_risk(outcomes)
    observed = observed_risk(outcomes)
    ratio = Estimate(None)
    if expected > 0:
        ratio = Estimate(
            *(None if part is None else part / expected for part in observed)
        )
    ranked = concordance(follow_up, risks, outcomes.groups, outcomes.sampling)

    group_of = _risk_groups(risks)
    curves = [_curve(outcomes.where(group_of == code)) for code in np.unique(group_of)]
    return FollowUpFigures(
        horizon=endpoint.horizon,
        time_unit=endpoint.unit,
        events=int(follow_up.has_event.sum()),
        competing=int(follow_up.ended_by(COMPETING).sum()),
        censored=int(follow_up.is_lost.sum()),
        expected_risk=expected,
        observed_risk=figure(observed),
        observed_over_expected=figure(ratio),
        concordance=figure(ranked),
        curves=curves,
    )


def _expected_risk(outcomes: Outcomes) -> float:
    return float(np.average(outcomes.risks, weights=outcomes.sampling))


def observed_risk(outcomes: Outcomes) -> Estimate:
    """Give Aalen and Johansen's risk by the horizon, from these patients alone.

    Without competing events it is Kaplan and Meier's, and its variance Greenwood's.
    Each patient's term of that variance has a second part, for the patient's say in
    the weights of those who were followed longer.
    """
    follow_up = outcomes.follow_up
    assert follow_up is not None
    if not follow_up.has_estimate:
        return Estimate(None)
    weights = follow_up.weights * outcomes.sampling
    shares = weights / weights.sum()
    risk = min(1.0, float(shares @ follow_up.has_event))
    terms = shares * (follow_up.has_event - risk)

    ranks, later, hazards = follow_up.losses
    of_later = -np.bincount(ranks, terms).cumsum()
    if_lost = of_later / np.maximum(later, 1)
    expected_at = if_lost * hazards
    # A patient who is lost at some time was at risk of that, and one with an event not.
    terms -= (expected_at.cumsum() - expected_at)[ranks]
    terms += np.where(follow_up.is_lost, (if_lost - expected_at)[ranks], 0)

    groups = outcomes.groups
    variance = intervals.sum_of_squares(terms, groups)
    size = float(intervals.units_among(~follow_up.is_lost, groups))
    if variance > ZERO_VARIANCE:
        size = risk * (1 - risk) / variance
    return intervals.wilson(risk, size)


def _risk_groups(risks: Floats) -> Ints:
    """Split patients into groups of about equal size. Equal risks stay together."""
    n_groups = int(np.clip(len(risks) // _PATIENTS_PER_GROUP, 1, _MOST_RISK_GROUPS))
    edges = np.quantile(risks, np.arange(1, n_groups) / n_groups, method="lower")
    return np.searchsorted(edges, risks)


def _curve(group: Outcomes) -> RiskCurve:
    """Give one group's share with the event, over time."""
    follow_up = group.follow_up
    assert follow_up is not None
    steps = np.linspace(0, follow_up.horizon, _STEPS + 1)
    order = np.argsort(follow_up.times)
    times = follow_up.times[order]
    counted = np.where(follow_up.has_event, follow_up.weights * group.sampling, 0)
    total = group.sampling.sum()
    if follow_up.has_estimate:
        total = follow_up.weights @ group.sampling
    running = np.append(0, counted[order].cumsum()) / total
    shares = running[times.searchsorted(steps, side="right")].clip(max=1)

    at_risk = len(times) - times.searchsorted(steps)
    has_share = (at_risk > 0) | follow_up.has_estimate
    return RiskCurve(
        n=len(times),
        lowest_risk=float(group.risks.min()),
        highest_risk=float(group.risks.max()),
        expected_risk=_expected_risk(group),
        observed_risk=figure(observed_risk(group)),
        times=steps[has_share].tolist(),
        risks=shares[has_share].tolist(),
        at_risk=at_risk[has_share].tolist(),
    )
