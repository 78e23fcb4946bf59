"""The requests that hold labelled objects.

Unknown fields are refused, and nothing is coerced from another type.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    WithJsonSchema,
    model_validator,
)

from protolvq.answering.query import Label, Labels, NewObjects
from protolvq.dataset.dictionary import Column
from protolvq.dataset.objects import as_text
from protolvq.dataset.options import MeasureOptions, UnevenTimes, ZeroAllele
from protolvq.dataset.votes import COLUMN, VOTES, Voting
from protolvq.errors import InvalidInputError
from protolvq.kinds.inputs import Ids, Inputs, MetricName
from protolvq.kinds.table import FAIL_FAST
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.model.rule import DEFAULT_UNCLASSIFIED_BELOW
from protolvq.prototypes.table import PARAMS, Algorithm, RequiredFeatures
from protolvq.stored import Share

Prevalence = Annotated[float, Field(gt=0, lt=1)]


Coverage = Annotated[
    float,
    Field(
        gt=0,
        lt=1,
        description="Each prediction gains a set that holds the true class this often",
    ),
]


_PARAM_SCHEMAS = [
    params.model_json_schema() | {"title": name} for name, params in PARAMS.items()
]
# Checked only once the algorithm is known, but described in full.
AnyParams = Annotated[dict[str, JsonValue], WithJsonSchema({"anyOf": _PARAM_SCHEMAS})]
_NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_MassRange = Annotated[list[_NotNegative], Field(min_length=2, max_length=2)]
_Entry = Label | dict[str, _NotNegative] | None
_LabelsOrVotes = Annotated[list[_Entry], FAIL_FAST] | dict[str, _Entry]
Times = Annotated[list[float | None], FAIL_FAST] | dict[str, float | None]
_ColumnNames = Annotated[list[str], Field(min_length=1, max_length=200)]


class Body(BaseModel):
    """The strict base of every request's body."""

    model_config = ConfigDict(extra="forbid", strict=True)


class ValidationOptions(Body):
    """Which objects the folds of a validation leave out."""

    folds: int | None = Field(
        None,
        ge=0,
        le=100,
        description="0 skips validation; by default 5, or as many as fit",
    )
    repeats: int = Field(
        1,
        ge=1,
        le=50,
        description="Repeats the folds, to show the spread; the model stays the same",
    )
    sites: Labels | None = Field(
        None, description="Each row's site; one site is left out at a time"
    )

    @model_validator(mode="after")
    def _not_one(self) -> Self:
        if self.folds == 1:
            raise ValueError(
                "one fold leaves nothing to train on; ask for 2 or more folds, "
                "or 0 to skip validation"
            )
        return self


class TrainOptions(Body):
    """What a job keeps of its request, besides the data."""

    algorithm: Algorithm | None = Field(None, description="By default auto")
    params: AnyParams = Field(default_factory=dict)
    required_features: RequiredFeatures = None
    metric: MetricName | None = Field(
        None, description="euclidean for vectors; other kinds choose their own"
    )
    standardize: bool | None = None
    impute: Literal["median"] | None = None
    categorical: list[str] | None = Field(
        None, description="Columns of records whose numbers are codes"
    )
    missing_values: list[str | int | float] | None = Field(
        None,
        max_length=100,
        description="Further codes for a missing cell, such as -999",
    )
    mz_range: _MassRange | None = Field(
        None, description="Of spectra, the lowest and highest m/z to use"
    )
    uneven_times: UnevenTimes | None = Field(
        None,
        description="Of series whose times are not evenly spaced: interpolate them, or "
        "ignore the times and keep the order",
    )
    zero_allele: ZeroAllele | None = Field(
        None, description="Of allele profiles, whether 0 is a missing locus"
    )
    horizon: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = Field(
        None,
        description="The time, in the unit of `times`, by which the risk is wanted",
    )
    calibrate: bool = True
    unclassified_below: Share = DEFAULT_UNCLASSIFIED_BELOW
    operating_point: OperatingPoint | None = None
    validation: ValidationOptions = Field(default_factory=ValidationOptions)
    prevalence: Prevalence | None = Field(
        None, description="Adds PPV and NPV at this prevalence to the report"
    )
    coverage: Coverage | None = None
    keep_ids: bool = Field(
        False, description="Keeps ids with the out-of-fold predictions"
    )
    seed: int = Field(0, ge=0, lt=2**32)
    intended_use: str | None = Field(
        None,
        max_length=5000,
        description="Free text that the model and its report show",
    )

    def all_params(self) -> dict[str, JsonValue]:
        """Give the algorithm's parameters, of which `required_features` is one."""
        if not self.required_features:
            return self.params
        if self.params.get("required_features"):
            raise InvalidInputError(
                "required_features: it is also in params. Give it once."
            )
        return self.params | {"required_features": [*self.required_features]}

    def measure_options(self) -> MeasureOptions:
        """Give the options that say how objects are compared."""
        return MeasureOptions(
            metric=self.metric,
            standardize=self.standardize,
            impute=self.impute,
            categorical=tuple(self.categorical) if self.categorical else None,
            mz_range=tuple(self.mz_range) if self.mz_range else None,
            uneven_times=self.uneven_times,
            zero_allele=self.zero_allele,
        )

    def missing_codes(self) -> tuple[str, ...]:
        """Give the further codes for a missing cell, as text."""
        codes = [as_text(code) for code in self.missing_values or ()]
        return tuple(dict.fromkeys(codes))


