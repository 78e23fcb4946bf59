"""What a report's page says beyond the report's own fields."""

from protolvq.evaluation.plain import Tally, tallies, weaknesses
from protolvq.evaluation.report_types import Report

# Reports that earlier releases stored say this where the interval merely includes 0.5.
_OVERSTATED = "no better than chance"


def warnings_of(report: Report) -> list[str]:
    """List the model's weaknesses first, whichever release wrote the report, and then its other warnings."""
    return list(dict.fromkeys([*weaknesses(report), *(each for each in report.warnings if _OVERSTATED not in each)]))


def overall(report: Report) -> Tally:
    """Add up the answers in all classes."""
    return Tally(*map(sum, zip(*tallies(report.confusion).values(), strict=True)))


def commonest_mistakes(report: Report) -> dict[str, str]:
    """Give the commonest wrong answer for each class that got one."""
    found = {}
    for name, row in zip(report.classes, report.confusion.counts, strict=True):
        if wrong := {other: n for other, n in zip(report.classes, row[:-1], strict=True) if n and other != name}:
            found[name] = max(wrong, key=wrong.__getitem__)
    return found
