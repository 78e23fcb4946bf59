"""The panel: repeated by hand, its gradient, its sizes, and uncertain labels."""

import math

import numpy as np
import pandas as pd
import protolvq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.errors import InvalidInputError
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.prototypes.logistic import ridge_logistic
from protolvq.prototypes.panel.lesson import prepare_lesson
from protolvq.prototypes.panel.relevances import Distillation
from protolvq.prototypes.panel.search import fit_panels
from protolvq.prototypes.panel.sizes import panel_sizes
from protolvq.prototypes.panel.teacher import Examples, teach
from protolvq.prototypes.table import PanelParams
from protolvq.runtime.context import Runtime
from scipy.optimize import approx_fprime
from scipy.stats import rankdata, spearmanr
from sklearn.metrics import roc_auc_score

from tests.support.by_hand import answer_by_hand
from tests.support.data import blobs
from tests.support.models import loaded
from tests.support.tables import (
    TAXA,
    abundance_body,
    counts,
    labels,
    record_body,
    records,
)


@pytest.fixture(scope="module")
def model():
    return loaded(record_body(validation={"folds": 2}))


def samples(size):
    return [
        dict(zip(TAXA, (row / row.sum()).tolist(), strict=True))
        for row in counts(size, 1)
    ]


@pytest.mark.parametrize("kind", ["records", "abundances", "vectors"])
def test_anyone_can_repeat_an_answer_from_the_prototypes(kind, model):
    new = {
        "records": records(10, 1),
        "abundances": samples(10),
        "vectors": [
            dict(zip("abcd", row, strict=True))
            for row in blobs(10, 3, seed=1)[0].tolist()
        ],
    }[kind]
    if kind == "vectors":
        model = loaded(
            dict(
                zip(("vectors", "labels"), blobs(60, 3), strict=True),
                columns=list("abcd"),
                algorithm="panel",
            )
        )
    model = loaded(abundance_body()) if kind == "abundances" else model
    assert len(model.prototype_ids) <= 12
    rows, shares = zip(
        *(answer_by_hand(model.prototypes(), each) for each in new), strict=True
    )
    for reply in (
        model.predict(**{kind: new}),
        model.predict(dissimilarities=list(rows)),
    ):
        assert [each["responsibilities"] for each in reply["predictions"]] == [
            pytest.approx(each) for each in shares
        ]


def test_a_new_record_needs_only_the_panels_fields_and_rows_may_be_partial():
    small, new = loaded(record_body(params={"max_features": 2})), records(10, 1)
    fields = {each["name"] for each in small.prototypes()["panel"]}
    assert len(small.prototypes()["panel"]) <= 2
    assert small.predict(
        records=[{name: each[name] for name in fields} for each in new]
    ) == small.predict(records=new)
    first = small.prototypes()["first_prototype"]
    row = {first: answer_by_hand(small.prototypes(), new[0])[0][first]}
    assert (
        small.predict(dissimilarities=[row], partial=True)["predictions"][0]["measured"]
        == 1
    )


@pytest.mark.parametrize("explain", [1, True, "all"])
def test_explanations_add_up_and_give_the_patients_values(model, explain):
    new = records(10, 1)
    for record, answer in zip(
        new, model.predict(records=new, explain=explain)["predictions"], strict=True
    ):
        found = answer["explanation"]
        assert found["baseline"] + sum(
            each["contribution"] for each in found["features"]
        ) + found["rest"] == pytest.approx(found["log_odds"])
        assert all(each["value"] == record[each["name"]] for each in found["features"])


def test_a_contribution_is_the_pull_of_the_cases_on_that_marker(model):
    """The baseline is only the offsets and the entropies, so the markers' parts are
    truly parts of the log odds.
    """
    (answer,), listed = (
        model.predict(records=records(1, 3), explain="all")["predictions"],
        model.prototypes(),
    )
    found, slope, offsets = (
        answer["explanation"],
        listed["calibration"]["slope"],
        listed["calibration"]["offsets"],
    )

    def rest(label):
        closeness = [
            math.exp(-each["dissimilarity"])
            for each in found["cases"]
            if each["label"] == label
        ]
        return offsets[label] - slope * sum(
            each / sum(closeness) * math.log(each / sum(closeness))
            for each in closeness
        )

    assert found["baseline"] == pytest.approx(
        rest(answer["label"]) - rest(found["against"])
    )


@given(st.integers(0, 999), st.integers(2, 4))
def test_the_gradient_is_that_of_the_loss(seed, n_classes):
    rng = np.random.default_rng(seed)
    targets, owners = rng.random((n_classes, 20)), np.repeat(np.arange(n_classes), 2)
    distillation = Distillation(
        rng.random((5, 20)),
        targets / targets.sum(),
        rng.random((len(owners), 5)),
        owners,
    )
    point = rng.random(n_classes + 5 * len(owners))
    np.testing.assert_allclose(
        distillation.loss(point)[1],
        approx_fprime(point, lambda at: distillation.loss(at)[0]),
        atol=1e-5,
    )


def test_one_deciding_marker_among_many_gets_a_small_panel_that_every_fold_agrees_on():
    rows = np.random.default_rng(0).normal(size=(100, 80))
    rows[::2, 3] += 5
    found = loaded(
        {
            "vectors": rows,
            "labels": [1, 0] * 50,
            "algorithm": "panel",
            "validation": {"folds": 2},
        }
    ).report["findings"]
    assert [each["features"] for each in found["panel_sizes"] if each["is_chosen"]] <= [
        8
    ]
    assert (found["markers"][0]["name"], found["markers"][0]["chosen"]) == ("3", 1)


