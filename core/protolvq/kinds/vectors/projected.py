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
        Rank x features. Its rows are orthogonal, the longest first, and its squares
        add up to 1.
    """

    omega: Annotated[Floats, Array("rank features", -2, 2)] = field(kw_only=True)

    def project(self, vectors: Floats) -> Floats:
        """Give objects x rank coordinates, whose squared distance is the measure."""
        scaled = np.ascontiguousarray(self.scaling.apply(vectors))
        # einsum, unlike BLAS, rounds the same for any batch size.
        points: Floats = np.einsum("nf,kf->nk", scaled, self.omega)
        return points

    @cached_property
    def _centres(self) -> Floats:
        """The prototypes, projected."""
        return self.project(self.prototypes)

    @cached_property
    def _diagonal(self) -> Floats:
        """The diagonal of omega^T omega: each feature's relevance."""
        return np.asarray((self.omega**2).sum(axis=0))

    def measure(self, vectors: Floats) -> Floats:
        return np.asarray(cdist(self.project(vectors), self._centres, "sqeuclidean"))

    def plane(self, values: np.ndarray) -> Floats:
        """Place the objects, and then the prototypes, on the two leading axes.

        Each axis has its own scale, since with two classes objects often vary very
        little along the second.
        """
        leading = np.concatenate([self.project(values), self._centres])[:, :2]
        extents = np.abs(leading).max(axis=0)
        scaled = leading / np.where(extents > 0, extents, 1)
        n_missing_axes = 2 - leading.shape[1]
        return np.pad(scaled, ((0, 0), (0, n_missing_axes)))

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Split d(rival) - d(own) into one term per feature.

        It is linear in the offset from the midpoint of the two prototypes:

            d(rival) - d(own) = 2 (x - midpoint)^T omega^T omega (w_own - w_rival)
        """
        if names.features is None:
            return Contrast()
        terms = None
        if contest.value is not None:
            vector = self.scaling.filled(contest.value)[0]
            midpoint = self.prototypes[[contest.own, contest.rival]].mean(axis=0)
            offset = (vector - midpoint) / self.scaling.scale
            towards_own = self._centres[contest.own] - self._centres[contest.rival]
            terms = 2 * offset * (towards_own @ self.omega)
        features = leading_terms(names.features, self._diagonal, terms, contest.most)
        return Contrast(features, meaning=PARTS_OF_THE_LEAD)

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Weigh the features by the terms of `contrast`, which need no stand-in."""
        return Space.weigh(self, contests, names)

    def describe(self) -> Description:
        plain = super().describe()
        # The 0 stands for the second axis of a projection of rank 1.
        strengths = np.append((self.omega**2).sum(axis=1), 0)
        return replace(
            plain,
            measure="Squared distance after a learned linear projection.",
            shared=plain.shared | {"omega": self.omega.tolist()},
            relevances=np.tile(self._diagonal, (len(self.prototypes), 1)),
            axis_shares=(float(strengths[0]), float(strengths[1])),
        )

    def verify(self) -> None:
        is_squared = self.metric == "sqeuclidean"
        require(is_squared and np.isclose((self.omega**2).sum(), 1), "omega")
