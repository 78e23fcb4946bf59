"""Feature vectors under GMLVQ's learned projection."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.spatial.distance import cdist

from protolvq.dataset.arrays import Floats
from protolvq.kinds.vectors.space import VectorSpace
from protolvq.measures.description import (
    PARTS_OF_THE_LEAD,
    Contest,
    Contrast,
    Description,
    leading_terms,
)
from protolvq.measures.space import ModelNames, Space
from protolvq.stored import Array, require


@dataclass(frozen=True, eq=False)
class ProjectedSpace(VectorSpace, tag="projected"):
    """The dissimilarity is |omega (x - w)|^2, between imputed and standardised vectors.

    Attributes
    ----------
    omega : ndarray
        Rank x features. Its rows are orthogonal, the longest first, and its squares add up to 1.
    """

    omega: Annotated[Floats, Array("rank features", -2, 2)] = field(kw_only=True)

    def project(self, vectors: Floats) -> Floats:
        """Give the coordinates between which the dissimilarity is the squared Euclidean distance."""
        # einsum, unlike BLAS, rounds the same for any batch size.
        points: Floats = np.einsum(
            "nf,kf->nk", np.ascontiguousarray(self.scaling.apply(vectors)), self.omega
        )
        return points

    @cached_property
    def _centres(self) -> Floats:
        return self.project(self.prototypes)

    @cached_property
    def _diagonal(self) -> Floats:
        return np.asarray((self.omega**2).sum(axis=0))

    def measure(self, vectors: Floats) -> Floats:
        return np.asarray(cdist(self.project(vectors), self._centres, "sqeuclidean"))

    def plane(self, values: np.ndarray) -> Floats:
        """Each axis has its own scale, since with two classes objects often vary very little along the second."""
        leading = np.concatenate([self.project(values), self._centres])[:, :2]
        extents = np.abs(leading).max(axis=0)
        return np.pad(
            leading / np.where(extents > 0, extents, 1),
            ((0, 0), (0, 2 - leading.shape[1])),
        )

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """d(rival) - d(own) is linear in the offset from the midpoint of the two, so it has one term per feature."""
        if names.features is None:
            return Contrast()
        terms, (value, own, rival, _, most, _) = None, contest
        if value is not None:
            offset = (
                self.scaling.filled(value)[0]
                - self.prototypes[[own, rival]].mean(axis=0)
            ) / self.scaling.scale
            terms = (
                2 * offset * ((self._centres[own] - self._centres[rival]) @ self.omega)
            )
        return Contrast(
            leading_terms(names.features, self._diagonal, terms, most),
            PARTS_OF_THE_LEAD,
        )

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        return Space.weigh(self, contests, names)

    def describe(self) -> Description:
        plain = super().describe()
        strengths = np.append((self.omega**2).sum(axis=1), 0)
        return replace(
            plain,
            measure="Squared distance after a learned linear projection.",
            shared=plain.shared | {"omega": self.omega.tolist()},
            relevances=np.tile(self._diagonal, (len(self.prototypes), 1)),
            axis_shares=(float(strengths[0]), float(strengths[1])),
        )

    def verify(self) -> None:
        require(
            self.metric == "sqeuclidean" and np.isclose((self.omega**2).sum(), 1),
            "omega",
        )
