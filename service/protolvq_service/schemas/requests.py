"""Request bodies. Unknown fields are refused, and nothing is coerced from another type."""

from typing import Annotated, Any, Literal, Self

from protolvq.evaluation.operating_point import OperatingPoint
from protolvq.model import DEFAULT_UNCLASSIFIED_BELOW
from protolvq.params import PARAMS, Algorithm
from protolvq.space import Metric
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, model_validator

NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
REF_PATTERN = f"({NAME_PATTERN})(?::([0-9]{{1,9}})|@({NAME_PATTERN}))?"

# Otherwise a large matrix of text would make an error object for every cell.
_FAIL_FAST = Field(fail_fast=True)

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Share = Annotated[float, Field(ge=0, le=1)]
Prevalence = Annotated[float, Field(gt=0, lt=1)]
Ids = Annotated[list[str | int], _FAIL_FAST]
Label = str | bool | int | float
Labels = Annotated[list[Label | None], _FAIL_FAST] | dict[str, Label | None]
Arrays = Annotated[list[Annotated[list[float | None], _FAIL_FAST]], _FAIL_FAST]
KeyedRows = Annotated[list[dict[str, Any]], _FAIL_FAST]
Rows = Annotated[Arrays | KeyedRows | None, Field(union_mode="left_to_right")]
AnyParams = Annotated[
    dict[str, Any],
    WithJsonSchema({"anyOf": [kind.model_json_schema() | {"title": name} for name, kind in PARAMS.items()]}),
]

TRAIN_EXAMPLE: dict[str, Any] = {
    "name": "example",
    "ids": ["s1", "s2", "s3", "s4"],
    "dissimilarities": [[0, 0.2, 0.8, 0.9], [0.2, 0, 0.7, 0.8], [0.8, 0.7, 0, 0.1], [0.9, 0.8, 0.1, 0]],
    "labels": ["target", "target", "clutter", "clutter"],
    "positive_class": "target",
}
_EXAMPLE_ROWS: Any = [
    {"s1": 0.2, "s2": 0.3, "s3": 0.8, "s4": 0.7},
    {"s1": 0.9, "s2": 0.7, "s3": 0.1, "s4": 0.2},
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class FileColumns(Body):
    """Which columns of uploaded files mean what."""

    id_column: str | None = Field(None, description="Uploads only")


class LabelledFileColumns(FileColumns):
    label_column: str | None = Field(None, description="Uploads only; by default the column called label")
    group_column: str | None = Field(None, description="Uploads only")


class ValidationOptions(Body):
    folds: int | None = Field(None, ge=0, le=100, description="0 skips validation; by default 5, or as many as fit")

    @model_validator(mode="after")
    def _not_one(self) -> Self:
        if self.folds == 1:
            raise ValueError("one fold leaves nothing to train on; ask for 2 or more folds, or 0 to skip validation")
        return self


class TrainOptions(Body):
    """What a job keeps of its request, besides the data."""

    algorithm: Algorithm | None = Field(None, description="mroc-lvq for a matrix, fsnpc-r for vectors")
    params: AnyParams = Field(default_factory=dict)
    metric: Metric | None = Field(None, description="For median algorithms on vectors; euclidean by default")
    standardize: bool | None = None
    impute: Literal["median"] | None = None
    calibrate: bool = True
    unclassified_below: Share = DEFAULT_UNCLASSIFIED_BELOW
    operating_point: OperatingPoint | None = None
    validation: ValidationOptions = Field(default_factory=lambda: ValidationOptions(folds=None))
    prevalence: Prevalence | None = Field(None, description="Adds PPV and NPV at this prevalence to the report")
    seed: int = Field(0, ge=0, lt=2**32)


class TrainRequest(TrainOptions, LabelledFileColumns):
    model_config = ConfigDict(json_schema_extra={"examples": [TRAIN_EXAMPLE]})

    name: Name | None = None
    dissimilarities: Arrays | None = Field(None, description="N x N; row i, column j is from object i to prototype j")
    vectors: Arrays | None = Field(None, description="N x features; null is a missing value")
    ids: Ids | None = None
    feature_names: Ids | None = None
    labels: Labels | None = Field(None, description="A list in row order, or an object keyed by id")
    groups: Labels | None = Field(None, description="Each row's patient, so that folds never split one")
    positive_class: Label | None = None


class NewObjects(FileColumns):
    dissimilarities: Rows = Field(None, description="Objects keyed by prototype id, or arrays")
    vectors: Rows = Field(None, description="Objects keyed by feature name, or arrays")
    columns: Ids | None = Field(None, description="Names the arrays' columns")
    ids: Ids | None = None
    unclassified_below: Share | None = None


class PredictRequest(NewObjects):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"model": "example", "ids": ["new-1", "new-2"], "dissimilarities": _EXAMPLE_ROWS}]
        }
    )

    model: str = Field(pattern=f"^{REF_PATTERN}$", description="name, name:3 or name@alias")
    explain: bool = False


class EvaluateRequest(NewObjects, LabelledFileColumns):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dissimilarities": _EXAMPLE_ROWS, "labels": ["target", "clutter"]}]}
    )

    labels: Labels | None = None
    groups: Labels | None = None
    subgroups: Labels | None = Field(None, description="Each row's site or subgroup; each gets its own report")
    subgroup_column: str | None = Field(None, description="Uploads only")
    prevalence: Prevalence | None = None


class AliasRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, lt=10**9)


class DeriveRequest(Body):
    """A field that is left out stays as it is. A null operating point is the largest responsibility."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"operating_point": {"min_sensitivity": 0.95}}]})

    operating_point: OperatingPoint | None = None
    unclassified_below: Share | None = None


class ExportedModel(Body):
    """A whole model. `content` is described in the architecture page, and guarded by `sha256`."""

    format: Literal["protolvq-model"]
    name: Name
    sha256: str
    content: dict[str, Any]
