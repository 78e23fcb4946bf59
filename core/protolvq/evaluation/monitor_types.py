"""The shapes in which drift and a model's record in use are reported."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from protolvq.evaluation.report_types import Performance, Report


class Shift(BaseModel):
    """One signal that moved."""

    name: str
    signal: Literal["marker", "dissimilarity", "score"]
    size: float = Field(description="In standard deviations; above 0 it rose")
    p_value: float = Field(
        description="Allowing for the number of signals and of periods"
    )


class Drift(BaseModel):
    """What moved, among the objects of one period."""

    detected: bool
    features: list[str] = Field(
        description="The names that moved: markers first, and the strongest first"
    )
    shifts: list[Shift]
    explained_by_class_shares: bool = Field(
        description="Another mix of the classes is enough to explain it"
    )
    class_shares: dict[str, float] | None = Field(
        description="The mix that the probabilities suggest"
    )
    statement: str


IMPLIED_ASSUMES = (
    "The implied accuracy is the mean probability of the labels that were given. It "
    "assumes that the probabilities are still calibrated, which drift, another "
    "prevalence or a change in the disease can undo without showing here."
)


class OutcomeFigures(BaseModel):
    """The answers whose true class is known."""

    count: int
    left_out: int = Field(
        default=0,
        description="Further outcomes, of objects that the model was trained or "
        "recalibrated on",
    )
    report: Report | None = Field(
        description="As /evaluate gives it; null without outcomes"
    )
    warnings: list[str]


class Period(BaseModel):
    """The answers from `since` up to, but not including, `until`."""

    since: datetime | None
    until: datetime | None
    predictions: int = Field(description="How many answers were given")
    unclassified: int = Field(description="How many of those were unclassified")
    unclassified_rate: float | None
    labels: dict[str, float] = Field(description="The share of each label")
    implied_accuracy: float | None = Field(description=IMPLIED_ASSUMES)
    drift: Drift
    outcomes: OutcomeFigures


class Validated(Performance):
    """What validation showed."""

    unclassified_rate: float


class Monitor(Period):
    """All the answers that were asked for, and the same by period, oldest first."""

    model: str
    other_versions: dict[str, int] = Field(
        default_factory=dict,
        description="For a name or an alias: how many answers its other versions gave "
        "in this time. They are not counted here",
    )
    logging: bool
    period: str
    periods: list[Period]
    validation: Validated | None
    warnings: list[str]
