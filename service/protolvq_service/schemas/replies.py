"""Reply bodies."""

from datetime import datetime
from typing import Literal

from protolvq.dataset.reading import Reading
from protolvq.evaluation.report_types import Figure
from protolvq.kinds.table import KindName
from protolvq.model.reply import Reason
from pydantic import BaseModel, ConfigDict, Field, JsonValue

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Problem(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    request_id: str


class Health(BaseModel):
    status: Literal["live", "ready"]


class JobProgress(BaseModel):
    fraction: float
    stage: str


class Job(BaseModel):
    id: str
    name: str
    status: JobStatus
    progress: JobProgress
    model: str | None = Field(description="On success, a pinned ref such as sonar:1")
    error: str | None
    warnings: list[str]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    reading: Reading | None = Field(None, description="What was read from the request")

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class DryRun(BaseModel):
    """What training would read. Nothing was stored."""

    reading: Reading
    warnings: list[str]


class Page(BaseModel):
    total: int
    limit: int
    offset: int


class JobPage(Page):
    jobs: list[Job]


class ModelSummary(BaseModel):
    algorithm: str = Field(description="The one that was trained; provenance has the one that was asked for")
    input: KindName
    classes: list[str]
    positive_class: str | None
    n_objects: int
    n_prototypes: int
    n_features: int | None
    params: dict[str, JsonValue]
    operating_point: dict[str, float] | None
    threshold: float | None
    unclassified_below: float
    auroc: Figure | None
    provenance: dict[str, JsonValue]
    warnings: list[str]
    metric: str | None = Field(None, description="The measure, where the model measures for itself")
    measure: str | None = Field(None, description="The measure, in words")
    covariates: list[str] | None = Field(None, description="The covariates that every new object needs")
    reading: Reading | None = Field(None, description="What was read in training")
    intended_use: str | None = None
    coverage: float | None = None


class ModelInfo(ModelSummary):
    model: str
    name: str
    version: int
    aliases: list[str]
    sha256: str = Field(description="Of the stored file")
    created_at: datetime


class ModelPage(Page):
    models: list[ModelInfo]


class Alias(BaseModel):
    name: str
    alias: str
    version: int
    model: str


class Prototype(BaseModel):
    """A kind of input may add fields of its own."""

    model_config = ConfigDict(extra="allow")

    id: str
    label: str
    fuzzy_label: dict[str, float]
    undecided: bool
    vector: list[float] | None = None
    relevances: list[float] | None = None
    weights: list[float] | None = Field(None, description="d = sum_j weights[j] * (x[j] - vector[j])^2")
    object: JsonValue = Field(None, description="A raw sample's own values, in the form of a request")


class Prototypes(BaseModel):
    """A kind of input may add fields of its own."""

    model_config = ConfigDict(extra="allow")

    model: str
    prototypes: list[Prototype]
    feature_names: list[str] | None = None
    metric: str | None = None
    first_prototype: str | None = Field(None, description="The best to start with, for `partial`")
    center: list[float] | None = None
    scale: list[float] | None = None
    fill: list[float] | None = Field(None, description="What a missing feature is replaced by")


class PrototypeContribution(BaseModel):
    id: str
    label: str
    dissimilarity: float | None = Field(description="Null where a partial row lacks it")
    share: float = Field(description="This prototype's part of the whole vote")
    contribution: float = Field(description="Positive speaks for the label, negative for the runner-up")


class FeatureContribution(BaseModel):
    name: str
    relevance: float
    contribution: float | None = Field(description="Null unless the request held vectors")


class Explanation(BaseModel):
    """A kind of input may add fields of its own."""

    model_config = ConfigDict(extra="allow")

    against: str = Field(description="The runner-up class")
    prototypes: list[PrototypeContribution]
    features: list[FeatureContribution] | None
    covariates: list[FeatureContribution] | None = None


class Prediction(BaseModel):
    id: str
    label: str
    score: float | None = Field(description="mu(+|x); null where there is no positive class")
    scores: dict[str, float]
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None
    reason_detail: str | None = Field(None, description="For an outlier, the check that it failed")
    nearest_prototype: str
    prediction_set: list[str] | None = Field(None, description="Only from a model with `coverage`")
    settled: bool | None = Field(None, description="With `partial`: measuring more is unlikely to change the label")
    next_prototype: str | None = Field(None, description="With `partial`: the one most worth measuring next")
    measured: int | None = Field(None, description="With `partial`: how many dissimilarities were given")
    explanation: Explanation | None = None


class GroupPrediction(BaseModel):
    """One answer for a patient, from all of that patient's samples."""

    model_config = ConfigDict(extra="allow")

    id: str
    n: int
    label: str
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None


class Predictions(BaseModel):
    model: str
    classes: list[str]
    positive_class: str | None
    threshold: float | None
    predictions: list[Prediction]
    warnings: list[str] = Field(default_factory=list)
    groups: list[GroupPrediction] | None = Field(None, description="Only where the request had groups")


class AuditEntry(BaseModel):
    id: int
    time: datetime
    actor: str
    action: str
    model: str | None
    outcome: str
    request_id: str
    detail: str | None


class AuditPage(BaseModel):
    entries: list[AuditEntry]
    next_before: int | None = Field(description="Pass as `before` for the next, older page")
