"""What a trained model measures new objects with."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.measures.description import Admitted, Contest, Contrast, Description
from protolvq.stored import Stored


class ModelNames(NamedTuple):
    """What a model calls things, and whether the caller named exactly this version of it."""

    ref: str
    prototypes: list[str]
    features: list[str] | None
    pinned: bool = True
    ids_generated: bool = False


class Space(Stored, ABC):
    """A trained model's prototypes, with the measure that compares new objects of one `kind` with them.

    `is_pairwise` is set where the caller measures, and the objects are rows of dissimilarities already.
    `has_fixed_cost` is set where measuring takes the same few operations, whatever the object.
    """

    kind: ClassVar[str]
    is_pairwise: ClassVar[bool] = False
    has_fixed_cost: ClassVar[bool] = False

    @property
    def is_learned(self) -> bool:
        """Whether the measure was fitted so closely to the training objects that new ones lie farther."""
        return False

    def wanted(self, names: ModelNames) -> Wanted | None:
        """The columns that this model reads from new objects."""
        return (
            None
            if names.features is None
            else Wanted(names.features, f"the features of {names.ref}")
        )

    def options(self) -> MeasureOptions:
        """What a reader of new files must know of this model."""
        return MeasureOptions()

    @abstractmethod
    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        """Refuse new objects that cannot be measured, flag implausible ones, and bring all into the model's form."""

    @abstractmethod
    def measure(self, values: np.ndarray, /) -> Floats:
        """Compute objects x prototypes dissimilarities. A row's result never depends on the other rows."""

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Say what sets an admitted object nearer to the prototypes of its label than to those of the runner-up."""
        return Contrast()

    def cases(self) -> np.ndarray | None:
        """Give the prototypes as `measure` takes objects. None where the caller measures."""
        return None

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        """Give these objects' values of each marker that `weigh` names: numbers, or the names of categories."""
        return []

    def marker_names(self, names: ModelNames) -> list[str]:
        """Name the columns of `marker_table`. There are none unless objects are rows of a table."""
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
        """Give the square table among these objects and then the prototypes, unless the cohort's will do."""
        return None

    def plane(self, values: np.ndarray) -> Floats | None:
        """Place these objects, and then the prototypes, in a plane of the measure's own. None where it has none."""
        return None

    def describe(self) -> Description:
        """Tell the measure, and the prototypes' own objects."""
        return Description()
