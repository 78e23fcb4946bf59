"""Request bodies.

Unknown fields are refused, and nothing is coerced from another type.
"""

import re
from typing import Annotated, Any, Literal

from protolvq.answering.query import Query
from protolvq.dataset.ids import NAME_PATTERN
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.stored import Share
from protolvq.workflows.requests import Body, Coverage, Evaluation, Training
from pydantic import AfterValidator, ConfigDict, Field, field_validator

# name, name:3 or name@alias. Its groups are the name, the version and the alias.
REF_PATTERN = f"({NAME_PATTERN})(?::([0-9]{{1,9}})|@({NAME_PATTERN}))?"
# A scheme, and then printable ASCII without spaces.
_ABSOLUTE_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[!-~]+")

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]

Redefine = Annotated[
    bool,
    Field(
        description="Allows other classes or another kind of input than the name had "
        "so far"
    ),
]

TRAIN_EXAMPLE: dict[str, Any] = {
    "name": "example",
    "ids": ["s1", "s2", "s3", "s4"],
    "dissimilarities": [
        [0, 0.2, 0.8, 0.9],
        [0.2, 0, 0.7, 0.8],
        [0.8, 0.7, 0, 0.1],
        [0.9, 0.8, 0.1, 0],
    ],
    "labels": ["target", "target", "clutter", "clutter"],
    "positive_class": "target",
}
EXAMPLE_ROWS: Any = [
    {"s1": 0.1, "s2": 0.15, "s3": 0.75, "s4": 0.85},
    {"s1": 0.85, "s2": 0.75, "s3": 0.05, "s4": 0.1},
]
_PREDICT_EXAMPLE: dict[str, Any] = {
    "model": "example",
    "ids": ["new-1", "new-2"],
    "dissimilarities": EXAMPLE_ROWS,
}
_COHORT_EXAMPLE: dict[str, Any] = {
    "dissimilarities": EXAMPLE_ROWS,
    "labels": ["target", "clutter"],
}


class TrainRequest(Training):
    """Labelled objects, how to train on them, and the name to store the model under."""

    model_config = ConfigDict(json_schema_extra={"examples": [TRAIN_EXAMPLE]})

    name: Name | None = None
    redefine: Redefine = False


class PredictRequest(Query):
    """New objects, and the model to score them."""

    model_config = ConfigDict(json_schema_extra={"examples": [_PREDICT_EXAMPLE]})

    model: str = Field(
        pattern=f"^{REF_PATTERN}$", description="name, name:3 or name@alias"
    )


def _absolute_uri(text: str) -> str:
    if not _ABSOLUTE_URI.fullmatch(text):
        raise ValueError(
            "give a whole URI, such as https://hospital.example/mrn or urn:oid:1.2.3"
        )
    return text


_System = Annotated[str, Field(max_length=1000), AfterValidator(_absolute_uri)]


class FhirOptions(Body):
    """The identifier systems in which a FHIR server knows the request's ids."""

    patient_system: _System | None = Field(
        None, description="That of the groups, or without groups that of the ids"
    )
    specimen_system: _System | None = Field(
        None, description="That of the ids, where there are groups"
    )


class PredictOrFhirRequest(PredictRequest):
    """New objects, the model to score them, and how a FHIR server is to file them."""

    fhir: FhirOptions | None = Field(
        None, description="Needs `Accept: application/fhir+json`"
    )


class CohortRequest(Evaluation):
    """A labelled cohort for a trained model."""

    model_config = ConfigDict(json_schema_extra={"examples": [_COHORT_EXAMPLE]})


class EvaluateRequest(CohortRequest):
    """A labelled cohort for a trained model, and whether to keep its report."""

    save_as: Name | None = Field(None, description="Keeps the report under this name")

    @field_validator("save_as")
    @classmethod
    def _not_a_page(cls, name: str | None) -> str | None:
        if name and name.endswith(".html"):
            raise ValueError(
                "a name cannot end in .html, which is the address of the "
                "evaluation's page"
            )
        return name


class AliasRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, lt=10**9)


class DeriveRequest(Body):
    """A field that is left out stays as it is.

    A null operating point is the largest responsibility.
    """

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"operating_point": {"min_sensitivity": 0.95}}]}
    )

    operating_point: OperatingPoint | None = None
    unclassified_below: Share | None = None
    coverage: Coverage | None = None
    redefine: Redefine = False


class ExportedModel(Body):
    """A whole model.

    `content` is described in the architecture page, and guarded by `sha256`.
    """

    format: Literal["protolvq-model"]
    name: Name
    version: int | None = Field(
        None, description="The version that was exported; an import gets a new one"
    )
    sha256: str
    content: dict[str, Any]
