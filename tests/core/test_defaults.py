"""Faults that default options once let through. Each test holds the right value."""

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError
from sklearn.datasets import load_breast_cancer

from tests.support.data import blobs, matrix_body, vector_body
from tests.support.models import loaded
from tests.support.tables import TAXA, abundance_body, counts, labels, records


def test_auto_is_the_default_and_names_the_owner_of_a_foreign_parameter():
    model = loaded(matrix_body(params={"prototypes_per_class": 2}))
    assert (model.target.bundle.provenance["algorithm"], len(model.prototype_ids)) == (
        "auto",
        4,
    )
    with pytest.raises(InvalidInputError, match="option of mroc-lvq"):
        loaded(matrix_body(params={"sigma": 0.1}))


def test_the_scores_sign_follows_the_threshold():
    model = loaded(
        vector_body(algorithm="soft-median", operating_point={"threshold": 0.1})
    )
    answers = model.predict(vectors=vector_body(200, seed=1)["vectors"])["predictions"]
    assert any(0.1 < each["responsibilities"]["case"] < 0.5 for each in answers)
    assert all((each["score"] > 0) == (each["label"] == "case") for each in answers)


def test_validation_flags_what_predict_flags():
    table = counts(60)
    table[0], table[1] = np.eye(40, dtype=int)[[5, 30]] * 4000
    body = abundance_body(
        abundances=table, metric="braycurtis", algorithm="soft-median"
    )
    validation = loaded(
        body | {"validation": {"folds": 2}}
    ).target.bundle.evidence.validation
    for out in (validation.fold_of == fold for fold in (0, 1)):
        part = body | {
            name: np.array(body[name])[~out] for name in ("abundances", "labels", "ids")
        }
        flagged = [
            each["reason"] == "outlier"
            for each in loaded(part).predict(abundances=table[out])["predictions"]
        ]
        assert abs(sum(flagged) - validation.outlier[out].sum()) <= 1
    table = counts(60)
    table[0] = 100
    assert loaded(
        body | {"abundances": table, "validation": {"folds": 2}}
    ).target.bundle.evidence.validation.outlier[0]


@pytest.mark.parametrize(
    ("code", "value"), [("1e-05", 1e-05), ("-9.99e2", -999), (" -999", -999.0)]
)
def test_a_missing_code_means_the_same_in_json_and_in_a_file(code, value, tmp_path):
    model = loaded(
        vector_body(algorithm="mroc-lvq", impute="median", missing_values=[code])
    )
    (tmp_path / "new.csv").write_text(f"a,b,c,d\n{value},50,50,50\n")
    expected = model.predict(vectors=[[None, 50, 50, 50]])
    assert (
        model.predict(vectors=[[value, 50, 50, 50]])
        == model.predict(vectors=tmp_path / "new.csv")
        == expected
    )


@pytest.mark.parametrize("metric", ["braycurtis", "aitchison"])
def test_estimators_take_counts_as_the_service_does(metric):
    frame, new = (
        pd.DataFrame(counts(60), columns=TAXA),
        pd.DataFrame(counts(20, 1), columns=TAXA),
    )
    fitted = protolvq.SoftMedianLVQ(metric=metric).fit(frame, labels(60))
    np.testing.assert_allclose(
        fitted.predict_proba(10 * new[TAXA[::-1]]), fitted.predict_proba(new)
    )


@pytest.mark.parametrize(
    "options", [{}, {"metric": "braycurtis", "algorithm": "soft-median"}]
)
def test_a_model_of_some_taxa_accepts_its_own_training_samples(options):
    frame = pd.DataFrame(counts(60), columns=TAXA)
    model = loaded(
        {
            "abundances": frame,
            "labels": labels(60),
            "positive_class": "case",
            "feature_names": TAXA[:4],
        }
        | options
    )
    assert (
        sum(
            each["reason"] == "outlier"
            for each in model.predict(abundances=frame)["predictions"]
        )
        <= 1
    )


