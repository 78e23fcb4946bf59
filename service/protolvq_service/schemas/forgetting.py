"""The bodies of `/log/forget`."""

from protolvq.kinds.inputs import Ids
from protolvq.workflows.requests import Body
from pydantic import BaseModel, ConfigDict, Field


class ForgetRequest(Body):
    """The objects to erase from every log."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": ["new-1"]}]})

    ids: Ids = Field(min_length=1, max_length=10_000)


class Forgotten(BaseModel):
    """How much was erased."""

    entries: int
    outcomes: int
