"""Estimators whose prototypes are training objects, and one that chooses among all."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal

from protolvq.estimators.base import (
    Auto,
    MedianMetric,
    PerClass,
    PrototypeClassifier,
    estimator,
)


@estimator
class MedianROCLVQ(PrototypeClassifier):
    """Median ROC-LVQ (Nebel and Villmann 2015).

    The prototypes are training objects, chosen to maximise a smoothed AUROC.

    Parameters
    ----------
    prototypes_per_class : int or dict, default=1
        One number for all classes, or one for each class.
    sigma : float or "auto", default="auto"
        The width of the sigmoid that smooths the AUROC. "auto" chooses on inner folds.
    solver : {"swap", "gem"}, default="swap"
        "gem" is the paper's solver. "swap" usually finds a better optimum.
    metric : str or callable, default="euclidean"
        "precomputed", the name of a metric, or a function of two objects.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (n_prototypes,)
        The prototypes' rows in the training data.
    prototypes_ : ndarray of shape (n_prototypes, n_features)
        The prototypes themselves, where X held features.

    Examples
    --------
    >>> from protolvq import MedianROCLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MedianROCLVQ(sigma=0.1).fit(X, y)
    >>> model.prototype_labels_.tolist()
    [0, 1, 2]
    """

    _algorithm = "mroc-lvq"

    prototypes_per_class: PerClass = 1
    _: KW_ONLY
    sigma: float | Auto = "auto"
    solver: Literal["swap", "gem"] = "swap"
    metric: MedianMetric = "euclidean"


@estimator
class MedianGLVQ(PrototypeClassifier):
    """Median GLVQ, the baseline of median ROC-LVQ.

    The prototypes are training objects, chosen to maximise sum ln(4 + mu(y|x)).

    Parameters
    ----------
    prototypes_per_class : int or dict, default=1
        One number for all classes, or one for each class.
    metric : str or callable, default="euclidean"
        "precomputed", the name of a metric, or a function of two objects.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (n_prototypes,)
        The prototypes' rows in the training data.
    prototypes_ : ndarray of shape (n_prototypes, n_features)
        The prototypes themselves, where X held features.

    Examples
    --------
    >>> from protolvq import MedianGLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> from sklearn.metrics import pairwise_distances
    >>> D = pairwise_distances(X)
    >>> bool(MedianGLVQ(metric="precomputed").fit(D, y).score(D, y) > 0.9)
    True
    """

    _algorithm = "median-glvq"

    prototypes_per_class: PerClass = 1
    _: KW_ONLY
    metric: MedianMetric = "euclidean"


@estimator
class SoftMedianLVQ(PrototypeClassifier):
    """Soft median LVQ, whose prototypes are training objects that all vote.

    The votes are fitted to imitate a model that sees every dissimilarity.

    Parameters
    ----------
    prototypes_per_class : int or dict, optional
        Fixes each class's share. By default the search divides `max_prototypes` among
        the classes.
    max_prototypes : int, optional
        The most dissimilarities that a new object needs. By default 16, or three per
        class where that is more.
    metric : str or callable, default="euclidean"
        "precomputed", the name of a metric, or a function of two objects.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (n_prototypes,)
        The prototypes' rows in the training data.
    prototypes_ : ndarray of shape (n_prototypes, n_features)
        The prototypes themselves, where X held features.

    Examples
    --------
    >>> from protolvq import SoftMedianLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> len(SoftMedianLVQ(max_prototypes=6).fit(X, y).prototype_indices_) <= 6
    True
    """

    _algorithm = "soft-median"

    prototypes_per_class: PerClass | None = None
    _: KW_ONLY
    max_prototypes: int | None = None
    metric: MedianMetric = "euclidean"


@estimator
class AutoLVQ(PrototypeClassifier):
    """Chooses algorithm, size and parameters on inner folds; `params_` tells which.

    Parameters
    ----------
    max_prototypes : int, optional
        The most dissimilarities that a new object needs. By default 16, or three per
        class where that is more.
    metric : str or callable, optional
        "precomputed", the name of a metric, or a function of two objects. By default
        the kind's own.
    kind : str, optional
        What X holds, such as "abundances" or "records". By default it follows from
        `metric`, and is else "vectors".
    max_features : int, optional
        Asks for a panel of at most this many markers.
    required_features : sequence of str, optional
        Asks for a panel or a card that holds the columns of these names.
    prototypes_per_class : int or dict, optional
        Fixes each class's share.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (n_prototypes,)
        The prototypes' rows in the training data, where the chosen algorithm picks
        training objects.
    prototypes_ : ndarray of shape (n_prototypes, n_features)
        The prototypes themselves, where X held features.

    Examples
    --------
    >>> from protolvq import AutoLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> bool(AutoLVQ(max_prototypes=6).fit(X, y).score(X, y) > 0.9)
    True
    """

    _algorithm = "auto"

    max_prototypes: int | None = None
    _: KW_ONLY
    metric: MedianMetric | None = None
    kind: str | None = None
    max_features: int | None = None
    required_features: Sequence[str] | None = None
    prototypes_per_class: PerClass | None = None
