"""The joint vote: its rule against the literal formula, and its training on clustered
and awkward data.
"""

import json
from dataclasses import replace

import numpy as np
import pytest
from protolvq import AutoLVQ, SoftMedianLVQ
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.learn.choice import choose
from protolvq.model.joint import JointVote
from protolvq.prototypes.candidates import Candidate, ModelFamily
from protolvq.prototypes.median import joint
from protolvq.runtime.context import Runtime
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.metrics import roc_auc_score

from tests.support.data import blobs


def checkerboard(size, seed, squares=6):
    points = np.random.default_rng(seed).uniform(0, squares, (size, 2))
    return points, points.astype(int).sum(axis=1) % 2


def fit(matrix, labels, budget=8, groups=None):
    # The matrix is not checked, since other kinds of input can give dissimilarities
    # that a check would refuse.
    cohort = replace(
        matrix_cohort(1 - np.eye(len(labels)), labels, "ab", groups),
        table=matrix,
        largest=matrix.max(),
    )
    return joint.fit(cohort, [budget], Runtime())[0]


@pytest.fixture(scope="module")
def trained():
    (points, labels), (new, _) = checkerboard(300, 0, 3), checkerboard(200, 1, 3)
    model = fit(cdist(points, points), labels).model
    return model, cdist(new, points[model.prototype_indices])


# Halved widths take no exp of their own. Earlier releases also stored other kernels.
@pytest.mark.parametrize(
    "kernels",
    [
        None,
        [(4, 2), (2, 2), (1, 2), (0.5, 2)],
        [(4, 2), (0.5, 2), (0.29, 2), (1.34, 1), (0.67, 1)],
        [(32, 2), (1, 2), (2, 2), (1, 1.5), (0.5, 2)],
    ],
)
def test_the_evidence_and_the_shares_give_the_literal_log_odds(trained, kernels):
    model, rows = trained
    vote = model.assignment
    if kernels:
        widths, powers = np.array(kernels, float).T
        shape = (len(kernels), len(vote.anchors))
        weights = np.random.default_rng(0).normal(size=shape)
        vote = replace(vote, widths=widths, powers=powers, weights=weights)
        model = replace(model, assignment=vote)

    def literal(position):
        distances = np.linalg.norm(position - vote.anchors, axis=1)
        kernels = zip(vote.weights, vote.widths, vote.powers, strict=True)
        return sum(
            weights @ np.exp(-((distances / width) ** power))
            for weights, width, power in kernels
        )

    rows = np.vstack([rows, 30 * rows[:5], np.zeros_like(rows[:1])])
    positions = ((rows / vote.unit) ** vote.power - vote.typical) @ vote.projection
    expected = [
        np.diff(vote.bias)[0] + literal(each) - literal(0 * each) for each in positions
    ]
    from_shares = vote.log_evidence(model.shares(rows), model.fuzzy_labels)
    for evidence in (model.log_evidence(rows), from_shares):
        np.testing.assert_allclose(np.diff(evidence)[:, 0], expected, atol=1e-7)


def test_a_root_at_an_anchor_rounds_as_the_shares_of_earlier_releases_do(trained):
    model, rows = trained
    vote = model.assignment
    positions = ((rows / vote.unit) ** vote.power - vote.typical) @ vote.projection
    # Training reads single precision, so an object lies this near to its own anchor.
    anchors = positions.astype(np.float32).astype(float)
    ones = np.ones((1, len(anchors)))
    vote = replace(
        vote, anchors=anchors, weights=ones, widths=np.ones(1), powers=np.ones(1)
    )
    from_shares = vote.log_evidence(vote.shares(rows, rows), model.fuzzy_labels)
    found = vote.log_evidence_of(rows, rows, model.fuzzy_labels)
    np.testing.assert_allclose(np.diff(found), np.diff(from_shares), rtol=0, atol=1e-11)


@pytest.mark.filterwarnings("error")
def test_a_row_gets_one_finite_answer_alone_or_in_a_batch(trained):
    model, rows = trained
    rows = np.vstack(
        [rows, np.random.default_rng(0).choice([0, 1e-310, 1e300], (6, rows.shape[1]))]
    )
    together = model.answer(rows)
    alone = np.vstack([model.answer(row[None]).responsibilities for row in rows])
    assert np.isfinite(alone).all()
    np.testing.assert_array_equal(together.responsibilities, alone)
    assert model.answer(rows[:0]).responsibilities.shape == (0, 2)


