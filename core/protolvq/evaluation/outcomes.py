"""Predictions beside the truth, and the headline figures that follow from them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from protolvq.data.arrays import Bools, Floats, Ints
from protolvq.evaluation import intervals
from protolvq.evaluation.report_types import Figure, Performance, Rates
from protolvq.evaluation.roc import Estimate, Ranking


def figure(estimate: Estimate) -> Figure:
    return Figure(**estimate._asdict())


@dataclass(frozen=True, eq=False)
class Outcomes:
    truth: Ints
    responsibilities: Floats
    labels: Ints
    confidence: Floats
    outlier: Bools
    groups: Ints | None
    positive: int | None

    def where(self, keep: Bools) -> Self:
        values = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(value[keep] if isinstance(value, np.ndarray) else value for value in values))  # type: ignore[arg-type]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [Ranking(scores, self.truth == code) for code, scores in enumerate(self.responsibilities.T)]

    def _proportions(self, code: int) -> dict[str, Estimate]:
        is_case, called = self.truth == code, self.labels == code
        among = {"sensitivity": is_case, "specificity": ~is_case, "ppv": called, "npv": ~called}
        return {name: intervals.proportion(is_case == called, rows, self.groups) for name, rows in among.items()}

    def class_rates(self, code: int) -> Rates:
        estimates = self._proportions(code) | {"auroc": intervals.auroc([self.rankings[code]], self.groups)}
        return Rates(**{name: figure(estimate) for name, estimate in estimates.items()})

    def _macro_rates(self) -> Rates:
        by_class = [self._proportions(int(code)) for code in np.unique(self.truth)]
        estimates = {
            name: intervals.mean_of_proportions([each[name] for each in by_class])
            for name in ("sensitivity", "specificity", "ppv", "npv")
        } | {"auroc": intervals.auroc(self.rankings, self.groups)}
        return Rates(**{name: figure(estimate) for name, estimate in estimates.items()})

    def performance(self) -> Performance:
        rates = self._macro_rates() if self.positive is None else self.class_rates(self.positive)
        accuracy = intervals.proportion(self.labels == self.truth, np.ones(len(self.truth), bool), self.groups)
        return Performance(n=len(self.truth), accuracy=figure(accuracy), **dict(rates))
