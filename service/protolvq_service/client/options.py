"""The keywords that the client's methods take: the fields of the JSON bodies."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from protolvq.dataset.options import UnevenTimes, ZeroAllele
from protolvq.dataset.votes import Voting
from protolvq.io.source import DateOrder
from protolvq.kinds.table import Data, Objects


class OperatingPointOptions(TypedDict, total=False):
    """Where to cut: one of the first three."""

    min_sensitivity: float
    min_specificity: float
    threshold: float
    confidence: float


class ValidationOptions(TypedDict, total=False):
    """How to cross-validate."""

    folds: int | None
    repeats: int
    sites: Data


class InputOptions(Objects, total=False):
    """The objects, in exactly one kind of input, and what names them."""

    covariates: Data
    covariate_columns: Sequence[str] | None
    columns: Data
    ids: Data
    id_column: str | None
    value_column: str | None
    sample_pattern: str | None
    date_order: DateOrder | None
    in_order: bool | None
    groups: Data
    group_column: str | None


class CutOptions(TypedDict, total=False):
    """What a version can change without retraining."""

    operating_point: OperatingPointOptions | None
    unclassified_below: float | None
    coverage: float | None
    redefine: bool | None


class LabelOptions(TypedDict, total=False):
    """The objects' true classes."""

    labels: Data
    label_column: str | Sequence[str] | None
    votes: Voting | None
    unlabelled: Literal["refuse", "skip"] | None
    weights: Data
    weight_column: str | None
    times: Data
    time_column: str | None
    prevalence: float | None


class TrainOptions(InputOptions, LabelOptions, CutOptions, total=False):
    """The fields of `/train`."""

    name: str | None
    dictionary: Data | str
    feature_names: Data
    required_features: Sequence[str] | None
    positive_class: str | float | bool | None
    horizon: float | None
    censored_class: str | float | bool | Sequence[str | float | bool] | None
    algorithm: str | None
    params: Mapping[str, object] | None
    metric: str | None
    standardize: bool | None
    impute: Literal["median"] | None
    categorical: Sequence[str] | None
    missing_values: Sequence[str | float] | None
    mz_range: Sequence[float] | None
    uneven_times: UnevenTimes | None
    zero_allele: ZeroAllele | None
    calibrate: bool
    validation: ValidationOptions | None
    site_column: str | None
    keep_ids: bool | None
    intended_use: str | None
    seed: int


class AnswerOptions(TypedDict, total=False):
    """What to answer."""

    unclassified_below: float | None
    explain: bool | int | Literal["all"] | None


class AssayOptions(TypedDict, total=False):
    """Each sample's total, where only some of its taxa were measured."""

    totals: Data
    total_column: str | None


class PredictOptions(InputOptions, AssayOptions, AnswerOptions, total=False):
    """The fields of `/predict`."""

    labels: Data
    row_numbers: bool | None
    partial: bool | None
    unavailable: Sequence[str] | None


class FhirSystems(TypedDict, total=False):
    """The identifier systems in which a FHIR server knows a request's ids."""

    patient_system: str | None
    specimen_system: str | None


class PredictWithOptions(AnswerOptions, total=False):
    """The fields of `/predict` that still apply where the client measures."""

    ids: Data
    row_numbers: bool | None
    groups: Data
    covariates: Data
    unavailable: Sequence[str] | None


class CohortOptions(InputOptions, AssayOptions, LabelOptions, total=False):
    """A labelled cohort for a trained model."""

    subgroups: Data
    subgroup_column: str | None
    keep_overlap: bool | None
