"""Estimators of the GLVQ family.

They widen the margin between an object's own class and the nearest other.
"""

from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from protolvq.dataset.arrays import Floats
from protolvq.estimators.base import (
    Auto,
    MedianMetric,
    PerClass,
    PrototypeClassifier,
    estimator,
)
from protolvq.kinds.vectors.projected import ProjectedSpace
from protolvq.model.mixture import Mixtures


@estimator
class GLVQ(PrototypeClassifier):
    """Generalised learning vector quantisation (Sato and Yamada).

    With `relevance` it is GRLVQ.

    Parameters
    ----------
    prototypes_per_class : int, dict or "auto", default=1
        One number for all classes, or one for each class. "auto" chooses between 1 and
        4 on inner folds.
    relevance : {"global", "local"}, optional
        Learns a weight for each feature: one set for all prototypes, or one for each.
    epochs : int or "auto", default=20
        Passes over the data. "auto" chooses among 5, 20 and 80 on inner folds.
    learning_rate : float, default=0.15
        The length of the prototypes' first steps, as a share of how far they lie apart.
    relevance_rate : float, default=0.05
        The length of the relevances' first steps.

    Attributes
    ----------
    prototypes_, relevances_ : ndarray of shape (n_prototypes, n_features)
        The prototypes, and each one's weight for each feature.

    Examples
    --------
    >>> from protolvq import GLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GLVQ(relevance="global").fit(X, y)
    >>> bool(model.relevances_[0, 2:].sum() > 0.5)  # the petals matter most
    True
    """

    _algorithm = "glvq"

    prototypes_per_class: PerClass | Auto = 1
    _: KW_ONLY
    relevance: Literal["global", "local"] | None = None
    epochs: int | Auto = 20
    learning_rate: float = 0.15
    relevance_rate: float = 0.05


@estimator
class SNG(GLVQ):
    """Supervised neural gas (Hammer, Strickert and Villmann).

    It is GLVQ in which, at first, an object draws all prototypes of its class, the
    nearer ones more. With `relevance` it is SRNG.

    Parameters
    ----------
    prototypes_per_class : int, dict or "auto", default="auto"
        One number for all classes, or one for each class. "auto" chooses between 1 and
        4 on inner folds.
    relevance : {"global", "local"}, optional
        Learns a weight for each feature: one set for all prototypes, or one for each.
    epochs : int or "auto", default=20
        Passes over the data. "auto" chooses among 5, 20 and 80 on inner folds.
    learning_rate : float, default=0.15
        The length of the prototypes' first steps, as a share of how far they lie apart.
    relevance_rate : float, default=0.05
        The length of the relevances' first steps.

    Attributes
    ----------
    prototypes_, relevances_ : ndarray of shape (n_prototypes, n_features)
        The prototypes, and each one's weight for each feature.

    Examples
    --------
    >>> from protolvq import SNG
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SNG(prototypes_per_class=3).fit(X, y).prototypes_.shape
    (9, 4)
    """

    _algorithm = "sng"

    prototypes_per_class: PerClass | Auto = "auto"


@estimator
class GMLVQ(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PrototypeClassifier):  # type: ignore[misc]
    """Generalised matrix LVQ (Schneider, Biehl and Hammer).

    It is GLVQ that also learns a linear projection of the features.

    Parameters
    ----------
    prototypes_per_class : int, dict or "auto", default=1
        One number for all classes, or one for each class. "auto" chooses between 1 and
        4 on inner folds.
    rank : int or "auto", default="auto"
        The projection's dimensions, at most one per feature. "auto" is 32, or one per
        class where that is more.
    epochs : int or "auto", default=20
        Passes over the data. "auto" chooses among 5, 20 and 80 on inner folds.
    learning_rate : float, default=0.15
        The length of the prototypes' first steps, as a share of how far they lie apart.
    relevance_rate : float, default=0.07
        The length of the projection's first steps.

    Attributes
    ----------
    prototypes_ : ndarray of shape (n_prototypes, n_features)
        The prototypes.
    omega_ : ndarray of shape (rank, n_features)
        The projection, with its strongest direction first. ``omega_.T @ omega_`` is the
        relevance matrix, of trace 1.

    Examples
    --------
    >>> from protolvq import GMLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> GMLVQ(rank=2).fit(X, y).omega_.shape
    (2, 4)
    """

    _algorithm = "gmlvq"

    prototypes_per_class: PerClass | Auto = 1
    _: KW_ONLY
    rank: int | Auto = "auto"
    epochs: int | Auto = 20
    learning_rate: float = 0.15
    relevance_rate: float = 0.07

    @property
    def omega_(self) -> Floats:
        """The projection, rank x features."""
        check_is_fitted(self, "model_")
        assert isinstance(self.model_.space, ProjectedSpace)
        return self.model_.space.omega

    @property
    def _n_features_out(self) -> int:
        return len(self.omega_)

    def transform(self, X: ArrayLike) -> Floats:
        """Project objects. The first two columns give the best picture of the classes.

        Parameters
        ----------
        X : array-like of shape (n_objects, n_features)

        Returns
        -------
        ndarray of shape (n_objects, rank)

        Examples
        --------
        >>> from protolvq import GMLVQ
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> GMLVQ(rank=2).fit(X, y).transform(X).shape
        (150, 2)
        """
        omega = self.omega_
        values = validate_data(self, X, reset=False, dtype=np.float64)
        return np.asarray(values @ omega.T)


@estimator
class RelationalGLVQ(PrototypeClassifier):
    """GLVQ on dissimilarities (Hammer, Hofmann, Schleif and Zhu).

    It classifies by mixtures, which are convex combinations of training objects. The
    model's prototypes are the objects that the mixtures draw on, so a new object needs
    few measurements.

    Parameters
    ----------
    prototypes_per_class : int or dict, default=1
        The number of mixtures: one number for all classes, or one for each class.
    max_prototypes : int, optional
        How many training objects the mixtures may draw on in all: by default 16, or
        three per class where that is more.
    squared : bool, default=False
        Whether the dissimilarities are squared distances already.
    metric : str or callable, default="euclidean"
        "precomputed" for a matrix, the name of a metric, or a function of two objects.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (n_prototypes,)
        The training objects that the mixtures draw on.
    coefficients_ : ndarray of shape (n_mixtures, n_prototypes)
        Each mixture's share of each of those objects.

    Examples
    --------
    >>> from protolvq import RelationalGLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> from sklearn.metrics import pairwise_distances
    >>> D = pairwise_distances(X)
    >>> model = RelationalGLVQ(max_prototypes=9, metric="precomputed").fit(D, y)
    >>> model.coefficients_.shape
    (3, 9)
    """

    _algorithm = "relational-glvq"

    prototypes_per_class: PerClass = 1
    _: KW_ONLY
    max_prototypes: int | None = None
    squared: bool = False
    metric: MedianMetric = "euclidean"

    @property
    def coefficients_(self) -> Floats:
        """Mixtures x prototypes; each row adds up to 1."""
        check_is_fitted(self, "model_")
        assert isinstance(self.model_.assignment, Mixtures)
        return self.model_.assignment.coefficients
