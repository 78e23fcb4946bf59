"""The estimator whose model a person adds up by hand."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from protolvq.answering.card import list_card
from protolvq.answering.reply import Plain
from protolvq.estimators.base import PrototypeClassifier, estimator
from protolvq.prototypes.table import CARD_MARKERS


@estimator
class CardLVQ(PrototypeClassifier):
    """Whole points for a few markers, whose total tells two classes apart.

    Parameters
    ----------
    max_features : int, default=16
        The most markers.
    required_features : sequence of str, optional
        The names of columns that must be on the card.
    kind : {"vectors", "abundances", "records", "spectra"}, default="vectors"
        What X holds.

    Attributes
    ----------
    prototypes_ : ndarray of shape (2, n_features)
        Two made-up objects, which score no points and all points.
    relevances_ : ndarray of shape (2, n_features)
        How much each column matters; 0 outside the card.
    card_ : dict
        The `markers` and the `totals`, as `/prototypes` lists them.

    Examples
    --------
    >>> from protolvq import CardLVQ
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> len(CardLVQ(max_features=3).fit(X, y).card_["markers"])
    3
    """

    _algorithm = "card"
    _metric = None

    max_features: int = CARD_MARKERS
    _: KW_ONLY
    required_features: Sequence[str] | None = None
    kind: str = "vectors"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def card_(self) -> Plain:
        """The points, which count for the second class, and each total's answer."""
        check_is_fitted(self, "model_")
        return list_card(self.model_)
