"""Plots of the events over time, and of the risks at the horizon."""

from protolvq.evaluation.report_types import FollowUpFigures, RiskCurve

from protolvq_service.pages.canvas import MUTED, Key, Plot, colour, finish, new_axes
from protolvq_service.pages.wording import moment

# From the lowest risks to the highest: blue, green, yellow and red.
_COLOUR_CODES = {1: [0], 2: [0, 1], 3: [0, 2, 1], 4: [0, 2, 4, 1]}
_TICKS = 5


def follow_up_plots(figures: FollowUpFigures | None) -> dict[str, Plot]:
    """Draw the risk groups, for a model with a horizon."""
    if figures is None:
        return {}
    tints = [colour(code) for code in _COLOUR_CODES[len(figures.curves)]]
    groups = list(zip(figures.curves, tints, strict=True))
    legend = [Key(f"group {number}", tint) for number, tint in enumerate(tints, 1)]
    return {
        "incidence": _incidence(groups, figures.horizon, legend),
        "at_horizon": _at_horizon(groups, legend),
    }


def _incidence(
    groups: list[tuple[RiskCurve, str]], horizon: float, legend: list[Key]
) -> Plot:
    axes = new_axes("Time of follow-up", "Share with the event")
    for curve, tint in groups:
        axes.step(curve.times, curve.risks, where="post", color=tint)
    ticks = [horizon * step / _TICKS for step in range(_TICKS + 1)]
    axes.set_xticks(ticks, [moment(tick) for tick in ticks])
    axes.set_ylim(bottom=0)
    return finish(axes, legend)


def _at_horizon(groups: list[tuple[RiskCurve, str]], legend: list[Key]) -> Plot:
    axes = new_axes("Mean predicted risk", "Observed risk by the horizon")
    highest = 0.0
    for curve, tint in groups:
        seen = curve.observed_risk
        highest = max(highest, curve.expected_risk, seen.high or 0)
        if seen.value is None or seen.low is None or seen.high is None:
            continue
        axes.plot([curve.expected_risk] * 2, [seen.low, seen.high], color=tint)
        axes.plot(curve.expected_risk, seen.value, "o", color=tint)
    end = min(1.0, 1.1 * highest) or 1.0
    axes.plot([0, end], [0, end], ":", color=MUTED)
    points = [key._replace(sign="●") for key in legend]
    return finish(axes, [*points, Key("ideal", MUTED, "╍")])
