"""The report's shape. Figures count every object by its label unless their name says otherwise."""

from typing import Literal

from pydantic import BaseModel, Field


class Figure(BaseModel):
    """A value and its 95% interval; null where the data cannot give one."""

    value: float | None
    low: float | None
    high: float | None


class Rates(BaseModel):
    """For the positive class; with more than two classes, the mean over classes."""

    auroc: Figure
    sensitivity: Figure
    specificity: Figure
    ppv: Figure
    npv: Figure


class Performance(Rates):
    n: int
    accuracy: Figure


class Curve(BaseModel):
    sensitivity: list[float]
    specificity: list[float]


class ClassFigures(Rates):
    """One class against the rest."""

    n: int
    coverage: float | None = Field(description="The share of this class that was not left unclassified")
    roc: Curve | None
    histogram: list[int] = Field(
        description="In 20 bins: the positive class's responsibility, or with more classes this one's own"
    )


class AtPrevalence(BaseModel):
    prevalence: float
    ppv: Figure
    npv: Figure


class CalibrationBin(BaseModel):
    n: int
    predicted: float
    observed: Figure


class CalibrationFigures(BaseModel):
    """Of the positive class's responsibility; with more classes, of the label's."""

    slope: float | None = Field(description="1 is ideal; below 1 the model is overconfident")
    intercept: float | None = Field(description="With the slope held at 1; above 0 the risk is understated")
    bins: list[CalibrationBin]


class NetBenefit(BaseModel):
    threshold: float
    model: float
    treat_all: float


class CoveragePoint(BaseModel):
    unclassified_below: float
    coverage: float
    error: float


class Confusion(BaseModel):
    """A row for each true class, a column for each answer, and a last column for the unclassified."""

    rows: list[str]
    columns: list[str]
    counts: list[list[int]]


class Baseline(BaseModel):
    name: str
    auroc: Figure
    accuracy: Figure


class Report(Performance):
    source: Literal["cross-validation", "external"]
    folds: int | None
    groups: int | None = Field(description="How many groups there are; intervals then count groups, not rows")
    classes: list[str]
    positive_class: str | None
    threshold: float | None
    unclassified_below: float
    brier: float
    unclassified_rate: float
    outlier_rate: float
    classified_only: Performance
    per_class: dict[str, ClassFigures]
    at_prevalence: AtPrevalence | None = None
    calibration: CalibrationFigures
    net_benefit: list[NetBenefit]
    confusion: Confusion
    error_coverage: list[CoveragePoint]
    baseline: Baseline | None = None
    subgroups: dict[str, "Report"] | None = None
    warnings: list[str]
    model: str | None = None
