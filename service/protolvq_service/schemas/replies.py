"""Reply bodies."""

from datetime import datetime
from typing import Annotated, Literal, Required

from protolvq.dataset.dictionary import Column
from protolvq.dataset.reading import Reading
from protolvq.errors import Question
from protolvq.evaluation.report_types import Figure
from protolvq.kinds.inputs import KindName
from pydantic import BaseModel, ConfigDict, Field, JsonValue
from typing_extensions import TypedDict

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Problem(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    request_id: str
    questions: list[Question] = Field(
        [],
        description="Where the input can be read in several ways. Merging a choice's "
        "`options` into the request settles its question",
    )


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
    model: str | None = Field(
        description="A pinned ref such as sonar:1: the one trained, or that a batch "
        "asks"
    )
    error: str | None
    warnings: list[str]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    reading: Reading | None = Field(None, description="What was read from the request")
    kind: Literal["train", "batch"] = "train"
    actor: str | None = Field(None, description="The name of the key that submitted it")
    expires_at: datetime | None = Field(
        None, description="When a batch's result is deleted; null once it has been"
    )

    @property
    def ended(self) -> bool:
        """Whether the job has succeeded, failed or been cancelled."""
        return self.status not in ("queued", "running")


class DryRun(BaseModel):
    """What training would read. Nothing was stored."""

    reading: Reading
    warnings: list[str]
    dictionary: list[Column] = Field([], description="What each column is taken for")


class ModelDictionary(BaseModel):
    """The columns that a model uses, and how it reads them."""

    model: str
    dictionary: list[Column]


class Page(BaseModel):
    total: int
    limit: int
    offset: int


class JobPage(Page):
    jobs: list[Job]


class ModelSummary(BaseModel):
    algorithm: str = Field(
        description="The one that was trained; provenance has the one that was asked "
        "for"
    )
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
    metric: str | None = Field(
        None, description="The measure, where the model measures for itself"
    )
    measure: str | None = Field(None, description="The measure, in words")
    covariates: list[str] | None = Field(
        None, description="The covariates that every new object needs"
    )
    reading: Reading | None = Field(None, description="What was read in training")
    intended_use: str | None = None
    coverage: float | None = None
    horizon: float | None = Field(
        None, description="The time by which it gives the positive class's risk"
    )
    time_unit: str | None = None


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
    vector: list[float | None] | None = None
    relevances: list[float] | None = None
    weights: list[float] | None = Field(
        None,
        description="d = sum_j weights[j] * abs(z[j] - positions[j]) in a panel, or "
        "else (x[j] - vector[j])^2",
    )
    positions: list[float] | None = Field(
        None, description="A case's position for each entry of the panel"
    )
    object: JsonValue = Field(
        None, description="A raw sample's own values, in the form of a request"
    )


class PanelEntry(TypedDict, total=False):
    """One marker, and how an object's value becomes its position."""

    name: Required[str]
    values: Annotated[
        list[float],
        Field(description="A number's position is numpy.interp(x, values, positions)"),
    ]
    positions: list[float]
    category: Annotated[
        str | bool | float,
        Field(description="The position is 1 for this category, and else 0"),
    ]
    gap: Annotated[
        bool,
        Field(description="The position is 1 where the value is missing, and else 0"),
    ]
    fill: Annotated[float, Field(description="The position of a missing value")]


class CardMarker(TypedDict, total=False):
    """One marker of a card. It has `cuts` and `points`, or else `categories`."""

    name: Required[str]
    unit: str | None
    cuts: Annotated[
        list[float], Field(description="A number gets points[bisect_right(cuts, x)]")
    ]
    points: list[int]
    categories: Annotated[dict[str, int], Field(description="Each one's points")]
    missing: Annotated[int, Field(description="The points for a missing value")]


class CardTotal(TypedDict):
    """The answer for one sum of points."""

    total: int
    probability: Annotated[float, Field(description="Of the positive class")]
    label: str
    unclassified: bool


class Card(TypedDict):
    """The points, and what each of their sums means."""

    markers: list[CardMarker]
    totals: list[CardTotal]


class Prototypes(BaseModel):
    """A kind of input may add fields of its own."""

    model_config = ConfigDict(extra="allow")

    model: str
    prototypes: list[Prototype]
    feature_names: list[str] | None = None
    metric: str | None = None
    first_prototype: str | None = Field(
        None, description="The best to start with, for `partial`"
    )
    panel: list[PanelEntry] | None = Field(
        None, description="The markers, and how values become positions"
    )
    card: Card | None = None
    center: list[float] | None = None
    scale: list[float] | None = None
    fill: list[float] | None = Field(
        None, description="What a missing feature is replaced by"
    )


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
    next_before: int | None = Field(
        description="Pass as `before` for the next, older page"
    )
