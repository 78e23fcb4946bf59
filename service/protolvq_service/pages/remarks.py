"""Why one patient's answer may surprise, in plain words."""

from collections.abc import Sequence

from protolvq.answering.reply import Plain

from protolvq_service.pages.gaps import DecidingGaps
from protolvq_service.pages.wording import when

_MOST_NAMED = 6


def threshold_reason(reply: Plain, answer: Plain, threshold: str) -> str:
    """Say why an answer is the less likely class, or nothing where it is not.

    `threshold` is as the page writes it elsewhere.
    """
    positive = reply["positive_class"]
    if positive is None or answer["unclassified"]:
        return ""
    share = answer["responsibilities"][positive]
    is_positive = answer["label"] == positive
    subject = f"probability of “{positive}”"
    if when(reply):
        subject = f"risk of “{positive}” {when(reply)}"
    rule = f"This model says “{positive}” from {threshold}"
    if is_positive and share < 0.5:
        return (
            f"The {subject} is under one half, and yet that is the answer. {rule}: "
            "a low threshold, which misses fewer cases and raises more false alarms."
        )
    if not is_positive and share > 0.5:
        return (
            f"The {subject} is over one half, and yet that is not the answer. {rule}: "
            "a high threshold, which raises fewer false alarms and misses more cases."
        )
    return ""


def gap_reason(gaps: DecidingGaps | None, *, is_withheld: bool) -> str:
    """Say which gaps an answer rests on, or nothing where it rests on none."""
    if gaps is None:
        return ""
    is_one = len(gaps.names) == 1
    if gaps.is_joint:
        filling = "Ordinary values in all their places could"
    elif gaps.is_certain:
        filling = "An ordinary value in its place would"
    elif is_one:
        filling = "An ordinary value in its place could"
    else:
        filling = "An ordinary value in the place of any one could"

    missing = "a missing value" if is_one else "missing values"
    names = _listed(gaps.names)
    labels = " or ".join(f"“{label}”" for label in gaps.labels)
    if is_withheld:
        return (
            f"The answer is left open by {missing}: {names}. {filling} give {labels}."
        )
    return f"This answer rests on {missing}: {names}. {filling} turn it to {labels}."


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMED])
    n_more = len(names) - _MOST_NAMED
    return f"{shown} and {n_more} more" if n_more > 0 else shown
