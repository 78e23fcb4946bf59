"""What all estimators share. They do no scaling, and with two classes `classes_[1]` is positive."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from inspect import cleandoc
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import (
    Tags,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.frames import column_names, is_frame, keyed_rows, numbers, plain
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError
from protolvq.estimators.pickles import unpickled
from protolvq.kinds.base import Kind
from protolvq.kinds.inputs import MetricName, find_kind, kind_for_metric
from protolvq.kinds.matrix.space import MATRIX
from protolvq.learn.recipe import Recipe, check_recipe, train
from protolvq.measures.space import ModelNames
from protolvq.model.document import to_document
from protolvq.model.rule import Model, Predictions
from protolvq.prototypes.table import ALGORITHMS, Algorithm, parse_params
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import thread_count, threads

Seed = int | np.random.RandomState | None
PerClass = int | Mapping[Any, int]
Auto = Literal["auto"]
MedianMetric = MetricName | Literal["precomputed"] | Callable[[Any, Any], float]


def _raw_objects(kind: Kind, X: ArrayLike, wanted: Wanted | None = None) -> Dataset:
    rows = (
        keyed_rows(X)
        if is_frame(X) and kind.has_text_cells
        else X.to_numpy()
        if is_frame(X)
        else X
    )  # type: ignore[union-attr]
    columns = column_names(X) if is_frame(X) and not kind.has_text_cells else None
    return kind.from_rows(
        plain(rows) if kind.takes_json else list(rows), None, columns, wanted
    )  # type: ignore[arg-type]


def _named_taxa(kind: Kind, X: ArrayLike) -> list[str] | None:
    """Taxa are matched by name, so a frame may list others, or in another order."""
    return column_names(X) if kind.matches_columns and is_frame(X) else None


@dataclass(eq=False, repr=False, kw_only=True)
class PrototypeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The base of all estimators. A subclass names its algorithm, and takes that algorithm's parameters."""

    _algorithm: ClassVar[Algorithm]
    random_state: Seed = 0
    n_jobs: int | None = None

    @property
    def _metric(self) -> object:
        return getattr(
            self, "metric", ALGORITHMS[self._algorithm].metric or "precomputed"
        )

    @property
    def _kind(self) -> Kind:
        return kind_for_metric(self._metric, getattr(self, "kind", None))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | (
            {"model_": to_document(self.model_)} if "model_" in state else {}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the pickle takes its default.
        super().__setstate__(vars(type(self)()) | state)
        if "model_" in state:
            self.model_: Model = unpickled(state["model_"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = (
            self._metric == "precomputed"
        )
        return tags

    def _param(self, name: str) -> object:
        """Parameter grids hand over NumPy scalars, and a class may be named by any number that equals it."""
        value = getattr(self, name)
        if not isinstance(value, Mapping):
            return plain(value)
        spelling = {plain(each): str(each) for each in self.classes_}
        return {
            spelling.get(plain(key), str(key)): plain(count)
            for key, count in value.items()
        }

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Find the prototypes.

        Parameters
        ----------
        X : array-like
            Objects x features; objects x objects with ``metric="precomputed"``; or any sequence of the objects
            that `metric` compares.
        y : array-like of shape (n_objects,)
            The classes.
        groups : array-like of shape (n_objects,), optional
            Each object's patient, so that inner folds never split one.

        Returns
        -------
        self

        Examples
        --------
        >>> from protolvq import MedianGLVQ
        >>> MedianGLVQ().fit([[0.0], [1.0], [8.0], [9.0]], ["low", "low", "high", "high"]).classes_.tolist()
        ['high', 'low']
        """
        kind = self._kind
        objects, labelling = self._labelled(kind, X, y, groups)
        values = {
            name: self._param(name)
            for name in ALGORITHMS[self._algorithm].params.model_fields
        }
        recipe = Recipe(self._algorithm, parse_params(self._algorithm, values))
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        # A caller's function may not be safe in threads, so it gets them only when asked.
        with threads(thread_count(self.n_jobs or callable(self._metric))) as pool:
            runtime = Runtime(int(seed), pool)
            cohort = kind.cohort(
                objects, labelling, MeasureOptions.for_estimator(self._metric)
            )
            # A caller's function stands in for a matrix.
            check_recipe(
                recipe, cohort, MATRIX.kind if callable(self._metric) else kind.name
            )
            cohort = cohort.prepared(runtime)
            model = train(cohort, recipe, runtime).model
            self.model_ = model = replace(model, space=cohort.raw_space(model))
        self._columns = kind.feature_names(objects)
        self.params_ = {"algorithm": model.algorithm, **model.params}
        self.prototype_labels_ = self.classes_[model.prototype_classes]
        self.fuzzy_labels_ = model.fuzzy_labels
        optional = {
            "prototype_indices_": model.prototype_indices,
            "prototypes_": model.input_space.cases(),
            "relevances_": getattr(
                model.space, "relevances", model.input_space.describe().relevances
            ),
        }
        for name, value in optional.items():
            if value is not None:
                setattr(self, name, value)
            elif hasattr(self, name):
                delattr(self, name)
        return self

    def _labelled(
        self, kind: Kind, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[Dataset, Labelling]:
        if kind.is_table:
            values, y = validate_data(
                self, X, y, dtype=[np.float64, np.float32], ensure_all_finite=False
            )
            objects = Dataset(kind.name, values, None, _named_taxa(kind, X))
            if objects.columns:
                objects = kind.for_training(objects, None, MeasureOptions())
        else:
            objects, y = (
                kind.for_training(_raw_objects(kind, X), None, MeasureOptions()),
                column_or_1d(y),
            )
            if objects.unusable:
                row, reason = min(objects.unusable.items())
                raise InvalidInputError(
                    f"X: object {row} cannot be used, so leave it out. {reason}"
                )
            if len(objects.values) != len(y):  # type: ignore[arg-type]
                raise InvalidInputError(
                    "X and y differ in length. Give one label for each object."
                )
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        codes = None
        if groups is not None:
            check_consistent_length(labels, groups)
            codes = np.unique(groups, return_inverse=True)[1]
        return objects, Labelling(
            labels, tuple(str(name) for name in self.classes_), codes
        )

    def _predictions(self, X: ArrayLike) -> Predictions:
        check_is_fitted(self, "model_")
        # Estimators that were pickled by the first release have no names for their columns.
        model, features = self.model_, getattr(self, "_columns", None)
        space, names = model.input_space, ModelNames("the model", [], features)
        kind = find_kind(space.kind)
        if features and (taxa := _named_taxa(kind, X)):
            objects = Dataset(kind.name, numbers(X, "X"), None, taxa)
        elif kind.is_table:
            # Columns that are not read may be NaN, but in input of the wrong shape scikit-learn expects it named.
            is_misshapen = getattr(X, "shape", ())[1:] not in (
                (),
                (self.n_features_in_,),
            )
            values = validate_data(
                self,
                X,
                reset=False,
                dtype=[np.float64, np.float32],
                ensure_all_finite=is_misshapen,
            )
            if space.is_pairwise and (read := model.prototype_indices) is not None:
                values, names = (
                    values[:, read],
                    names._replace(prototypes=[str(column) for column in read]),
                )
            objects = Dataset(space.kind, values, None, None)
        else:
            objects = _raw_objects(kind, X, space.wanted(names))
        values, reasons, _ = space.admit(objects, names)
        return model.answer(
            space.measure(values), values, features=features, reasons=reasons
        )

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each object's class.

        Parameters
        ----------
        X : array-like
            As in `fit`. Precomputed input is new objects x training objects, of which only the prototypes'
            columns are read.

        Returns
        -------
        ndarray of shape (n_objects,)

        Examples
        --------
        >>> from protolvq import MedianGLVQ
        >>> MedianGLVQ().fit([[0.0], [1.0], [8.0], [9.0]], [0, 0, 1, 1]).predict([[2.0], [7.0]]).tolist()
        [0, 1]
        """
        labels = self._predictions(X).labels
        return np.asarray(self.classes_[labels])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the responsibilities, which are calibrated probabilities.

        Parameters
        ----------
        X : array-like
            As in `predict`.

        Returns
        -------
        ndarray of shape (n_objects, n_classes)

        Examples
        --------
        >>> from protolvq import MedianGLVQ
        >>> model = MedianGLVQ().fit([[0.0], [1.0], [8.0], [9.0]], [0, 0, 1, 1])
        >>> bool(model.predict_proba([[8.5]])[0, 1] > 0.5)
        True
        """
        return self._predictions(X).responsibilities

    def class_scores(self, X: ArrayLike) -> Floats:
        """Give the scores mu(k|x) = (d_other - d_k) / (d_other + d_k), from -1 to 1.

        Where all prototypes vote, d is one over a class's responsibility.

        Parameters
        ----------
        X : array-like
            As in `predict`.

        Returns
        -------
        ndarray of shape (n_objects, n_classes)

        Examples
        --------
        >>> from protolvq import MedianGLVQ
        >>> MedianGLVQ().fit([[0.0], [4.0]], [0, 1]).class_scores([[1.0]]).tolist()
        [[0.5, -0.5]]
        """
        return self._predictions(X).scores

    def unclassified(self, X: ArrayLike) -> Bools:
        """Tell which objects are ambiguous, or unlike the training objects.

        Parameters
        ----------
        X : array-like
            As in `predict`.

        Returns
        -------
        ndarray of bool, of shape (n_objects,)

        Examples
        --------
        >>> from protolvq import MedianGLVQ
        >>> MedianGLVQ().fit([[0.0], [1.0], [8.0], [9.0]], [0, 0, 1, 1]).unclassified([[500.0]]).tolist()
        [True]
        """
        predictions = self._predictions(X)
        return predictions.ambiguous | predictions.outlier


_ATTRIBUTES = "\nAttributes\n----------\n"
_SHARED_DOCS = f"""\
random_state : int, RandomState or None, default=0
    The same seed gives the same model.
n_jobs : int, optional
    Threads: all cores by default, and -2 for all but one. With a function as `metric`, one by default.
    It never changes the model.
{_ATTRIBUTES}\
classes_ : ndarray of shape (n_classes,)
    With two classes, the second is positive.
prototype_labels_ : ndarray of shape (n_prototypes,)
    The class that each prototype counts for.
fuzzy_labels_ : ndarray of shape (n_prototypes, n_classes)
    Each prototype's share in each class.
params_ : dict
    Every value that training used, also those that it chose.
model_ : Model
    The frozen model.
"""
Estimator = TypeVar("Estimator", bound=PrototypeClassifier)


@dataclass_transform(eq_default=False)
def estimator(cls: type[Estimator]) -> type[Estimator]:
    """Give an estimator its constructor, and complete its docstring with what all estimators share."""
    cls.__doc__ = cleandoc(cls.__doc__ or "").replace(_ATTRIBUTES, _SHARED_DOCS)
    return dataclass(cls, eq=False, repr=False)