@pytest.mark.parametrize("algorithm", ["card", "panel"])
@pytest.mark.parametrize(("repeats", "n_listed"), [(True, 1), (False, 2)])
def test_a_clade_stands_beside_its_child_only_if_it_tells_more(
    algorithm, repeats, n_listed
):
    names = ["k__B;f__Lachno", "k__B;f__Lachno;g__Blautia", *TAXA[2:]]
    body = abundance_body(feature_names=names, algorithm=algorithm)
    if repeats:
        for row in body["abundances"]:
            row[0] = row[1] // 3
    listed = loaded(body).prototypes()
    held = {each["name"] for each in listed.get("panel") or listed["card"]["markers"]}
    assert len(held & set(names[:2])) == n_listed


def test_the_teachers_held_out_scores_leave_out_the_whole_patient():
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    rows = (rng.random((40, 20))[patients] + rng.normal(size=(160, 20)) / 50).astype(
        np.float32
    )

    def held_out(groups):
        examples = Examples(rows, np.eye(2)[patients % 2], groups)
        regression = ridge_logistic(rows, examples.masses, groups, seed=0)
        return teach(examples, regression, rows, 0, has_rare_class=False).held_out[:, 1]

    grouped = held_out(patients)
    alone = held_out(np.arange(160))
    assert (
        roc_auc_score(patients % 2, grouped)
        < 0.7
        < 0.95
        < roc_auc_score(patients % 2, alone)
    )


def test_threads_do_not_change_the_model(model):
    assert (
        loaded(record_body(validation={"folds": 2}, n_jobs=2)).prototypes()
        == model.prototypes()
    )


def test_the_estimator_is_the_same_model():
    frame, new = (
        pd.DataFrame(counts(60), columns=TAXA),
        pd.DataFrame(counts(10, 1), columns=TAXA),
    )
    found = (
        protolvq.PanelLVQ(kind="abundances", random_state=0)
        .fit(frame, labels(60))
        .predict_proba(new)
    )
    answers = loaded(abundance_body()).predict(abundances=new)["predictions"]
    np.testing.assert_allclose(
        found, [list(each["responsibilities"].values()) for each in answers]
    )


@pytest.mark.parametrize("algorithm", ["auto", "panel", "soft-median", "fsnpc"])
def test_votes_and_weights_move_the_answer(algorithm):
    rows = np.random.default_rng(0).normal(size=(80, 2)) + np.tile(
        [[3, 0], [-3, 0]], (40, 1)
    )
    body = {"vectors": rows, "positive_class": "a", "algorithm": algorithm}

    def risk(**fields):
        return loaded(body | fields).predict(vectors=[[3, 0]])["predictions"][0][
            "responsibilities"
        ]["a"]

    assert risk(labels=[{"a": 2, "b": 1}, "b"] * 40) == pytest.approx(2 / 3, abs=0.12)
    assert risk(
        labels=["a", "b", "b", "b"] * 20, weights=[4, 1, 1, 1] * 20
    ) == pytest.approx(0.8, abs=0.12)


def test_raters_columns_are_votes_and_validation_keeps_the_disputed(tmp_path):
    rows, truth = blobs(40, gap=8)
    raters = pd.DataFrame(
        {name: np.array(["a", "b"])[truth] for name in ("r1", "r2", "r3")}
    )
    raters.loc[:9, "r3"] = np.array(["b", "a"])[truth[:10]]
    pd.DataFrame(rows).add_prefix("m").join(raters).to_csv(
        tmp_path / "t.csv", index=False
    )
    body = {
        "positive_class": "b",
        "algorithm": "soft-median",
        "validation": {"folds": 2},
    }
    report = loaded(
        body | {"vectors": tmp_path / "t.csv", "label_column": list(raters)}
    ).report
    assert (report["n"], report["disputed"]) == (40, 10)
    assert report["accuracy"]["value"] == pytest.approx(1 - 10 / 120)
    votes = [row.value_counts().to_dict() for _, row in raters.iterrows()]
    assert loaded(body | {"vectors": rows, "labels": votes}).report[
        "brier"
    ] == pytest.approx(report["brier"])
    with pytest.raises(InvalidInputError, match=r"mroc-lvq takes neither.*panel"):
        loaded(body | {"vectors": rows, "labels": votes, "algorithm": "mroc-lvq"})


@pytest.mark.parametrize("algorithm", ["panel", "auto"])
def test_each_class_may_have_its_own_number_of_cases(algorithm):
    vectors, classes = blobs(60, features=8)
    params = {"prototypes_per_class": {"0": 2, "1": 3}}
    body = {
        "vectors": vectors,
        "labels": classes,
        "algorithm": algorithm,
        "params": params,
    }
    assert loaded(body).target.bundle.model.prototype_classes.tolist() == [
        0,
        0,
        1,
        1,
        1,
    ]


def test_a_panel_follows_a_nearly_flat_teacher_and_stays_as_unsure():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 100))
    cohort = vector_cohort(vectors, np.arange(40) % 2, ["a", "b"])
    lesson = prepare_lesson(cohort, [], Runtime())
    # Its answers rest on one marker, which its ranking does not give away.
    on_first = lesson.rows(rankdata(vectors[:, :1], axis=0) / 40, np.array([0]))
    flat = lesson._replace(
        logits=0.002 * (on_first - 0.5) * [-1, 1], importances=np.ones(100)
    )
    largest = panel_sizes(PanelParams(), cohort)[-1]
    (fitted,) = fit_panels(flat, [largest])

    new = rng.normal(size=(200, 100))
    model = fitted.model
    risks = model.answer(model.space.measure(new), new).responsibilities[:, 1]
    assert spearmanr(risks, new[:, 0]).statistic > 0.8
    assert np.abs(risks - 0.5).max() < 0.01
