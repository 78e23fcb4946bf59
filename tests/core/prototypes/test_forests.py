"""The teacher's trees, beside scikit-learn's and on planted signals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protolvq.prototypes.panel.forests import grow_forests
from protolvq.prototypes.panel.trees import (
    Growth,
    Node,
    grow_tree,
    prepare_table,
    random_cut,
)
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor


def one_tree(rows, masses, growth):
    rows = rows.astype(np.float32)
    table = prepare_table(rows[: len(masses)])
    rng = np.random.default_rng(0)
    shares, gains = grow_tree(table, masses.T.copy(), rows.T.copy(), growth, rng)
    return shares.T, gains


@pytest.mark.parametrize("n_objects", [63, 64, 300])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("smallest_leaf", [5, 12])
def test_a_tree_that_tries_every_marker_is_scikit_learns(
    n_objects, n_classes, smallest_leaf
):
    rng = np.random.default_rng(n_objects)
    rows = rng.normal(size=(n_objects + 200, 4)).astype(np.float32)
    rows[:, 1] = np.maximum(rows[:, 1], 0)
    rows[:, 2] = rows[:, 2].round()
    shares = rng.dirichlet(np.ones(n_classes), n_objects)
    weights = rng.poisson(2, n_objects) * rng.uniform(0.5, 2, n_objects)
    peer = DecisionTreeRegressor(min_samples_leaf=smallest_leaf)
    peer.fit(rows[:n_objects], shares, weights)

    growth = Growth(n_tried=4, smallest_leaf=smallest_leaf, cuts_at_random=False)
    found, gains = one_tree(rows, shares * weights[:, None], growth)
    np.testing.assert_allclose(found, peer.predict(rows), atol=1e-12)
    np.testing.assert_allclose(
        gains / gains.sum(), peer.feature_importances_, atol=1e-9
    )


def test_a_random_cut_is_the_purest_of_those_drawn():
    rng = np.random.default_rng(0)
    positions = rng.normal(size=(40, 9)).astype(np.float32)
    positions[:, 2] = 1
    masses = rng.dirichlet(np.ones(3), 40)
    objects = np.arange(5, 35, dtype=np.uint32)
    markers = np.array([2, 7, 0, 4], np.uint32)
    shares = rng.random(4)

    def literal(marker, share):
        values = positions[objects, marker]
        is_left = values <= values.min() + share * np.ptp(values)
        sides = [masses[objects[side]].sum(axis=0) for side in (is_left, ~is_left)]
        return sum(side @ side / side.sum() for side in sides)

    purities = list(map(literal, markers[1:], shares[1:]))
    node = Node(objects, masses.T.copy(), masses[objects].sum(axis=0))
    cut = random_cut(prepare_table(positions), node, markers, shares)
    assert cut.marker == markers[1:][np.argmax(purities)]
    assert cut.purity == pytest.approx(max(purities))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    n_objects=st.integers(1, 70),
    n_values=st.integers(1, 4),
    cuts_at_random=st.booleans(),
)
def test_a_full_tree_gives_each_object_the_shares_among_its_twins(
    seed, n_objects, n_values, cuts_at_random
):
    rng = np.random.default_rng(seed)
    rows = rng.integers(n_values, size=(n_objects, 3))
    masses = np.eye(3)[rng.integers(3, size=n_objects)]
    masses *= 10 ** rng.uniform(-2, 2, (n_objects, 1))
    are_twins = (rows[:, None] == rows).all(axis=2)
    expected = are_twins @ masses
    expected /= expected.sum(axis=1, keepdims=True)
    found, _ = one_tree(rows, masses, Growth(1, 1, cuts_at_random))
    np.testing.assert_allclose(found, expected, atol=1e-9)


def areas_beside_peers(seed):
    """For each forest: its AUROC on new rows, that out of bag, and its peer's."""
    rng = np.random.default_rng(seed)
    rows = rng.random((2400, 9))
    labels = (rows[:, 0] > 0.5) ^ (rows[:, 1] > 0.5) ^ (rng.random(2400) < 0.05)
    known, new = slice(400), slice(400, None)
    peers = [
        RandomForestClassifier(64, min_samples_leaf=5, random_state=seed),
        ExtraTreesClassifier(64, bootstrap=True, random_state=seed),
    ]
    masses = np.eye(2)[labels[known].astype(int)]
    forests = grow_forests(rows, masses, np.arange(400), seed)
    for votes, peer in zip(forests, peers, strict=True):
        assert set(np.argsort(votes.importances)[-2:]) == {0, 1}
        theirs = peer.fit(rows[known], labels[known]).predict_proba(rows[new])[:, 1]
        yield (
            roc_auc_score(labels[new], votes.logits[new, 1]),
            roc_auc_score(labels[known], votes.held_out[:, 1]),
            roc_auc_score(labels[new], theirs),
        )


def test_the_forests_find_a_planted_interaction_as_scikit_learns_do():
    areas = [list(areas_beside_peers(seed)) for seed in range(8)]
    own, out_of_bag, theirs = np.mean(areas, axis=0).T
    np.testing.assert_allclose(own, theirs, atol=0.015)
    assert (out_of_bag < own).all()
