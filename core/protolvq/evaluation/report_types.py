"""The report's shape, which `docs/reports.md` explains.

Figures count every object by its label, unless their name says otherwise.
"""

from typing import Literal

from pydantic import BaseModel, Field

from protolvq.model.evidence.cohort_table import CohortTable
from protolvq.model.evidence.findings import Findings
from protolvq.model.evidence.stability import Stability
from protolvq.model.evidence.stopping import EarlyStopping, MeasuredPoint


class Figure(BaseModel):
    """A value and its 95% interval; null where the data cannot give one."""

    value: float | None
    low: float | None
    high: float | None


class Difference(Figure):
    """One figure less another on the same objects."""

    p_value: float | None = Field(
        description="Two-sided, and not adjusted for other comparisons"
    )


class Rates(BaseModel):
    """For the positive class; with more than two classes, the mean over classes."""

    auroc: Figure
    sensitivity: Figure
    specificity: Figure
    ppv: Figure
    npv: Figure
    pr_auc: Figure | None = Field(
        default=None, description="Average precision; chance is the class's share"
    )


class Performance(Rates):
    """The headline figures of `n` objects."""

    n: int
    accuracy: Figure


class Curve(BaseModel):
    """Points of a ROC curve, from the highest threshold down."""

    sensitivity: list[float]
    specificity: list[float]


class ClassFigures(Rates):
    """One class against the rest."""

    n: int
    groups: int | None = Field(
        default=None, description="How many groups hold this class"
    )
    coverage: float | None = Field(
        description="The share of this class that was not left unclassified"
    )
    roc: Curve | None
    histogram: list[int] = Field(
        description="In 20 bins: the positive class's responsibility, or with more "
        "classes this one's own"
    )


class AtPrevalence(BaseModel):
    """Predictive values in a population with this share of positive cases."""

    prevalence: float
    ppv: Figure
    npv: Figure


class CalibrationBin(BaseModel):
    """Objects of similar risk: their mean risk, and the share that was observed."""

    n: int
    predicted: float
    observed: Figure


class CalibrationFigures(BaseModel):
    """Of the positive class's responsibility; with more classes, of the label's."""

    slope: float | None = Field(
        description="1 is ideal; below 1 the model is overconfident"
    )
    intercept: float | None = Field(
        description="With the slope held at 1; above 0 the risk is understated"
    )
    slope_interval: Figure | None = Field(
        default=None, description="The slope again, with its interval"
    )
    intercept_interval: Figure | None = None
    bins: list[CalibrationBin]


class NetBenefit(BaseModel):
    """One point of the decision curve: the model, against treating everyone."""

    threshold: float
    model: float
    treat_all: float


class CoveragePoint(BaseModel):
    """At one cut on confidence: the share that is classified, and its error."""

    unclassified_below: float
    coverage: float
    error: float


class Confusion(BaseModel):
    """Counts of answers, with a row for each true class.

    There is a column for each answer, and a last column for the unclassified.
    """

    rows: list[str]
    columns: list[str]
    counts: list[list[int]]


class Baseline(BaseModel):
    """A simpler model, on the same folds."""

    name: str
    auroc: Figure
    accuracy: Figure


class Comparator(Baseline):
    """Another model, fitted inside the same folds.

    Its accuracy is that of the likeliest class, whatever the model's threshold.
    """

    brier: float
    auroc_difference: Difference = Field(
        description="The model's AUROC less this one's; above 0 speaks for the model"
    )


class CovariateFigures(BaseModel):
    """What the samples add to a model of the covariates alone, on the same folds."""

    alone: Baseline
    added_auroc: Difference


class EventsPerMarker(BaseModel):
    """How many objects of the smallest class training had for each candidate."""

    value: float
    events: int = Field(description="That class's objects or, with groups, its groups")
    smallest_class: str
    candidates: int = Field(
        description="The markers that training was offered, with the covariates'"
    )


class AtThreshold(Performance):
    """The held-out predictions, cut at the model's own threshold.

    The headline figures cut each fold at a threshold of its own.
    """

    fold_thresholds: list[float]
    explanation: str


class Guarantee(BaseModel):
    """A sensitivity or specificity that holds with a stated confidence."""

    figure: Literal["sensitivity", "specificity"]
    target: float
    confidence: float
    exact: bool = Field(
        description="True if the cut came from a separate cohort, false if from "
        "cross-validation"
    )
    statement: str


class SetFigures(BaseModel):
    """How the prediction sets did. Shares are of all objects."""

    target: float
    coverage: Figure = Field(description="How often the set held the true class")
    per_class: dict[str, Figure]
    mean_size: float
    single: float = Field(description="The share of sets with exactly one class")
    empty: float


