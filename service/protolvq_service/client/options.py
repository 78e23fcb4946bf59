"""The keywords that the client's methods take. They are the fields of the JSON bodies."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

from numpy.typing import ArrayLike

Data = ArrayLike | Sequence[object] | Mapping[str, object] | PathLike[str] | None
"""An array, a data frame or series, a path, or lists and dictionaries as in the JSON body."""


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


class InputOptions(TypedDict, total=False):
    """The objects, as exactly one of the first seven, and what names them."""

    dissimilarities: Data
    vectors: Data
    abundances: Data
    records: Data
    series: Data
    sequences: Data
    spectra: Data
    covariates: Data
    covariate_columns: Sequence[str] | None
    columns: Data
    ids: Data
    id_column: str | None
    value_column: str | None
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
    weights: Data
    weight_column: str | None
    prevalence: float | None


class TrainOptions(InputOptions, LabelOptions, CutOptions, total=False):
    """The fields of `/train`."""

    name: str | None
    feature_names: Data
    positive_class: str | float | bool | None
    algorithm: str | None
    params: Mapping[str, object] | None
    metric: str | None
    standardize: bool | None
    impute: Literal["median"] | None
    categorical: Sequence[str] | None
    missing_values: Sequence[str | float] | None
    mz_range: Sequence[float] | None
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


class PredictOptions(InputOptions, AnswerOptions, total=False):
    """The fields of `/predict`."""

    labels: Data
    partial: bool | None
    unavailable: Sequence[str] | None


class PredictWithOptions(AnswerOptions, total=False):
    """The fields of `/predict` that still apply where the client measures."""

    ids: Data
    groups: Data
    covariates: Data
    unavailable: Sequence[str] | None


class CohortOptions(InputOptions, LabelOptions, total=False):
    """A labelled cohort for a trained model."""

    subgroups: Data
    subgroup_column: str | None
    keep_overlap: bool | None
