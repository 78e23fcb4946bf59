"""What a trained model measures new objects with."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import DEFAULT_OPTIONS, MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.measures.description import Admitted, Contest, Contrast, Description
from protolvq.stored import Stored


class ModelNames(NamedTuple):
    """What a model calls things.

    Attributes
    ----------
    pinned : bool
        Whether the caller named exactly this version of it.
    ids_generated : bool
        Whether the prototypes' ids are only numbers that training gave them.
    """

    ref: str
    prototypes: list[str]
    features: list[str] | None
    pinned: bool = True
    ids_generated: bool = False


class Space(Stored, ABC):
    """A trained model's prototypes, with the measure that compares objects with them.

    Attributes
    ----------
    kind : str
        The kind of input that it takes.
    is_pairwise : bool
        Whether the caller measures, so that objects are rows of dissimilarities.
    has_fixed_cost : bool
        Whether measuring takes the same few operations, whatever the object.
    """

    kind: ClassVar[str]
    is_pairwise: ClassVar[bool] = False
    has_fixed_cost: ClassVar[bool] = False

    @property
    def is_learned(self) -> bool:
        """Whether it fits the training objects so closely that new ones lie farther."""
        return False

    @property
    def compared(self) -> Ints | None:
        """The only columns that count, where training chose a short list of markers."""
        return None

    def wanted(self, names: ModelNames) -> Wanted | None:
        """Give the columns that this model reads from new objects."""
        if names.features is None:
            return None
        return Wanted(names.features, f"the features of {names.ref}")

    def options(self) -> MeasureOptions:
        """Give what a reader of new files must know of this model."""
        return DEFAULT_OPTIONS

    @abstractmethod
    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        """Bring new objects into the form that `measure` takes.

        It refuses those that cannot be measured, and flags implausible ones.
        """

    @abstractmethod
    def measure(self, values: np.ndarray, /) -> Floats:
        """Compute objects x prototypes dissimilarities.

        A row's result never depends on the other rows.
        """

    def signatures(self, values: np.ndarray, measured: Floats) -> Floats:
        """Give admitted objects as rows that tell one from another.

        `measured` is what `measure` gave for them.
        """
        return measured

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Say why an object is nearer its label's prototypes than the runner-up's."""
        return Contrast()

    def cases(self) -> np.ndarray | None:
        """Give the prototypes as `measure` takes objects, if the model measures."""
        return None

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        """Give these objects' values of each marker that `weigh` names.

        They are numbers, or the names of categories.
        """
        return []

    def marker_names(self, names: ModelNames) -> list[str]:
        """Name the columns of `marker_table`. Only rows of a table have any."""
        return []

    def marker_table(self, values: np.ndarray) -> Floats:
        """Give admitted objects x markers, whose drift can be watched."""
        return values

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Add up what each marker contributes to some objects' own classes."""
        totals: dict[str, float] = defaultdict(float)
        for contest in contests:
            for term in self.contrast(contest, names).features or ():
                totals[term["name"]] += term["contribution"] or 0
        return totals

    def same_markers(self, relevances: dict[str, float]) -> dict[str, float]:
        """Call the markers of another fold's model what this one calls them."""
        return relevances

    def among(self, values: np.ndarray) -> Floats | None:
        """Give the square table among these objects and then the prototypes.

        None where the cohort's own table will do.
        """
        return None

    def plane(self, values: np.ndarray) -> Floats | None:
        """Place these objects, and then the prototypes, in the measure's own plane.

        None where it has none.
        """
        return None

    def describe(self) -> Description:
        """Tell the measure, and the prototypes' own objects."""
        return Description()
