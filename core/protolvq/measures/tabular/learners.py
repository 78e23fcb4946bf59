"""Forests and logistic regressions, each with logits for the training objects that it did not see.

scikit-learn is imported inside the functions: it takes a second, which checking a request need not spend.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.folds import folds_up_to
from protolvq.dataset.runtime import Runtime
from protolvq.measures.tabular.forest import DEEPEST, WHOLE_VOTE, Forest, as_logits
from protolvq.measures.tabular.plan import TreeStyle

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeClassifier

# These three bound a model's size and its training time, whatever the size of the cohort.
_MOST_DRAWN = 10_000
_MOST_VOTES = 400_000
_MOST_TRIED_FEATURES = 200


class Lesson(NamedTuple):
    """Training objects. `groups` are codes from 0 up, and every object has one."""

    features: Floats
    labels: Ints
    groups: Ints
    n_classes: int


@dataclass(frozen=True, eq=False)
class Learned:
    """One fitted learner: a forest, or else `coefficients` and `bias`."""

    held_out: Floats
    relevances: Floats
    coefficients: Floats | float = 0.0
    bias: Floats | float = 0.0
    forest: Forest | None = None


def _strata(lesson: Lesson) -> list[Ints]:
    """List the groups by the rarest class that each holds, so that every draw keeps the classes' proportions."""
    rarity = np.bincount(lesson.labels).argsort(kind="stable").argsort()
    rarest = np.full(lesson.groups.max() + 1, lesson.n_classes)
    np.minimum.at(rarest, lesson.groups, rarity[lesson.labels])
    return [np.flatnonzero(rarest == rank) for rank in np.unique(rarest)]


def _joined(trees: list[Forest]) -> Forest:
    starts = np.cumsum([0, *(len(tree.features) for tree in trees[:-1])])
    return Forest(
        starts,
        np.concatenate([tree.features for tree in trees]),
        np.concatenate([tree.thresholds for tree in trees]),
        np.concatenate([tree.children + start for tree, start in zip(trees, starts, strict=True)]),
        np.concatenate([tree.votes for tree in trees]),
    )


def _flat(grown: "DecisionTreeClassifier") -> Forest:
    tree = grown.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    is_leaf = children[:, 0] < 0
    return Forest(
        np.zeros(1, np.int64),
        np.where(is_leaf, 0, tree.feature),
        np.where(is_leaf, 0, tree.threshold),
        np.where(is_leaf[:, None], np.arange(len(children))[:, None], children),
        np.rint(tree.value[:, 0] * WHOLE_VOTE).astype(np.int64),
    )


def grow_forest(lesson: Lesson, style: TreeStyle, runtime: Runtime) -> Learned:
    """Grow each tree on a bootstrap of whole groups. scikit-learn's forests draw single rows, which leaks patients."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    size, width = lesson.features.shape
    features, strata = np.ascontiguousarray(lesson.features, np.float32), _strata(lesson)
    n_trees = int(np.clip(150_000 // size, 100, 300))
    tried = np.sqrt(width) if style.tried_share is None else max(style.tried_share * width, np.sqrt(width))
    rng, state = runtime.rng(), np.random.RandomState(runtime.rng().integers(1 << 32))
    trees, importances = [], np.zeros(width)
    votes, voters = np.zeros((size, lesson.n_classes)), np.zeros((size, 1))
    for _ in range(n_trees):
        drawn = [rng.choice(each, int(np.ceil(len(each) * min(1, _MOST_DRAWN / size)))) for each in strata]
        weights = np.bincount(np.concatenate(drawn), minlength=lesson.groups.max() + 1)[lesson.groups]
        with config_context(skip_parameter_validation=True):
            grown = DecisionTreeClassifier(
                splitter="random" if style.random_cuts else "best",
                max_features=int(min(tried, _MOST_TRIED_FEATURES)),
                min_samples_leaf=style.smallest_leaf,
                max_depth=DEEPEST,
                max_leaf_nodes=max(_MOST_VOTES // (2 * n_trees * min(lesson.n_classes, 4)), 2 * lesson.n_classes),
                random_state=state,
            ).fit(features, lesson.labels, weights.astype(np.float64), check_input=False)
        trees.append(_flat(grown))
        importances += grown.tree_.compute_feature_importances(normalize=False)
        unseen = np.flatnonzero(weights == 0)
        votes[unseen] += trees[-1].votes[grown.tree_.apply(features[unseen])]
        voters[unseen] += 1
    forest = _joined(trees)
    held_out = as_logits(votes / np.maximum(voters, 1) / WHOLE_VOTE)
    # The only group of a class is in every draw.
    if (always := voters[:, 0] == 0).any():
        held_out[always] = forest.logits(features[always])
    return Learned(held_out, np.maximum(importances, 0), forest=forest)


def _regression(features: Floats, labels: Ints, freedom: float) -> tuple[Floats, Floats]:
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(C=freedom, max_iter=2000).fit(features, labels)
    if len(fitted.classes_) > 2:
        return fitted.coef_, fitted.intercept_
    return np.array([[-0.5], [0.5]]) * fitted.coef_, np.array([-0.5, 0.5]) * fitted.intercept_


def fit_linear(lesson: Lesson, freedom: float, runtime: Runtime) -> Learned:
    """Fit a logistic regression. `freedom` is the inverse of its ridge penalty."""
    features, labels = lesson.features, lesson.labels
    coefficients, bias = _regression(features, labels, freedom)
    # Where a class is too small for folds, the objects' own fit is all there is.
    held_out = features @ coefficients.T + bias
    splits = folds_up_to(labels, lesson.groups if lesson.groups.max() + 1 < len(labels) else None, 5, runtime.seed)
    for kept, left_out in splits:
        slopes, intercepts = _regression(features[kept], labels[kept], freedom)
        held_out[left_out] = features[left_out] @ slopes.T + intercepts
    return Learned(held_out, np.abs(coefficients).sum(axis=0) * features.std(axis=0), coefficients, bias)
