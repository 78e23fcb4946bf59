"""The bodies of `/log/forget`."""

from typing import Literal

from protolvq.kinds.inputs import Ids
from protolvq.workflows.requests import Body
from pydantic import BaseModel, ConfigDict, Field

Held = Literal["case", "id", "hash", "unknown"]


class ForgetRequest(Body):
    """The objects and groups to erase."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": ["new-1"]}]})

    ids: Ids = Field(min_length=1, max_length=10_000)


class Holder(BaseModel):
    """A version that holds one of the objects, or may."""

    model: str
    aliases: list[str]
    holds: Held = Field(
        description="case: the object is a prototype. id: the version keeps its id. "
        "hash: it was most likely trained or recalibrated on the object. "
        "unknown: the version cannot tell"
    )


class Forgotten(BaseModel):
    """How much was erased, and what still holds the objects."""

    entries: int
    outcomes: int
    answers: int = Field(description="Of objects and groups, in batches' results")
    records: int = Field(
        description="The jobs and saved evaluations that named one of the objects"
    )
    stopped_jobs: list[str] = Field(
        description="The training jobs that had one of the objects in their data"
    )
    pending_batches: list[str] = Field(
        description="The batches that have not ended. They leave the objects out, and "
        "their input is deleted when they end"
    )
    models: list[Holder] = Field(
        description="A version never changes, so delete these or train them again"
    )
