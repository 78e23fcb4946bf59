"""The estimator whose model a person can check by hand."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from pydantic import JsonValue
from sklearn.utils.validation import check_is_fitted

from protolvq.estimators.base import PerClass, PrototypeClassifier, estimator


@estimator
class PanelLVQ(PrototypeClassifier):
    """A few real cases, each with its own relevances over a short list of markers.

    Parameters
    ----------
    max_features : int, optional
        The most markers. By default 64, or eight per class where that is more. Inner
        folds may choose fewer.
    max_prototypes : int, optional
        The most cases. By default 12, or three per class where that is more.
    prototypes_per_class : int or dict, optional
        Fixes each class's number of cases.
    required_features : sequence of str, optional
        The names of columns that must be among the markers.
    kind : {"vectors", "abundances", "records", "spectra"}, default="vectors"
        What X holds.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (n_prototypes,)
        Each case's row in the training data.
    relevances_ : ndarray of shape (n_prototypes, n_features)
        How much each column matters; 0 outside the panel.
    panel_ : list of dict
        The markers, as `/prototypes` lists them.

    Examples
    --------
    >>> from protolvq import PanelLVQ
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> sorted(marker["name"] for marker in PanelLVQ(max_features=2).fit(X, y).panel_)
    ['2', '3']
    """

    _algorithm = "panel"
    _metric = None

    max_features: int | None = None
    _: KW_ONLY
    max_prototypes: int | None = None
    prototypes_per_class: PerClass | None = None
    required_features: Sequence[str] | None = None
    kind: str = "vectors"

    @property
    def panel_(self) -> JsonValue:
        """The markers, the most important first."""
        check_is_fitted(self, "model_")
        return self.model_.input_space.describe().shared["panel"]