@pytest.mark.parametrize(
    "algorithm", ["snpc", "fsnpc", "fsnpc-r", "glvq", "gmlvq", "sng", "auto"]
)
def test_moved_prototypes_stay_within_the_training_range(algorithm):
    rows, truth = load_breast_cancer(return_X_y=True)
    model = loaded({"vectors": rows[::2], "labels": truth[::2], "algorithm": algorithm})
    places = np.array([each["vector"] for each in model.prototypes()["prototypes"]])
    assert (
        (places >= rows[::2].min(axis=0) - 1e-9)
        & (places <= rows[::2].max(axis=0) + 1e-9)
    ).all()
    assert (
        model.evaluate(vectors=rows[1::2], labels=truth[1::2])["auroc"]["value"] > 0.975
    )


@pytest.fixture
def files(tmp_path):
    rows, truth = blobs(40, gap=5)
    table = pd.DataFrame(rows, columns=list("abcd")).assign(
        id=[f"p{number}x" for number in range(40)], label=truth
    )
    table[list("abcd")].to_csv(tmp_path / "bare.csv", index=False)
    table[["id", "label"]].to_csv(tmp_path / "labels.csv", index=False)
    table[["id", *"abcd"]].to_csv(tmp_path / "numbered.csv")
    table[["id", "label"]].sample(frac=1, random_state=0).reset_index(drop=True).to_csv(
        tmp_path / "shuffled.csv"
    )
    return tmp_path


def test_files_with_ids_on_one_side_are_joined_only_when_told(files):
    body = {"vectors": files / "bare.csv", "labels": files / "labels.csv"}
    with pytest.raises(InvalidInputError, match="in_order"):
        dry_run(**body)
    assert dry_run(**body, in_order=True)["reading"]["n_objects"] == 40


def test_pandas_row_numbers_are_not_ids(files):
    model = loaded(
        {
            "vectors": files / "numbered.csv",
            "labels": files / "shuffled.csv",
            "algorithm": "mroc-lvq",
            "validation": {"folds": 2},
        }
    )
    assert (model.reading["id_column"], model.report["auroc"]["value"]) == ("id", 1)


def test_covariates_with_ids_are_not_joined_to_rows_without(tmp_path):
    facts = pd.DataFrame(
        {"id": [f"p{number}x" for number in range(60)], "age": np.arange(60) % 7 + 50}
    )
    model = loaded(
        vector_body(algorithm="mroc-lvq", covariates=facts[["age"]].to_dict("records"))
    )
    facts[:3].to_csv(tmp_path / "facts.csv", index=False)
    with pytest.raises(InvalidInputError, match="in_order"):
        model.predict(
            vectors=vector_body()["vectors"][:3], covariates=tmp_path / "facts.csv"
        )


def test_evaluate_leaves_out_and_counts_what_it_recognises():
    body, new = vector_body(algorithm="mroc-lvq"), vector_body(seed=1)
    model, mixed = (
        loaded(body),
        {name: body[name][:20] + new[name] for name in ("vectors", "labels")},
    )
    report = model.evaluate(**mixed)
    assert (report["n"], report["left_out"]) == (60, 20)
    assert (
        report["auroc"]
        == model.evaluate(vectors=new["vectors"], labels=new["labels"])["auroc"]
    )


def test_a_model_stores_neither_names_nor_unused_columns(tmp_path):
    rows = [
        each | {"name": f"Zelda {'ABCDEFGHIJ'[row % 10]}rown{'abcdefghij'[row // 10]}"}
        for row, each in enumerate(records(100))
    ]
    pd.DataFrame(rows).assign(record_id=np.arange(1, 101), label=labels(100)).iloc[
        :, [6, 5, 0, 1, 2, 3, 4, 7]
    ].to_csv(tmp_path / "t.csv", index=False)
    model = loaded(
        {
            "records": tmp_path / "t.csv",
            "positive_class": "case",
            "params": {"max_features": 1},
        }
    )
    model.save(tmp_path / "model.json")
    assert model.reading["id_column"] == "record_id"
    exported = (tmp_path / "model.json").read_text()
    assert "Zelda" not in exported
    # Only the cohort's table tells of the other columns, by a count for each class.
    assert exported.count("north") == exported.count('"category":"north","n":') == 2
