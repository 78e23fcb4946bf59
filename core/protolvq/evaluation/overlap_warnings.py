"""The warnings that a cohort holds training objects, and how to know them again.

Every release has stored these with a report, so they are what marks it.
"""

from collections.abc import Iterable
from typing import Literal

Verdict = Literal["found", "possible"]
"""Whether figures count objects that the model has seen, or only may."""

SAME_AS_TRAINING = (
    "This cohort seems to overlap the training data: it has as many objects, and to "
    "the model they have the same values. If they are the same patients, the figures "
    "are too good."
)
_FOUND = "This cohort overlaps "
_DOUBTS = (
    "This cohort seems to overlap ",
    " of this cohort is a training object's too.",
    # An earlier release ended so, where only ids matched.
    "If two studies only use the same ids",
)


def counted_anyway(n_seen: int, size: int, *, is_recalibrated: bool) -> str:
    """Warn that the figures count so many objects which the model has seen."""
    source = "the training data"
    if is_recalibrated:
        source += ", or the cohort that the model was recalibrated on,"
    return f"{_FOUND}{source} in {n_seen} of {size} objects. The figures are too good."


def namesakes(*, are_all: bool) -> str:
    """Warn of objects that have a training object's id or well, but other values."""
    which = "Every id" if are_all else "Some well"
    return (
        f"{which} of this cohort is a training object's too. Those with other "
        "values were taken for other patients. If they are the same patients, "
        "measured again, the figures are too good."
    )


def verdict_of(warning: str) -> Verdict | None:
    """Tell what one warning says of an overlap. Most say nothing."""
    if any(doubt in warning for doubt in _DOUBTS):
        return "possible"
    return "found" if warning.startswith(_FOUND) else None


def training_overlap(warnings: Iterable[str]) -> Verdict | None:
    """Tell from a report's warnings whether its figures count training objects."""
    verdicts = set(map(verdict_of, warnings))
    if "found" in verdicts:
        return "found"
    return "possible" if "possible" in verdicts else None
