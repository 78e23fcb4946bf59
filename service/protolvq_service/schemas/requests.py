"""Request bodies. Unknown fields are refused, and nothing is coerced from another type."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from protolvq.dataset.objects import as_text
from protolvq.dataset.options import MeasureOptions
from protolvq.kinds.table import Ids, Inputs
from protolvq.measures.metrics import Metric
from protolvq.model.operating_point import OperatingPoint
from protolvq.model.query import Label, Labels, NewObjects, Query, Share
from protolvq.model.rule import DEFAULT_UNCLASSIFIED_BELOW
from protolvq.prototypes.table import PARAMS, Algorithm
from pydantic import BaseModel, ConfigDict, Field, JsonValue, WithJsonSchema, field_validator, model_validator

NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
REF_PATTERN = f"({NAME_PATTERN})(?::([0-9]{{1,9}})|@({NAME_PATTERN}))?"

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Prevalence = Annotated[float, Field(gt=0, lt=1)]
Coverage = Annotated[
    float, Field(gt=0, lt=1, description="Each prediction gains a set that holds the true class this often")
]
AnyParams = Annotated[
    dict[str, JsonValue],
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
    repeats: int = Field(1, ge=1, le=50, description="Repeats the folds, to show the spread; the model stays the same")
    sites: Labels | None = Field(None, description="Each row's site; one site is left out at a time")

    @model_validator(mode="after")
    def _not_one(self) -> Self:
        if self.folds == 1:
            raise ValueError("one fold leaves nothing to train on; ask for 2 or more folds, or 0 to skip validation")
        return self


class TrainOptions(Body):
    """What a job keeps of its request, besides the data."""

    algorithm: Algorithm | None = Field(
        None, description="mroc-lvq for a matrix, fsnpc-r for vectors, auto for raw samples"
    )
    params: AnyParams = Field(default_factory=dict)
    metric: Metric | None = Field(None, description="euclidean for vectors; for raw samples it is learned")
    standardize: bool | None = None
    impute: Literal["median"] | None = None
    categorical: list[str] | None = Field(None, description="Columns of records whose numbers are codes")
    missing_values: list[str | int | float] | None = Field(
        None, max_length=100, description="Further codes for a missing cell, such as -999"
    )
    calibrate: bool = True
    unclassified_below: Share = DEFAULT_UNCLASSIFIED_BELOW
    operating_point: OperatingPoint | None = None
    validation: ValidationOptions = Field(default_factory=ValidationOptions)
    prevalence: Prevalence | None = Field(None, description="Adds PPV and NPV at this prevalence to the report")
    coverage: Coverage | None = None
    keep_ids: bool = Field(False, description="Keeps ids with the out-of-fold predictions")
    seed: int = Field(0, ge=0, lt=2**32)
    intended_use: str | None = Field(None, max_length=5000, description="Free text that the model and its report show")

    def measure_options(self) -> MeasureOptions:
        """Give the options that say how objects are compared."""
        categorical = tuple(self.categorical) if self.categorical else None
        return MeasureOptions(self.metric, self.standardize, self.impute, categorical)

    def missing_codes(self) -> tuple[str, ...]:
        """Give the further codes for a missing cell, as text."""
        return tuple(dict.fromkeys(map(as_text, self.missing_values or ())))


class TrainRequest(TrainOptions, LabelledFileColumns, Inputs):
    """Labelled objects, and how to train on them."""

    model_config = ConfigDict(json_schema_extra={"examples": [TRAIN_EXAMPLE]})

    name: Name | None = None
    feature_names: Ids | None = None
    labels: Labels | None = Field(None, description="A list in row order, or an object keyed by id")
    groups: Labels | None = Field(None, description="Each row's patient, so that folds never split one")
    positive_class: Label | None = None
    site_column: str | None = Field(None, description="Uploads only")

    def roles(self) -> dict[str, str | None]:
        """Give the files' columns that are no features. Labels are always looked for, other roles only if named."""
        named = {"group": self.group_column, "site": self.site_column}
        return {"label": self.label_column} | {role: name for role, name in named.items() if name is not None}

    def given(self) -> Mapping[str, Labels | None]:
        """Give the request's own values for each role."""
        return {"label": self.labels, "group": self.groups, "site": self.validation.sites}


class PredictRequest(Query):
    """New objects, and the model to score them."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"model": "example", "ids": ["new-1", "new-2"], "dissimilarities": _EXAMPLE_ROWS}]
        }
    )

    model: str = Field(pattern=f"^{REF_PATTERN}$", description="name, name:3 or name@alias")


class CohortRequest(NewObjects, LabelledFileColumns):
    """A labelled cohort for a trained model."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dissimilarities": _EXAMPLE_ROWS, "labels": ["target", "clutter"]}]}
    )

    labels: Labels | None = None
    subgroups: Labels | None = Field(None, description="Each row's site or subgroup; each gets its own report")
    subgroup_column: str | None = Field(None, description="Uploads only")
    prevalence: Prevalence | None = None

    def roles(self) -> dict[str, str | None]:
        subgroup = {} if self.subgroup_column is None else {"subgroup": self.subgroup_column}
        return {**super().roles(), "label": self.label_column, **subgroup}

    def given(self) -> Mapping[str, Labels | None]:
        return {"label": self.labels, "group": self.groups, "subgroup": self.subgroups}


class EvaluateRequest(CohortRequest):
    """A labelled cohort for a trained model, and whether to keep its report."""

    save_as: Name | None = Field(None, description="Keeps the report under this name; needs the train role")

    @field_validator("save_as")
    @classmethod
    def _not_a_page(cls, name: str | None) -> str | None:
        if name and name.endswith(".html"):
            raise ValueError("a name cannot end in .html, which is the address of the evaluation's page")
        return name


class AliasRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, lt=10**9)


class DeriveRequest(Body):
    """A field that is left out stays as it is. A null operating point is the largest responsibility."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"operating_point": {"min_sensitivity": 0.95}}]})

    operating_point: OperatingPoint | None = None
    unclassified_below: Share | None = None
    coverage: Coverage | None = None


class ExportedModel(Body):
    """A whole model. `content` is described in the architecture page, and guarded by `sha256`."""

    format: Literal["protolvq-model"]
    name: Name
    version: int | None = Field(None, description="The version that was exported; an import gets a new one")
    sha256: str
    content: dict[str, Any]
