"""Estimators of the SNPC family, whose prototypes are free vectors."""

from dataclasses import KW_ONLY
from typing import Literal

from protolvq.estimators.base import Auto, PerClass, PrototypeClassifier, estimator
from protolvq.prototypes.table import Algorithm


@estimator
class SNPC(PrototypeClassifier):
    """Soft nearest prototype classification (Seo, Bode and Obermayer 2003).

    The prototypes are free vectors with crisp labels.

    Parameters
    ----------
    prototypes_per_class : int, dict or "auto", default="auto"
        One number for all classes, or one for each class. "auto" chooses on inner
        folds.
    epochs : int or "auto", default="auto"
        Passes over the data. "auto" stops early, on inner folds.
    learning_rate : float, default=0.2
        The prototypes' step, relative to the data's scale.
    window : float, default=0.001
        Updates smaller than this are skipped.

    Attributes
    ----------
    prototypes_, relevances_ : ndarray of shape (n_prototypes, n_features)
        The prototypes, and each one's weight for each feature.

    Examples
    --------
    >>> from protolvq import SNPC
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SNPC(prototypes_per_class=2, epochs=20).fit(X, y).prototypes_.shape
    (6, 4)
    """

    _algorithm = "snpc"

    prototypes_per_class: PerClass | Auto = "auto"
    _: KW_ONLY
    epochs: int | Auto = "auto"
    learning_rate: float = 0.2
    window: float = 0.001


@estimator
class FSNPC(PrototypeClassifier):
    """SNPC with learned fuzzy labels (Villmann, Schleif and Hammer).

    With `relevance` it is FSNPC-R.

    Parameters
    ----------
    prototypes_per_class : int, dict or "auto", default="auto"
        One number for all classes, or one for each class. "auto" chooses on inner
        folds.
    relevance : {"global", "local"}, optional
        Learns a weight for each feature: one set for all prototypes, or one for each.
    epochs : int or "auto", default="auto"
        Passes over the data. "auto" stops early, on inner folds.
    learning_rate : float, default=0.2
        The prototypes' step, relative to the data's scale.
    label_rate : float, default=0.05
        The fuzzy labels' step.
    relevance_rate : float or "auto", default="auto"
        The relevances' step. "auto" is smaller where there are few objects per feature.
    window : float, default=0.001
        Updates smaller than this are skipped.

    Attributes
    ----------
    prototypes_, relevances_ : ndarray of shape (n_prototypes, n_features)
        The prototypes, and each one's weight for each feature.

    Examples
    --------
    >>> from protolvq import FSNPC
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FSNPC(prototypes_per_class=1, relevance="global", epochs=20).fit(X, y)
    >>> model.relevances_.sum(axis=1).round(6).tolist()
    [1.0, 1.0, 1.0]
    """

    prototypes_per_class: PerClass | Auto = "auto"
    _: KW_ONLY
    relevance: Literal["global", "local"] | None = None
    epochs: int | Auto = "auto"
    learning_rate: float = 0.2
    label_rate: float = 0.05
    relevance_rate: float | Auto = "auto"
    window: float = 0.001

    @property
    def _algorithm(self) -> Algorithm:  # type: ignore[override]
        return "fsnpc" if self.relevance is None else "fsnpc-r"
