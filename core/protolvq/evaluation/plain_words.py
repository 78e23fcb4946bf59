"""What a report's figures amount to, in plain counts and words.

This needs only the fields that every report has, whichever release wrote it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from protolvq.evaluation.report_types import Confusion, Figure, Report

CHANCE_AUROC = 0.5
# A sensitivity or specificity below this is called weak.
WEAK_RATE = 0.5
# So is an AUROC below this.
_WEAK_AUROC = 0.7


class Tally(NamedTuple):
    """One class's objects. An unclassified object is neither right nor wrong."""

    right: int
    wrong: int
    unclassified: int


def tallies(confusion: Confusion) -> dict[str, Tally]:
    """Count each class's answers, with the refused ones apart."""
    by_class = {}
    rows = zip(confusion.rows, confusion.counts, strict=True)
    for code, (name, counts) in enumerate(rows):
        *by_label, unclassified = counts
        right = by_label[code]
        by_class[name] = Tally(right, sum(by_label) - right, unclassified)
    return by_class


def weaknesses(report: Report) -> list[str]:
    """Say where the model does too poorly to rely on.

    These statements belong above the figures.
    """
    return [*_weak_ranking(report.auroc), *_weak_rates(report)]


def _weak_ranking(auroc: Figure) -> Iterator[str]:
    if auroc.low is not None and auroc.low <= CHANCE_AUROC:
        if (auroc.high or 0) < CHANCE_AUROC:
            verdict = "lies below 0.5. Check whether the labels are swapped"
        else:
            verdict = "includes 0.5"
        yield (
            "The model is not shown to be better than chance: the AUROC's interval, "
            f"{auroc.low:.2f} to {auroc.high:.2f}, {verdict}."
        )
    elif auroc.value is not None and auroc.value < _WEAK_AUROC:
        yield (
            f"The model is weak: its AUROC is {auroc.value:.2f}, where 0.5 is chance "
            "and 1 is perfect. It often ranks a case below a control."
        )


def _weak_rates(report: Report) -> Iterator[str]:
    # With a target, the headline lets each fold choose its threshold. "This threshold"
    # is the model's own.
    rates = report.at_threshold or report
    sensitivity = rates.sensitivity.value
    specificity = rates.specificity.value

    if sensitivity is not None and sensitivity < WEAK_RATE:
        if report.positive_class is None:
            yield (
                "The model is weak at telling the classes apart: it labels "
                f"{sensitivity:.0%} of a class correctly, on average."
            )
        else:
            yield (
                "Most positive cases are missed at this threshold: the sensitivity is "
                f"only {sensitivity:.0%}.{_headline(sensitivity, report.sensitivity)}"
            )
    if specificity is not None and specificity < WEAK_RATE:
        yield (
            "Most negative cases raise a false alarm at this threshold: the "
            f"specificity is only {specificity:.0%}."
            f"{_headline(specificity, report.specificity)}"
        )


def _headline(rate: float, headline: Figure) -> str:
    """Say why the headline has another figure for this rate, if it does."""
    if headline.value is None or headline.value == rate:
        return ""
    return (
        f" The headline has {headline.value:.1%}, because there each fold chooses a "
        "threshold of its own."
    )
