"""What a trained model measures new objects with."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.dataset.stored import Document
from protolvq.measures.description import Admitted, Contrast, Description


class ModelNames(NamedTuple):
    """What a model calls things, and whether the caller named exactly this version of it."""

    ref: str
    prototypes: list[str]
    features: list[str] | None
    pinned: bool = True
    ids_generated: bool = False


class Space(ABC):
    """A trained model's prototypes, with the measure that compares new objects of one `kind` with them.

    `is_pairwise` is set where the caller measures, and the objects are rows of dissimilarities already.
    """

    kind: ClassVar[str]
    is_pairwise: ClassVar[bool] = False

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
    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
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
