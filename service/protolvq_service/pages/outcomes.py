"""What became of each class's objects, with the unclassified ones kept apart."""

from typing import NamedTuple

from protolvq.evaluation.report_types import Report


class Fate(NamedTuple):
    """A class's objects by their answer. `mistaken_for` is the commonest wrong one."""

    right: int
    wrong: int
    unclassified: int
    mistaken_for: str | None = None

    @property
    def total(self) -> int:
        """How many objects there are."""
        return self.right + self.wrong + self.unclassified


def fates(report: Report) -> dict[str, Fate]:
    """Sum up each row of the confusion table."""
    found = {}
    for name, (*answers, unclassified) in zip(report.classes, report.confusion.counts, strict=True):
        wrong = dict(zip(report.classes, answers, strict=True))
        right = wrong.pop(name)
        commonest = max(wrong, key=wrong.__getitem__)
        found[name] = Fate(right, sum(wrong.values()), unclassified, commonest if wrong[commonest] else None)
    return found


def overall(by_class: dict[str, Fate]) -> Fate:
    """Add up all classes."""
    rights, wrongs, unclassified, _ = zip(*by_class.values(), strict=True)
    return Fate(sum(rights), sum(wrongs), sum(unclassified))
