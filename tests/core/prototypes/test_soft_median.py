"""soft-median's fast steps against slow, literal ones, and prototypes among eligible
objects only.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from protolvq import InvalidInputError
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.learn.recipe import Recipe, train
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.ridge import LeftOut
from protolvq.prototypes.calibration import fit_calibration
from protolvq.prototypes.median.shrinkage import leading_factors, steadied_problem
from protolvq.prototypes.median.stepwise import Aim
from protolvq.prototypes.median.subset import Quota, Regressions, choose_columns
from protolvq.prototypes.table import parse_params
from protolvq.runtime.context import Runtime
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from tests.support.data import blobs


def left_out_literally(predict, targets, groups):
    """Refits without each group, and takes off what the mean of the other objects would
    have said.
    """
    scores = np.empty_like(targets)
    for group in np.unique(groups):
        out = groups == group
        scores[out] = predict(~out, out) - targets[~out].mean(axis=0)
    return scores


@pytest.mark.parametrize("group_count", [150, 40])
def test_left_out_scores_are_those_of_refitting_without_the_group(group_count):
    vectors, labels = blobs(150, 3, features=6)
    groups = (
        np.random.default_rng(0).permutation(150) ** 2 % 41
        if group_count < 150
        else np.arange(150)
    )
    left_out = LeftOut(np.eye(labels.max() + 1)[labels], 7 * groups)
    targets, kernel = left_out.targets, np.exp(-cdist(vectors, vectors) / 3)

    def on_features(kept, out):
        penalty = 0.2 * 150 * vectors.var(axis=0).mean()
        return Ridge(penalty).fit(vectors[kept], targets[kept]).predict(vectors[out])

    def on_kernel(kept, out):
        model = KernelRidge(0.1, kernel="precomputed").fit(
            1 + kernel[np.ix_(kept, kept)], targets[kept]
        )
        return model.predict(1 + kernel[np.ix_(out, kept)])

    found = left_out.on_features(vectors, [5.0, 0.2])[1]
    np.testing.assert_allclose(
        found, left_out_literally(on_features, targets, groups), atol=1e-7
    )
    found = left_out.on_kernel(kernel.astype(np.float32), 0.1)[0]
    np.testing.assert_allclose(
        found, left_out_literally(on_kernel, targets, groups), atol=1e-4
    )


@pytest.mark.parametrize("n_places", [1, 2, 1000])
def test_a_wide_kernel_of_many_twins_stays_solvable_in_single_precision(n_places):
    rng = np.random.default_rng(0)
    points = np.sort(rng.normal(size=n_places)).repeat(1000 // n_places)
    kernel = np.exp(-(np.subtract.outer(points, points) ** 2) / 40)
    left_out = LeftOut(np.eye(2)[rng.integers(2, size=1000)], np.arange(1000))
    _, weights = left_out.on_kernel(kernel.astype(np.float32), 0.005)
    exact = np.linalg.solve(kernel + 1 + 0.005 * np.eye(1000), left_out.targets)
    assert np.linalg.norm(weights - exact) < 0.02 * np.linalg.norm(exact)


def test_a_sole_style_gets_the_same_slope_from_no_more_folds_than_it_needs():
    rng = np.random.default_rng(0)
    labels = np.arange(1500) % 32
    vectors = rng.normal(size=(32, 8))[labels] + rng.normal(size=(1500, 8))
    cohort = matrix_cohort(cdist(vectors, vectors), labels, list(map(str, range(32))))
    recipe = Recipe("soft-median", parse_params("soft-median", {}))
    from_some = train(cohort, recipe, Runtime())
    from_all = train(cohort, recipe, Runtime(), need_held_out=True)

    assert len(from_some.trials[0].indices) == 900
    assert from_some.held_out is None
    assert len(from_all.held_out) == 1500
    slope = from_all.model.calibration.gamma
    assert from_some.model.calibration.gamma == pytest.approx(slope, rel=0.05)


def choose_literally(regressions, quota):
    """Solves every regression afresh for every column at every step."""

    def worth(kernel, columns):
        products = regressions.moments[kernel, columns].T @ regressions.coefficients(
            kernel, np.array(columns, int)
        )
        if regressions.aim is not Aim.SEPARATE:
            return np.trace(products)
        gaps = products.diagonal()[:, None] + products.diagonal() - 2 * products
        return -np.exp(-gaps / 8).sum()

    def gain(chosen, column):
        counts = np.bincount(
            quota.classes[[*chosen, column]], minlength=len(quota.fewest)
        )
        if (
            column in chosen
            or np.maximum(quota.fewest - counts, 0).sum()
            > quota.total - len(chosen) - 1
        ):
            return -1
        return sum(
            worth(kernel, [*chosen, column]) - worth(kernel, chosen)
            for kernel in range(len(regressions.grams))
            if regressions.aim is Aim.EXPLAIN
            or regressions.coefficients(kernel, np.array([*chosen, column]))[
                -1, quota.classes[column]
            ]
            > 0
        )

    chosen = []
    for step in range(3 * quota.total):
        slot = step % quota.total
        others = chosen[:slot] + chosen[slot + 1 :]
        chosen[slot : slot + 1] = [
            np.argmax([gain(others, column) for column in range(len(quota.classes))])
        ]
    return sorted(chosen)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("aim", Aim)
def test_stepwise_updates_choose_what_solving_afresh_does(aim, seed):
    rng = np.random.default_rng(seed)
    tables = [
        rng.normal(size=(60, 30)) @ rng.normal(size=(30, 24)) / 40
        for _ in range(1 if aim is Aim.SEPARATE else 2)
    ]
    problems = [
        (table.T @ table, table.T @ rng.normal(size=(60, 3))) for table in tables
    ]
    regressions = Regressions.with_ridge(problems, 0.01, aim)
    quota = Quota(np.arange(24) // 8, np.array([1, 3, 1]), 6)
    assert choose_columns(regressions, quota).tolist() == choose_literally(
        regressions, quota
    )


@pytest.mark.parametrize("n_classes", [2, 5])
def test_calibration_finds_the_likelihoods_maximum(n_classes):
    rng = np.random.default_rng(n_classes)
    labels = rng.integers(n_classes, size=3000)
    evidence = 7 * (
        np.eye(n_classes)[labels] + rng.normal(size=(3000, n_classes))
    ) + np.arange(n_classes)

    def logits(point):
        return log_softmax(point[0] * evidence + point[1:], axis=1)

    best = minimize(
        lambda point: -logits(point)[np.arange(3000), labels].mean(),
        np.zeros(n_classes + 1),
    ).x
    found = fit_calibration(
        evidence, np.eye(labels.max() + 1)[labels]
    ).calibration.responsibilities(evidence)
    np.testing.assert_allclose(found, np.exp(logits(best)), atol=0.003)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("landmarks", [np.arange(40), np.arange(0, 40, 2)])
def test_shrinkage_brings_a_small_sample_nearer_to_the_factor_model_that_made_it(
    seed, landmarks
):
    rng, size = np.random.default_rng(seed), 50
    factor, loadings = rng.normal(size=(size, 1)), rng.normal(scale=2, size=(1, 40))
    features = factor @ loadings + rng.normal(size=(size, 40))
    targets = factor + rng.normal(size=(size, 1))
    factors = leading_factors(features[:, landmarks], factor)
    gram, moments = steadied_problem(features, targets, factors)
    scale = (factor**2).sum()
    for found, plain, truth in (
        (
            gram,
            features.T @ features,
            scale * loadings.T @ loadings + size * np.eye(40),
        ),
        (moments, features.T @ targets, (factor * targets).sum() * loadings.T),
    ):
        assert np.linalg.norm(found - truth) < np.linalg.norm(plain - truth)
    np.testing.assert_allclose(gram.diagonal(), (features**2).sum(axis=0))


@dataclass(frozen=True, eq=False)
class FewColumns(MeasuredCohort):
    """Euclidean distances that may only be taken to some objects."""

    allowed: np.ndarray
    kind = "dissimilarities"
    unit = 1.0

    @property
    def eligible(self):
        return self.allowed[self.rows]

    def columns(self, objects, candidates):
        assert self.eligible[candidates].all()
        return cdist(
            self.values[self.rows[candidates]], self.values[self.rows[objects]]
        ).astype(np.float32)

    def measure(self, model):
        return cdist(self.values[self.rows], self.values[model.prototype_indices])

    def between(self, others, objects):
        raise NotImplementedError


def train_on_few(algorithm, params, size, allowed):
    vectors, labels = blobs(size, gap=3)
    cohort = FewColumns(
        vectors, np.arange(size), labels, ("a", "b"), None, allowed(labels)
    )
    return cohort, train(
        cohort, Recipe(algorithm, parse_params(algorithm, params)), Runtime()
    ).model


@pytest.mark.parametrize("size", [200, 1500])
@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("mroc-lvq", {"prototypes_per_class": 3, "sigma": 0.1}),
        ("median-glvq", {}),
        ("soft-median", {}),
        ("auto", {}),
    ],
)
def test_only_eligible_objects_are_read_as_columns_or_become_prototypes(
    algorithm, params, size
):
    allowed = np.random.default_rng(0).random(size) < 30 / size
    cohort, model = train_on_few(algorithm, params, size, lambda _: allowed)
    assert allowed[model.prototype_indices].all()
    assert (model.answer(cohort.measure(model)).labels == cohort.labels).mean() > 0.9


def test_a_class_with_one_column_trains_and_one_with_none_is_named():
    def one_of_b(labels):
        return (labels == 0) | (np.arange(len(labels)) == labels.argmax())

    assert (
        np.bincount(train_on_few("auto", {}, 60, one_of_b)[1].prototype_classes)[1] == 1
    )
    with pytest.raises(InvalidInputError, match=r"class .b. has no landmark"):
        train_on_few("auto", {}, 60, lambda labels: labels == 0)
