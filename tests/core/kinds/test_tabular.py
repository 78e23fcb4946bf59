"""Measures on tables."""

import copy

import numpy as np
import pytest
from protolvq.measures.metrics import distances
from protolvq.model.document import from_document, to_document
from protolvq.prototypes.calibration import fit_logits
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tests.support.models import built
from tests.support.tables import abundance_body, record_body


def test_weights_are_those_of_a_logistic_regression():
    rng = np.random.default_rng(0)
    opinions = rng.normal(size=(2, 4000))
    labels = (rng.logistic(size=4000) < [1.5, 0.5] @ opinions - 1).astype(int)
    weights, bias, _ = fit_logits(
        [np.column_stack([0 * each, each]) for each in opinions], np.eye(2)[labels]
    )
    peer = LogisticRegression(C=1e6).fit(opinions.T, labels)
    np.testing.assert_allclose(
        [*weights, bias[1] - bias[0]], [*peer.coef_[0], *peer.intercept_], atol=0.02
    )


def test_validation_finds_nothing_in_noise():
    labels = np.random.default_rng(1).permutation(abundance_body()["labels"]).tolist()
    evidence = built(abundance_body(labels=labels, validation={"folds": 3})).evidence
    assert (
        roc_auc_score(evidence.labels, evidence.validation.responsibilities[:, 1]) < 0.7
    )


def test_jaccard_and_aitchison_follow_their_definitions():
    rows = np.random.default_rng(0).poisson(1, (6, 12)).astype(float)
    np.testing.assert_allclose(
        distances(rows, rows[:2], "jaccard"), cdist(rows > 0, rows[:2] > 0, "jaccard")
    )
    first, second = (np.log(np.divide.outer(row + 1, row + 1)) for row in rows[:2])
    by_pairs = np.sqrt(((first - second) ** 2).sum() / (2 * 12))
    assert distances(rows[:1] + 1, 7 * (rows[1:2] + 1), "aitchison")[
        0, 0
    ] == pytest.approx(by_pairs)


def test_gower_averages_over_the_fields_that_both_have():
    others = np.array([[0.5, 2, 1], [np.nan, 0, 1], [np.nan, np.nan, 1]])
    np.testing.assert_allclose(
        distances(np.array([[0.25, 0, np.nan]]), others, "gower"), [[1.25 / 2, 0, 1]]
    )


def leaves(node, path=()):
    if isinstance(node, dict) or (
        isinstance(node, list) and node and isinstance(node[0], dict)
    ):
        for key, child in (
            node.items() if isinstance(node, dict) else enumerate(node[:1])
        ):
            yield from leaves(child, (*path, key))
    elif isinstance(node, float) or (isinstance(node, np.ndarray) and node.size):
        yield path


@pytest.mark.parametrize(
    "body", [abundance_body(30), record_body(40)], ids=["abundances", "records"]
)
def test_every_number_of_a_stored_measure_is_checked(body):
    document = to_document(bundle := built(body))
    space = bundle.model.space
    assert (
        from_document(document).model.space.describe().per_prototype
        == space.describe().per_prototype
    )
    paths = list(leaves(space.write()))
    assert len(paths) >= 4
    for *parents, last in paths:
        for spoil in (
            lambda value: value + np.inf,
            lambda value: np.array([value]),
            lambda value: np.nan_to_num(value) * 0 - 1e101,
        ):
            holder = spoiled = copy.deepcopy(space.write())
            for key in parents:
                holder = holder[key]
            holder[last] = spoil(holder[last])
            with pytest.raises(ValueError, match="is not valid"):
                type(space).read(spoiled)
