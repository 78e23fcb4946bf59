"""What all estimators share.

They do no scaling, and with two classes `classes_[1]` is positive.
"""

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

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.frames import column_names, is_frame, keyed_rows, numbers, plain
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError
from protolvq.estimators.pickles import is_old_model, model_from_pickle
from protolvq.kinds.base import Kind
from protolvq.kinds.inputs import MetricName, find_kind, kind_for_metric
from protolvq.kinds.matrix.space import MATRIX
from protolvq.learn.recipe import Recipe, check_recipe, train
from protolvq.measures.space import ModelNames
from protolvq.model.document import to_document
from protolvq.model.rule import Model, PredictionArrays
from protolvq.prototypes.table import (
    ALGORITHMS,
    Algorithm,
    check_panel_metric,
    parse_params,
)
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import thread_count, threads

Seed = int | np.random.RandomState | None
PerClass = int | Mapping[Any, int]
Auto = Literal["auto"]
MedianMetric = MetricName | Literal["precomputed"] | Callable[[Any, Any], float]

# Of a table of numbers. Any other type is converted to the first.
_FLOAT_TYPES = [np.float64, np.float32]
# A seed that is drawn from a RandomState lies below this.
_SEED_LIMIT = 2**31


@dataclass(eq=False, repr=False, kw_only=True)
class PrototypeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The base of all estimators.

    A subclass names its algorithm in `_algorithm`, and has a field for each of that
    algorithm's parameters.
    """

    _algorithm: ClassVar[Algorithm]
    random_state: Seed = 0
    n_jobs: int | None = None
    # An earlier release's model keeps its answers, so X is read as it was then.
    _has_old_model = False

    @property
    def _metric(self) -> object:
        """The `metric` parameter, or else the measure that the algorithm brings."""
        default = ALGORITHMS[self._algorithm].metric or "precomputed"
        return getattr(self, "metric", default)

    @property
    def _kind(self) -> Kind:
        """What X holds."""
        return kind_for_metric(self._metric, getattr(self, "kind", None))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = to_document(self.model_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the pickle takes its default.
        defaults = vars(type(self)())
        super().__setstate__(defaults | state)
        if "model_" in state:
            self.model_: Model = model_from_pickle(state["model_"])
            # Pickled again, the model has the present format, and the state tells.
            self._has_old_model |= is_old_model(state["model_"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_precomputed = self._metric == "precomputed"
        tags.input_tags.pairwise = is_precomputed
        tags.input_tags.positive_only = is_precomputed
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Find the prototypes.

        Parameters
        ----------
        X : array-like
            Objects x features; objects x objects with ``metric="precomputed"``; or any
            sequence of the objects that `metric` compares.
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
        >>> X = [[0.0], [1.0], [8.0], [9.0]]
        >>> MedianGLVQ().fit(X, ["low", "low", "high", "high"]).classes_.tolist()
        ['high', 'low']
        """
        kind = self._kind
        objects, y = self._training_objects(kind, X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        class_names = tuple(str(name) for name in self.classes_)
        labelling = Labelling(labels, class_names, _group_codes(groups, labels))

        self.model_ = self._train(kind, objects, labelling)
        self._has_old_model = False
        self._columns = kind.feature_names(objects)
        self._set_fitted_attributes()
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each object's class.

        Parameters
        ----------
        X : array-like
            As in `fit`. Precomputed input is new objects x training objects, of which
            only the prototypes' columns are read.

        Returns
        -------
        ndarray of shape (n_objects,)

        Examples
        --------
        >>> from protolvq import MedianGLVQ
        >>> model = MedianGLVQ().fit([[0.0], [1.0], [8.0], [9.0]], [0, 0, 1, 1])
        >>> model.predict([[2.0], [7.0]]).tolist()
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
        >>> model = MedianGLVQ().fit([[0.0], [1.0], [8.0], [9.0]], [0, 0, 1, 1])
        >>> model.unclassified([[500.0]]).tolist()
        [True]
        """
        predictions = self._predictions(X)
        return predictions.ambiguous | predictions.outlier

    def _training_objects(
        self, kind: Kind, X: ArrayLike, y: ArrayLike
    ) -> tuple[Dataset, ArrayLike]:
        """Check X and y, and give X as objects of its kind, and y as a vector."""
        if kind.is_table:
            values, y = validate_data(
                self, X, y, dtype=_FLOAT_TYPES, ensure_all_finite=False
            )
            objects = Dataset(kind.name, values, ids=None, columns=_taxa(kind, X))
            if objects.columns:
                objects = kind.for_training(objects, None, MeasureOptions())
            elif kind.name == "vectors" and self._chooses_markers:
                objects = replace(objects, columns=self._frame_names())
            return objects, y

        objects = kind.for_training(_raw_objects(kind, X), None, MeasureOptions())
        labels: np.ndarray = column_or_1d(y)
        if objects.unusable:
            row, reason = min(objects.unusable.items())
            raise InvalidInputError(
                f"X: object {row} cannot be used, so leave it out. {reason}"
            )
        if len(objects.values) != len(labels):
            raise InvalidInputError(
                "X and y differ in length. Give one label for each object."
            )
        return objects, labels

    @property
    def _chooses_markers(self) -> bool:
        return "required_features" in ALGORITHMS[self._algorithm].params.model_fields

    def _frame_names(self) -> list[str] | None:
        """Give the names that scikit-learn found in X, if they tell columns apart."""
        names = list(getattr(self, "feature_names_in_", ()))
        return names if names and len(set(names)) == len(names) else None

    def _train(self, kind: Kind, objects: Dataset, labelling: Labelling) -> Model:
        """Train a model that takes new objects in the form of X."""
        recipe = self._recipe()
        seed = self._seed()
        is_function = callable(self._metric)
        n_jobs = self.n_jobs
        # A caller's function may not be safe in threads, so it gets them only when
        # asked.
        if is_function and not n_jobs:
            n_jobs = 1

        with threads(thread_count(n_jobs)) as pool:
            runtime = Runtime(seed, pool)
            options = MeasureOptions.for_estimator(self._metric)
            cohort = kind.cohort(objects, labelling, options)
            # A caller's function stands in for a matrix.
            check_recipe(recipe, cohort, MATRIX.kind if is_function else kind.name)
            if self._algorithm == "auto":
                check_panel_metric(dict(recipe.params), options.metric)
            cohort = cohort.prepared(runtime)
            model = train(cohort, recipe, runtime).model
            return replace(model, space=cohort.raw_space(model))

    def _recipe(self) -> Recipe:
        """Check the algorithm's parameters, as the service checks a request's."""
        names = ALGORITHMS[self._algorithm].params.model_fields
        values = {name: self._plain_param(name) for name in names}
        return Recipe(self._algorithm, parse_params(self._algorithm, values))

    def _plain_param(self, name: str) -> object:
        """Give a parameter in built-in types, with any class under its name as text.

        Parameter grids hand over NumPy scalars, and a class may be named by any number
        that equals it.
        """
        value = getattr(self, name)
        if not isinstance(value, Mapping):
            return plain(value)
        class_names = {plain(label): str(label) for label in self.classes_}
        counts = {}
        for label, count in value.items():
            class_name = class_names.get(plain(label), str(label))
            counts[class_name] = plain(count)
        return counts

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(_SEED_LIMIT))

    def _set_fitted_attributes(self) -> None:
        """Show the model's parts as attributes, and drop any left by an earlier fit."""
        model = self.model_
        self.params_ = {"algorithm": model.algorithm, **model.params}
        self.prototype_labels_ = self.classes_[model.prototype_classes]
        self.fuzzy_labels_ = model.fuzzy_labels

        prototypes = model.input_space.cases()
        described = model.input_space.describe()
        optional = {
            "prototype_indices_": model.prototype_indices,
            "prototypes_": prototypes,
            "relevances_": getattr(model.space, "relevances", described.relevances),
        }
        for name, value in optional.items():
            if value is not None:
                setattr(self, name, value)
            elif hasattr(self, name):
                delattr(self, name)

    def _predictions(self, X: ArrayLike) -> PredictionArrays:
        """Check and measure new objects, and apply the model's rule to them."""
        check_is_fitted(self, "model_")
        space = self.model_.input_space
        # Estimators that were pickled by the first release have no names for their
        # columns.
        features = getattr(self, "_columns", None)
        names = ModelNames(ref="the model", prototypes=[], features=features)
        objects, names = self._new_objects(X, names)
        values, reasons, _ = space.admit(objects, names)
        measured = space.measure(values)
        return self.model_.answer(measured, values, features=features, reasons=reasons)

    def _new_objects(
        self, X: ArrayLike, names: ModelNames
    ) -> tuple[Dataset, ModelNames]:
        """Give X as objects of the model's kind, and the names to admit them under."""
        space = self.model_.input_space
        kind = find_kind(space.kind)
        taxa = _taxa(kind, X) if names.features else None
        if taxa:
            return Dataset(kind.name, numbers(X, "X"), ids=None, columns=taxa), names
        if not kind.is_table:
            wanted = space.wanted(names)
            return _raw_objects(kind, X, wanted, is_old=self._has_old_model), names

        # Columns that are not read may be NaN, but in input of the wrong shape
        # scikit-learn expects it named.
        row_shape = getattr(X, "shape", ())[1:]
        is_misshapen = row_shape not in ((), (self.n_features_in_,))
        values = validate_data(
            self, X, reset=False, dtype=_FLOAT_TYPES, ensure_all_finite=is_misshapen
        )
        prototypes = self.model_.prototype_indices
        if space.is_pairwise and prototypes is not None:
            values = values[:, prototypes]
            names = names._replace(prototypes=[str(column) for column in prototypes])
        return Dataset(space.kind, values, ids=None, columns=None), names


def _raw_objects(
    kind: Kind, X: Any, wanted: Wanted | None = None, *, is_old: bool = False
) -> Dataset:
    """Read objects that are no table of numbers, as the kind reads a request's rows."""
    rows = X
    columns = None
    if is_frame(X):
        if kind.has_text_cells:
            rows = keyed_rows(X)
        else:
            rows = X.to_numpy()
            columns = column_names(X)
    rows = plain(rows) if kind.takes_json else list(rows)
    read = kind.from_rows_for_old_model if is_old else kind.from_rows
    return read(rows, None, columns, wanted)


def _taxa(kind: Kind, X: ArrayLike) -> list[str] | None:
    """Give a frame's column names, if the kind matches columns by name.

    Taxa are matched so, and a frame may thus list others, or in another order.
    """
    return column_names(X) if kind.matches_columns and is_frame(X) else None


def _group_codes(groups: ArrayLike | None, labels: Ints) -> Ints | None:
    """Number the groups, of which there must be one for each label."""
    if groups is None:
        return None
    check_consistent_length(labels, groups)
    _, codes = np.unique(groups, return_inverse=True)
    return codes


# The shared docs replace this heading, so they end an estimator's parameters and begin
# its attributes.
_ATTRIBUTES = "\nAttributes\n----------\n"
_SHARED_DOCS = f"""\
random_state : int, RandomState or None, default=0
    The same seed gives the same model.
n_jobs : int, optional
    Threads: all cores by default, and -2 for all but one. With a function as `metric`,
    one by default. It never changes the model.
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
    """Give an estimator its constructor, and add the shared part to its docstring."""
    cls.__doc__ = cleandoc(cls.__doc__ or "").replace(_ATTRIBUTES, _SHARED_DOCS)
    return dataclass(cls, eq=False, repr=False)
