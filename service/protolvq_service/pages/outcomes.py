"""What a report's page says beyond the report's own fields."""

import re

from protolvq.evaluation.plain_words import Tally, tallies, weaknesses
from protolvq.evaluation.report_types import Difference, Report

# Stored reports may say these in an earlier release's way, so the page says them
# afresh.
_RESTATED = re.compile("no better than chance|at this threshold: the ")
_SIGNIFICANCE = 0.05


def warnings_of(report: Report) -> list[str]:
    """List the model's weaknesses, and then the report's other warnings.

    The weaknesses are in this release's words, whichever one wrote the report.
    """
    others = [warning for warning in report.warnings if not _RESTATED.search(warning)]
    return list(dict.fromkeys([*weaknesses(report), *others]))


def overall(report: Report) -> Tally:
    """Add up the answers in all classes."""
    by_class = tallies(report.confusion).values()
    return Tally(
        right=sum(tally.right for tally in by_class),
        wrong=sum(tally.wrong for tally in by_class),
        unclassified=sum(tally.unclassified for tally in by_class),
    )


def commonest_mistakes(report: Report) -> dict[str, str]:
    """Give the commonest wrong answer for each class that got one."""
    mistakes = {}
    for name, row in zip(report.classes, report.confusion.counts, strict=True):
        # The last column counts the unclassified.
        answers = zip(report.classes, row[:-1], strict=True)
        wrong = {label: count for label, count in answers if count and label != name}
        if wrong:
            mistakes[name] = max(wrong, key=wrong.__getitem__)
    return mistakes


def subgroup_warnings(report: Report) -> list[str]:
    """List what is particular to a subgroup, under its name."""
    warnings = []
    for name, subgroup in (report.subgroups or {}).items():
        for warning in warnings_of(subgroup):
            if warning not in report.warnings:
                warnings.append(f"{name}: {warning}")
    return warnings


def verdict(difference: Difference, higher_is_better: bool = True) -> str | None:
    """Say "better" or "worse" only where the range and the test agree on it."""
    if difference.value is None or difference.low is None or difference.high is None:
        return None
    if difference.low <= 0 <= difference.high:
        return None
    if difference.p_value is not None and difference.p_value >= _SIGNIFICANCE:
        return None
    is_higher = difference.value > 0
    return "better" if is_higher == higher_is_better else "worse"
