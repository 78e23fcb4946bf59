"""scikit-learn estimators. They do no scaling, and with two classes `classes_[1]` is positive."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal, Self, get_args

import numba
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from protolvq.arrays import Bools, Floats
from protolvq.checks import check_dissimilarities, check_vectors
from protolvq.cohort import Cohort
from protolvq.errors import InvalidInputError, quoted
from protolvq.model import Predictions
from protolvq.params import PARAMS, Algorithm, parse_params
from protolvq.runtime import Runtime, threads
from protolvq.space import Metric, check_measurable
from protolvq.training import Recipe, check_recipe, matrix_cohort, train, vector_cohort

Seed = int | np.random.RandomState | None
PerClass = int | Mapping[Any, int]
Auto = Literal["auto"]
MedianMetric = Metric | Literal["precomputed"]


def _plain(value: Any) -> Any:
    """Parameter grids hand over NumPy scalars, and classes need not be text."""
    if isinstance(value, Mapping):
        return {str(name): _plain(count) for name, count in value.items()}
    return value.item() if isinstance(value, np.generic) else value


class _PrototypeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`: `classes_`, `prototype_labels_`, `fuzzy_labels_`, `params_` (every value used) and `model_`.

    Median models add `prototype_indices_`, rows of the training data. Models fitted on vectors add
    `prototypes_`, and the SNPC family `relevances_`.
    """

    _algorithm: Algorithm
    random_state: Seed
    n_jobs: int | None

    @property
    def _metric(self) -> Any:
        return getattr(self, "metric", "sqeuclidean")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._metric == "precomputed"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """X is n x features, or n x n with metric="precomputed". `groups` keep a patient in one inner fold."""
        values = {name: _plain(getattr(self, name)) for name in PARAMS[self._algorithm].model_fields}
        recipe = Recipe(self._algorithm, parse_params(self._algorithm, values))
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        available = numba.config.NUMBA_NUM_THREADS
        with threads(available if self.n_jobs is None or self.n_jobs < 1 else self.n_jobs) as pool:
            runtime = Runtime(int(seed), pool)
            cohort = self._cohort(X, y, groups, runtime)
            check_recipe(recipe, cohort)
            self.model_ = model = train(cohort, recipe, runtime).model
        self.params_ = {"algorithm": model.algorithm, **model.params}
        self.prototype_labels_ = self.classes_[model.prototype_classes]
        self.fuzzy_labels_ = model.fuzzy_labels
        optional = {
            "prototype_indices_": model.prototype_indices,
            "prototypes_": model.space.prototypes if model.space else None,
            "relevances_": model.space.relevances if model.space else None,
        }
        for name, value in optional.items():
            if value is not None:
                setattr(self, name, value)
            elif hasattr(self, name):
                delattr(self, name)
        return self

    def _cohort(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None, runtime: Runtime) -> Cohort:
        if self._metric not in (*get_args(Metric), "precomputed"):
            known = ", ".join(get_args(Metric))
            raise InvalidInputError(f"metric: {quoted(self._metric)} is unknown. Use precomputed, {known}.")
        values, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite=False)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        names = [str(name) for name in self.classes_]
        codes = None
        if groups is not None:
            check_consistent_length(labels, groups)
            codes = np.unique(groups, return_inverse=True)[1]
        if self._metric == "precomputed":
            return matrix_cohort(values, labels, names, codes, runtime=runtime)
        return vector_cohort(values, labels, names, codes, metric=self._metric)

    def _predictions(self, X: ArrayLike) -> Predictions:
        check_is_fitted(self, "model_")
        # Columns that are not read may be NaN, but in input of the wrong shape scikit-learn expects it named.
        is_misshapen = getattr(X, "shape", ())[1:] not in ((), (self.n_features_in_,))
        values = validate_data(self, X, reset=False, dtype=[np.float64, np.float32], ensure_all_finite=is_misshapen)
        if self.model_.space is None:
            measured = values[:, self.prototype_indices_].astype(np.float64)
            check_dissimilarities(measured, columns=self.prototype_indices_)
        else:
            values = np.ascontiguousarray(values, np.float64)
            check_vectors(values, allow_missing=False)
            check_measurable(values, self.model_.space.metric)
            measured = self.model_.space.measure(values)
        return self.model_.predict(measured)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Precomputed input is n x N_train, and only the prototypes' columns are read."""
        labels = self._predictions(X).labels
        return np.asarray(self.classes_[labels])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The responsibilities, n x classes."""
        return self._predictions(X).responsibilities

    def class_scores(self, X: ArrayLike) -> Floats:
        """mu(k|x) = (d_other - d_k) / (d_other + d_k), n x classes."""
        return self._predictions(X).scores

    def unclassified(self, X: ArrayLike) -> Bools:
        """Which objects are ambiguous or outliers."""
        predictions = self._predictions(X)
        return predictions.ambiguous | predictions.outlier


class MedianROCLVQ(_PrototypeClassifier):
    """Training objects as prototypes, chosen to maximise a smoothed AUROC (Nebel and Villmann 2015)."""

    _algorithm = "mroc-lvq"

    def __init__(
        self,
        prototypes_per_class: PerClass = 1,
        *,
        sigma: float | Auto = "auto",
        solver: Literal["swap", "gem"] = "swap",
        metric: MedianMetric = "euclidean",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.sigma = sigma
        self.solver = solver
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs


class MedianGLVQ(_PrototypeClassifier):
    """Training objects as prototypes, chosen to maximise sum ln(4 + mu(y|x)): the ROC paper's baseline."""

    _algorithm = "median-glvq"

    def __init__(
        self,
        prototypes_per_class: PerClass = 1,
        *,
        metric: MedianMetric = "euclidean",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs


class SoftMedianLVQ(_PrototypeClassifier):
    """Training objects as prototypes that all vote, fitted to imitate a model that sees every dissimilarity."""

    _algorithm = "soft-median"

    def __init__(
        self,
        prototypes_per_class: PerClass | None = None,
        *,
        max_prototypes: int | None = None,
        metric: MedianMetric = "euclidean",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.max_prototypes = max_prototypes
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs


class AutoLVQ(_PrototypeClassifier):
    """Chooses algorithm, size and parameters on inner folds; `params_` tells which."""

    _algorithm = "auto"

    def __init__(
        self,
        max_prototypes: int | None = None,
        *,
        metric: MedianMetric = "euclidean",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_prototypes = max_prototypes
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs


class SNPC(_PrototypeClassifier):
    """Soft nearest prototype classification: free vectors with crisp labels (Seo, Bode and Obermayer 2003)."""

    _algorithm = "snpc"

    def __init__(
        self,
        prototypes_per_class: PerClass | Auto = "auto",
        *,
        epochs: int | Auto = "auto",
        learning_rate: float = 0.2,
        window: float = 1e-3,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.window = window
        self.random_state = random_state
        self.n_jobs = n_jobs


class FSNPC(_PrototypeClassifier):
    """SNPC with learned fuzzy labels, and with `relevance` FSNPC-R (Villmann, Schleif and Hammer)."""

    def __init__(
        self,
        prototypes_per_class: PerClass | Auto = "auto",
        *,
        relevance: Literal["global", "local"] | None = None,
        epochs: int | Auto = "auto",
        learning_rate: float = 0.2,
        label_rate: float = 0.05,
        relevance_rate: float | Auto = "auto",
        window: float = 1e-3,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.relevance = relevance
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.label_rate = label_rate
        self.relevance_rate = relevance_rate
        self.window = window
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _algorithm(self) -> Algorithm:  # type: ignore[override]
        return "fsnpc" if self.relevance is None else "fsnpc-r"