class Labelled(Body):
    """The fields that say what is known of each object."""

    labels: _LabelsOrVotes | None = Field(
        None,
        description="In row order, or keyed by id. An entry may hold votes, "
        'such as {"cancer": 2, "benign": 1}',
    )
    label_column: str | _ColumnNames | None = Field(
        None,
        description="Uploads only; by default the column called label. "
        "Several are one per rater, or per class",
    )
    votes: Voting | None = Field(
        None, description="What several columns of labels stand for"
    )
    unlabelled: Literal["refuse", "skip"] = Field(
        "refuse", description="skip leaves out and counts the objects without a label"
    )
    weights: Annotated[list[float], FAIL_FAST] | dict[str, float] | None = Field(
        None, description="One for each object"
    )
    weight_column: str | None = Field(None, description="Uploads only")
    times: Times | None = Field(
        None,
        description="How long each patient was followed, in row order or keyed by id. "
        "The labels then say what ended the follow-up",
    )
    time_column: str | None = Field(None, description="The column that holds the times")

    def label_roles(self) -> dict[str, str | None]:
        """Give the files' columns of labels, weights and times."""
        named = self.label_column
        columns = named if isinstance(named, list) else [named]
        roles = {"label": columns[0]}
        if len(columns) > 1:
            roles |= {f"{COLUMN}{name}": name for name in columns}
        if self.weight_column:
            roles["weight"] = self.weight_column
        if self.time_column:
            if self.times is not None:
                raise InvalidInputError("times: send it or time_column, and not both.")
            roles["time"] = self.time_column
        return roles

    def label_values(self) -> dict[str, Any]:
        """Give the request's own labels, weights and times.

        Where any label holds votes, all become JSON, to be joined by id like text.
        """
        labels = self.labels
        entries = labels.values() if isinstance(labels, dict) else labels or []
        amounts = {"weight": self.weights, "time": self.times}
        if not any(isinstance(entry, dict) for entry in entries):
            return {"label": labels, **amounts}
        votes: list[str] | dict[str, str]
        if isinstance(labels, dict):
            votes = {key: _votes_as_json(entry) for key, entry in labels.items()}
        else:
            votes = [_votes_as_json(entry) for entry in entries]
        return {"label": votes, VOTES: votes, **amounts}


def _votes_as_json(entry: _Entry) -> str:
    """Write an object's votes. A plain label is one vote, and a missing one is none."""
    if isinstance(entry, dict):
        return json.dumps(entry)
    return json.dumps({as_text(entry): 0 if entry is None else 1})


class Training(TrainOptions, Labelled, Inputs):
    """Labelled objects, and how to train on them."""

    dictionary: Annotated[list[Column], FAIL_FAST] | None = Field(
        None,
        description="What some or all columns mean. Several entries for one column add "
        "up, and so do these and an uploaded dictionary",
    )
    feature_names: Ids | None = Field(
        None, description="Names the columns of arrays, or picks among a file's"
    )
    groups: Labels | None = Field(
        None, description="Each row's patient, so that folds never split one"
    )
    group_column: str | None = Field(None, description="Uploads only")
    positive_class: Label | None = None
    censored_class: Label | Annotated[list[Label], Field(max_length=100)] | None = (
        Field(
            None,
            description="With times, the label for no event. Any third label is then a "
            "competing event",
        )
    )
    site_column: str | None = Field(None, description="Uploads only")

    def roles(self) -> dict[str, str | None]:
        """Give the files' columns that are no features."""
        roles = self.label_roles()
        if self.group_column is not None:
            roles["group"] = self.group_column
        if self.site_column is not None:
            roles["site"] = self.site_column
        return roles

    def given(self) -> Mapping[str, Any]:
        """Give the request's own values for each role."""
        return self.label_values() | {
            "group": self.groups,
            "site": self.validation.sites,
        }


class Evaluation(NewObjects, Labelled):
    """A labelled cohort for a trained model."""

    subgroups: Labels | None = Field(
        None, description="Each row's site or subgroup; each gets its own report"
    )
    subgroup_column: str | None = Field(None, description="Uploads only")
    prevalence: Prevalence | None = None
    keep_overlap: bool = Field(
        False,
        description="Also counts the objects that the model recognises from training",
    )

    def roles(self) -> dict[str, str | None]:
        """Give the files' columns that are no features."""
        roles = super().roles() | self.label_roles()
        if self.subgroup_column is not None:
            roles["subgroup"] = self.subgroup_column
        return roles

    def given(self) -> Mapping[str, Any]:
        """Give the request's own values for each role."""
        return {**self.label_values(), **super().given(), "subgroup": self.subgroups}

    def skips_unlabelled(self) -> bool:
        """Tell whether an object may lack its label."""
        return self.unlabelled == "skip"
