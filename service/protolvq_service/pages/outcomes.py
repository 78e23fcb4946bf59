"""What a report's page says beyond the report's own fields."""

import re

from protolvq.evaluation.plain import Tally, tallies, weaknesses
from protolvq.evaluation.report_types import Difference, Report

# Stored reports may say these in an earlier release's way, so the page says them afresh.
_RESTATED = re.compile("no better than chance|at this threshold: the ")


def warnings_of(report: Report) -> list[str]:
    """List the model's weaknesses first, whichever release wrote the report, and then its other warnings."""
    return list(
        dict.fromkeys(
            [
                *weaknesses(report),
                *(each for each in report.warnings if not _RESTATED.search(each)),
            ]
        )
    )


def overall(report: Report) -> Tally:
    """Add up the answers in all classes."""
    return Tally(*map(sum, zip(*tallies(report.confusion).values(), strict=True)))


def commonest_mistakes(report: Report) -> dict[str, str]:
    """Give the commonest wrong answer for each class that got one."""
    found = {}
    for name, row in zip(report.classes, report.confusion.counts, strict=True):
        if wrong := {
            other: n
            for other, n in zip(report.classes, row[:-1], strict=True)
            if n and other != name
        }:
            found[name] = max(wrong, key=wrong.__getitem__)
    return found


def subgroup_warnings(report: Report) -> list[str]:
    """List what is particular to a subgroup, under its name."""
    parts = (report.subgroups or {}).items()
    return [
        f"{name}: {each}"
        for name, part in parts
        for each in warnings_of(part)
        if each not in report.warnings
    ]


def verdict(difference: Difference, higher_is_better: bool = True) -> str | None:
    """Say "better" or "worse" only where the range and the test agree on it."""
    value, low, high, p = (
        difference.value,
        difference.low,
        difference.high,
        difference.p_value,
    )
    if (
        value is None
        or low is None
        or high is None
        or low <= 0 <= high
        or (p is not None and p >= 0.05)
    ):
        return None
    return "better" if (value > 0) == higher_is_better else "worse"
