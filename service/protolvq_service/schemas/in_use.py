"""Requests and replies about a model in use: its log, outcomes and webhooks."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from protolvq.answering.query import Label
from protolvq.answering.reply import Reason
from protolvq.io.csv_text import Cell, as_csv
from protolvq.workflows.requests import Body
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl

from protolvq_service.schemas.addresses import is_forbidden
from protolvq_service.schemas.csv_text import as_shown
from protolvq_service.schemas.times import OptionalTime

EventName = Literal["job.succeeded", "job.failed", "alias.moved", "drift.detected"]
PeriodName = Literal["day", "week", "month", "quarter", "year"]
Returning = Literal["earlier", "latest", "latest-if-changed"]


class LoggingRequest(Body):
    """How long to keep each answer."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"keep_days": 400}]})

    keep_days: int = Field(ge=1, le=36_500)


class Logging(BaseModel):
    """Whether a name's answers are logged.

    Once the log is off again, its entries stay for `keep_days`.
    """

    name: str
    enabled: bool
    keep_days: int | None


class LogEntry(BaseModel):
    """One answer that was given."""

    entry: int
    time: datetime
    request_id: str
    model: str
    version: int
    id: str | None = Field(description="Null without ids, and for row numbers")
    label: str
    score: float | None
    scores: dict[str, float]
    responsibilities: dict[str, float]
    confidence: float
    unclassified: bool
    reason: Reason | None
    nearest_prototype: str
    prediction_set: list[str] | None = None
    outcome: str | None = Field(description="The true class, once it is known")
    followed: float | None = Field(
        None, description="The outcome's time of follow-up, if it has one"
    )


class LogPage(BaseModel):
    """Newest first."""

    entries: list[LogEntry]
    next_before: int | None = Field(
        description="Pass as `before` for the next, older page"
    )

    def csv(self) -> str:
        """Give a table with one row per entry, and a column `p_` for each class."""
        nested = ("scores", "responsibilities", "prediction_set")
        names = [name for name in LogEntry.model_fields if name not in nested]
        names.insert(names.index("label"), "answer")
        # Versions of one name may differ in their classes.
        classes = sorted(
            {name for entry in self.entries for name in entry.responsibilities}
        )
        header = [*names, *(f"p_{name}" for name in classes)]

        def cells(entry: LogEntry) -> list[Cell]:
            fields = as_shown(entry.model_dump(mode="json"))
            probabilities = [fields["responsibilities"].get(name) for name in classes]
            return [fields[name] for name in names] + probabilities

        return as_csv(header, map(cells, self.entries))


class OutcomesRequest(Body):
    """True classes, by id. Each joins its id's last answer."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"labels": {"new-1": "target"}}]}
    )

    labels: dict[str, Label | None] | None = Field(
        None, description="Keyed by id; null withdraws an outcome"
    )
    times: dict[str, float | None] | None = Field(
        None,
        description="For a model with a horizon: how long each patient has been "
        "followed since the answer's sample, keyed by id",
    )
    label_column: str | None = Field(None, description="Uploads only")
    time_column: str | None = Field(None, description="Uploads only")
    id_column: str | None = Field(None, description="Uploads only")
    returning: Returning | None = Field(
        None,
        description="Which visit is meant, for an id that was answered again since "
        "its outcome. Without it the service tells, or asks",
    )
    answered_before: OptionalTime = Field(
        None,
        description="A date or a time. The outcomes are about each id's last answer "
        "before it, whatever was answered since",
    )


class OutcomesReceipt(BaseModel):
    """What became of the outcomes that were sent."""

    matched: int
    unmatched: int = Field(
        description="Their ids are not in the log, so they were not kept"
    )
    unmatched_ids: list[str] = Field(description="The first hundred")
    corrected: int = Field(
        description="Of the matched, those that replaced or withdrew another outcome"
    )
    earlier: int = Field(
        description="Of the matched, those that stayed with an earlier visit, though "
        "their id has been answered again"
    )
    pending: int = Field(description="Rows of a file that have no label yet")


def _not_forbidden(url: HttpUrl) -> HttpUrl:
    """Refuse a forbidden address at once. A name is checked whenever it is used."""
    if is_forbidden(url.host or ""):
        raise ValueError("a link-local or metadata address cannot receive events")
    return url


class WebhookRequest(Body):
    """Where to send which events."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"url": "http://127.0.0.1:9000/events", "events": ["drift.detected"]}
            ]
        }
    )

    url: Annotated[HttpUrl, AfterValidator(_not_forbidden)]
    events: list[EventName] = Field(
        default_factory=lambda: list(get_args(EventName)), min_length=1, max_length=10
    )


class Webhook(BaseModel):
    """A receiver of events."""

    id: str
    url: str
    events: list[EventName]
    created_at: datetime
    waiting: int = Field(description="Events that it has not accepted yet")
    last_error: str | None = Field(
        description="Why the last attempt failed; null if it succeeded"
    )
    paused_until: datetime | None = Field(
        None, description="It is overloaded, and gets nothing before this time"
    )
    stopped_at: datetime | None = Field(
        None, description="When it answered 410, after which it gets no more events"
    )


class NewWebhook(Webhook):
    """A receiver that was just registered."""

    secret: str = Field(description="It signs the events, and is shown only once")


class Webhooks(BaseModel):
    """Oldest first."""

    webhooks: list[Webhook]
