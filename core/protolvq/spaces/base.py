"""What every kind of input provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from protolvq.data.arrays import Floats, Ints
from protolvq.data.objects import Labelling, Objects
from protolvq.data.options import MeasureOptions
from protolvq.data.rows import Rows, Wanted
from protolvq.data.runtime import Runtime
from protolvq.data.source import Source
from protolvq.data.stored import Document
from protolvq.errors import InvalidInputError
from protolvq.spaces.description import Admitted, Contrast, Description
from protolvq.spaces.metrics import check_suits

if TYPE_CHECKING:
    from protolvq.spaces.cohort import Cohort


class ModelNames(NamedTuple):
    """What a model calls things, and whether the caller named exactly this version of it."""

    ref: str
    prototypes: list[str]
    features: list[str] | None
    pinned: bool = True
    ids_generated: bool = False


class Space(ABC):
    """A kind of input. The class reads raw objects and makes cohorts; an instance is a trained model's measure.

    Attributes
    ----------
    kind : str
        The request field.
    default_algorithm : str
        The algorithm that a request gets if it names none.
    takes_options : tuple of str
        The fields of `MeasureOptions` that mean something for this kind.
    is_table : bool
        Whether objects are rows of floats. Others reach `from_rows` even from an estimator.
    takes_json : bool
        Whether `from_rows` needs built-in values. Otherwise an estimator's objects reach it untouched.
    has_text_cells : bool
        Whether a data frame's cells keep their types, and travel as rows keyed by column name.
    is_pairwise : bool
        Whether the columns in training are the objects themselves.
    """

    kind: ClassVar[str]
    default_algorithm: ClassVar[str] = "auto"
    takes_options: ClassVar[tuple[str, ...]] = ("metric",)
    is_table: ClassVar[bool] = False
    takes_json: ClassVar[bool] = True
    has_text_cells: ClassVar[bool] = False
    is_pairwise: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def from_rows(
        cls, rows: Rows, ids: list[str] | None, columns: Sequence[object] | None, wanted: Wanted | None
    ) -> Objects:
        """Read the request field's JSON. `wanted` is None in training, and for a model without named columns."""

    @classmethod
    @abstractmethod
    def from_file(cls, source: Source) -> Objects:
        """Read `source.files[cls.kind]`. Import the reader here: predicting from memory should not wait for it."""

    @classmethod
    def blank(cls, objects: Objects, codes: Sequence[str]) -> None:
        """Make the cells that hold a declared code missing, in place, whether they came from JSON or a file."""
        if codes and objects.values.dtype.kind == "f":
            numbers = [float(code) for code in codes if re.fullmatch(r"[-+]?[0-9]+(\.[0-9]*)?", code)]
            if (coded := np.isin(objects.values, np.array(numbers, objects.values.dtype))).any():
                objects.values = np.where(coded, np.nan, objects.values)

    @classmethod
    def settle(cls, options: MeasureOptions) -> MeasureOptions:
        """Refuse options that do not apply, and fill in the defaults that need no data."""
        for name in (each.name for each in fields(options) if each.name not in cls.takes_options):
            if getattr(options, name) not in (None, False):
                raise InvalidInputError(f"{name}: it does not apply to {cls.kind}. Leave it out.")
        check_suits(options.metric, cls.kind)
        return options

    @classmethod
    def for_training(cls, objects: Objects, feature_names: list[str] | None) -> None:
        """Name or pick the columns of training objects, in place, before labels are joined to them."""
        if feature_names is not None:
            raise InvalidInputError(f"feature_names: it does not apply to {cls.kind}. Leave it out.")

    @classmethod
    def cautions(cls, objects: Objects) -> list[str]:
        """Warn of what looks wrong in labelled training objects."""
        return []

    @classmethod
    def feature_names(cls, objects: Objects) -> list[str] | None:
        """The names that a model trained on these objects keeps, and later receives as `ModelNames.features`."""
        return objects.columns

    @classmethod
    @abstractmethod
    def cohort(cls, objects: Objects, labelling: Labelling, options: MeasureOptions, runtime: Runtime) -> "Cohort":
        """Check training objects and make them a cohort. It runs before a job is accepted, so it learns nothing."""

    def wanted(self, names: ModelNames) -> Wanted | None:
        """The columns that this model reads from new objects."""
        return None if names.features is None else Wanted(names.features, f"the features of {names.ref}")

    def options(self) -> MeasureOptions:
        """What a reader of new files must know of this model."""
        return MeasureOptions()

    def columns_read(self, prototype_indices: Ints | None) -> Ints | None:
        """Which columns of an estimator's X this model reads. None is all."""
        return None

    @abstractmethod
    def admit(self, objects: Objects, names: ModelNames) -> Admitted:
        """Refuse new objects that cannot be measured, flag implausible ones, and bring all into the model's form."""

    @abstractmethod
    def measure(self, values: np.ndarray, /) -> Floats:
        """Compute objects x prototypes dissimilarities. A row's result never depends on the other rows."""

    def contrast(self, value: np.ndarray | None, own: int, rival: int, names: ModelNames) -> Contrast:
        """Say what sets an admitted object nearer to prototype `own` than to `rival`.

        `value` holds that one object, as a slice of length 1. It is None where only dissimilarities were sent.
        """
        return Contrast()

    def among_prototypes(self) -> Floats | None:
        """Give the prototypes' own rows of dissimilarities. A space needs this only if they are free points."""
        return None

    def plane(self, values: np.ndarray) -> Floats | None:
        """Place these objects, and then the prototypes, in a plane of the measure's own. None where it has none."""
        return None

    def describe(self) -> Description:
        """Tell the measure, and the prototypes' own objects."""
        return Description()

    @abstractmethod
    def write(self) -> Document:
        """Give the stored form. Its names are a stored format, and a later release must open it."""

    @classmethod
    @abstractmethod
    def read(cls, source: Document, n_prototypes: int, features: list[str] | None) -> Self:
        """Check and open the stored form, with the functions of `data.stored`."""