class PatientFigures(Performance):
    """One answer per group, as `/predict` gives with `groups`. `n` counts groups."""

    mixed: int = Field(
        description="Groups that were left out, since their samples have different "
        "labels"
    )
    unclassified_rate: float
    confusion: Confusion


class SiteFigures(Performance):
    """One site, predicted by a model that was trained on the others."""

    classes: dict[str, int]
    calibration_intercept: float | None


class Spread(BaseModel):
    """One figure in each repeat of the cross-validation."""

    values: list[float]
    mean: float
    sd: float
    lowest: float
    highest: float


class Repeats(BaseModel):
    """The rest of the report describes the first repeat."""

    count: int
    auroc: Spread
    pr_auc: Spread
    accuracy: Spread
    sensitivity: Spread
    specificity: Spread


class RiskCurve(BaseModel):
    """Patients who were given similar risks, and their events over time."""

    n: int
    lowest_risk: float
    highest_risk: float
    expected_risk: float
    observed_risk: Figure = Field(description="By the horizon")
    times: list[float] = Field(
        description="Even steps from 0 to the horizon, as far as anyone was followed"
    )
    risks: list[float] = Field(description="The share with the event by each time")
    at_risk: list[int] = Field(description="How many were still followed at each time")


class FollowUpFigures(BaseModel):
    """The risk by the horizon, as the model gave it and as it was observed."""

    horizon: float
    time_unit: str | None
    events: int = Field(description="How many patients had the event by the horizon")
    competing: int = Field(description="How many had a competing event by then")
    censored: int = Field(
        description="How many were censored before it, so their outcome is not known"
    )
    expected_risk: float = Field(description="The mean of the risks that were given")
    observed_risk: Figure = Field(
        description="Kaplan and Meier's, or with competing events Aalen and Johansen's"
    )
    observed_over_expected: Figure
    concordance: Figure = Field(description="Uno's, up to the horizon")
    curves: list[RiskCurve] = Field(description="From the lowest risks to the highest")


class Report(Performance):
    """How well a model does on objects that it was not trained on."""

    source: Literal["cross-validation", "external", "recalibration"]
    folds: int | None
    groups: int | None = Field(
        description="How many groups there are; intervals then count groups, not rows"
    )
    classes: list[str]
    positive_class: str | None
    threshold: float | None
    unclassified_below: float
    brier: float
    disputed: int | None = Field(
        default=None,
        description="With votes or weights, which the figures count: how many objects "
        "had split votes",
    )
    left_out: int = Field(
        default=0,
        description="How many objects of a cohort were recognised from training",
    )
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
    comparators: list[Comparator] | None = None
    accuracy_at_half: Figure | None = Field(
        default=None,
        description="With two classes, the model's accuracy at a threshold of 0.5, "
        "where the baseline and the comparators are cut",
    )
    subgroups: dict[str, "Report"] | None = None
    mean_risk: float | None = Field(
        default=None, description="The positive class's mean responsibility"
    )
    follow_up: FollowUpFigures | None = Field(
        default=None,
        description="For a model with a horizon. All figures then allow for censoring, "
        "and the counts by class are estimates",
    )
    at_threshold: AtThreshold | None = None
    guarantee: Guarantee | None = None
    prediction_sets: SetFigures | None = None
    patients: PatientFigures | None = None
    sites: dict[str, SiteFigures] | None = None
    repeats: Repeats | None = None
    stability: Stability | None = None
    findings: Findings | None = Field(
        default=None, description="What matters to the model, and in which direction"
    )
    covariates: CovariateFigures | None = None
    cohort: CohortTable | None = Field(
        default=None, description="The objects behind this report, by class"
    )
    events_per_marker: EventsPerMarker | None = None
    by_measurements: list[MeasuredPoint] | None = None
    early_stopping: EarlyStopping | None = None
    intended_use: str | None = None
    warnings: list[str]
    model: str | None = None


class PairedDifferences(BaseModel):
    """The figures of `model` less those of `against`."""

    model: str
    against: str
    auroc: Difference
    accuracy: Difference
    sensitivity: Difference | None = Field(
        description="Null with more than two classes"
    )
    specificity: Difference | None
    brier: Difference = Field(description="Below 0 speaks for `model`")


class Comparison(BaseModel):
    """Several versions on one cohort.

    Each is set against every version that was listed before it.
    """

    models: list[Report]
    differences: list[PairedDifferences]
    warnings: list[str]