def test_the_stored_form_gives_the_same_shares_and_damage_is_refused(trained):
    model, rows = trained
    written = json.loads(
        json.dumps(model.assignment.write(), default=np.ndarray.tolist)
    )
    np.testing.assert_array_equal(
        JointVote.read(written, {"prototypes": 8, "classes": 2}).shares(rows, rows),
        model.shares(rows),
    )
    for name, value in written.items():
        with pytest.raises(ValueError, match=r"not valid|should be"):
            JointVote.read(
                written | {name: value[1:] if isinstance(value, list) else -1},
                {"prototypes": 8, "classes": 2},
            )


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_auto_follows_more_clusters_than_it_has_prototypes(metric):
    (points, labels), (new, truth) = checkerboard(600, 0), checkerboard(1000, 1)
    known, rows = cdist(points, points, metric), cdist(new, points, metric)
    auto, plain = (
        kind(max_prototypes=8, metric="precomputed")
        for kind in (AutoLVQ, SoftMedianLVQ)
    )
    shares = auto.fit(known, labels).predict_proba(rows)[:, 1]
    assert auto.params_["style"] == "joint"
    assert len(auto.prototype_indices_) == 8
    assert roc_auc_score(truth, shares) > 0.93
    assert (
        roc_auc_score(truth, plain.fit(known, labels).predict_proba(rows)[:, 1]) < 0.75
    )
    assert np.maximum(shares, 1 - shares).mean() == pytest.approx(
        auto.score(rows, truth), abs=0.04
    )


def test_auto_keeps_the_plain_vote_where_that_is_as_good():
    vectors, labels = blobs(200)
    assert (
        AutoLVQ(metric="precomputed")
        .fit(cdist(vectors, vectors), labels)
        .params_["style"]
        == "smooth"
    )


@pytest.mark.parametrize("factor", [1e-40, 3.7, 1e40])
def test_the_scale_of_the_dissimilarities_changes_nothing(trained, factor):
    (model, rows), (points, labels) = trained, checkerboard(300, 0, 3)
    scaled = fit(factor * cdist(points, points), labels).model
    np.testing.assert_allclose(
        scaled.answer(factor * rows).responsibilities,
        model.answer(rows).responsibilities,
        atol=1e-9,
    )


def test_a_patients_other_rows_do_not_vouch_for_it():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(80), 3)
    vectors = rng.normal(size=(80, 6))[patients] + 0.01 * rng.normal(size=(240, 6))
    grouped, plain = (
        fit(cdist(vectors, vectors), patients % 2, groups=groups)
        for groups in (patients, None)
    )
    assert roc_auc_score(grouped.masses[:, 1], np.diff(grouped.log_evidence)) < 0.7
    assert roc_auc_score(plain.masses[:, 1], np.diff(plain.log_evidence)) > 0.99


def test_a_rare_class_keeps_its_prevalence_although_the_anchors_are_balanced():
    rng = np.random.default_rng(0)
    labels = (rng.random(6000) < 0.08).astype(int)
    vectors = rng.normal(size=(6000, 3)) + labels[:, None]
    model = fit(cdist(vectors[:3000], vectors[:3000]), labels[:3000]).model
    shares = model.answer(
        cdist(vectors[3000:], vectors[model.prototype_indices])
    ).responsibilities[:, 1]
    assert len(model.assignment.anchors) <= 1001
    assert shares.mean() == pytest.approx(labels.mean(), abs=0.012)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [2, 5, 1000])
@pytest.mark.parametrize(
    "kind", ["zeros", "ones", "two points", "asymmetric", "one remote", "heavy tails"]
)
def test_awkward_matrices_give_finite_answers(kind, size):
    rng = np.random.default_rng(0)
    side, noise = rng.integers(2, size=size), rng.random((size, size))
    matrix = {
        "zeros": 0 * noise,
        "ones": 1 - np.eye(size),
        "two points": 1.0 * (side[:, None] != side),
        "asymmetric": noise * (1 - np.eye(size)),
        "one remote": cdist(*[np.vstack([noise[1:, :2], [1e12, 0]])] * 2),
        "heavy tails": np.exp(8 * rng.normal(size=(size, size))),
    }[kind]
    model = fit(matrix, np.arange(size) % 2).model
    assert np.isfinite(
        model.answer(matrix[:50, model.prototype_indices]).responsibilities
    ).all()
    JointVote.read(
        model.assignment.write(),
        {"prototypes": len(model.prototype_indices), "classes": 2},
    )


@pytest.mark.parametrize(("lead", "chosen"), [(-1, 1), (1.5, 1), (2.5, 2)])
def test_a_family_that_must_lead_is_as_if_absent_until_it_does(lead, chosen):
    rng = np.random.default_rng(0)
    truth = np.eye(2)[np.arange(400) % 2]
    # An error of e in both classes' probabilities gives a loss in proportion to e^2.
    noise = zscore(rng.uniform(size=400)) / 100
    squares = [0.1 + 0 * noise, 0.04 + 0 * noise, 0.04 + noise - lead / 100 / 20]
    answers = [np.abs(truth - np.sqrt(each)[:, None]) for each in squares]
    candidates = [
        Candidate(ModelFamily(joint.fit, [8], must_lead_by=must_lead_by), 0)
        for must_lead_by in (None, None, 2)
    ]
    assert choose(candidates, answers, truth).best == chosen


def test_on_vectors_auto_takes_the_joint_vote_only_for_a_clear_gain():
    vectors = np.random.default_rng(0).uniform(0, 4, (600, 2))
    board = vectors.astype(int).sum(axis=1) % 2
    assert AutoLVQ(4).fit(vectors, board).model_.params["style"] == "joint"
    model = AutoLVQ(4).fit(*blobs(600)).model_
    assert model.params.get("style") != "joint"
