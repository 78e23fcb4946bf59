import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.support.data import keyed_rows, matrix_body, shared, vector_body

MATRIX = "id,A,B,C,D\nA,0,1,5,6\nB,1,0,4,7\nC,5,4,0,2\nD,6,7,2,0\n"
LABELS = "id,label\nA,case\nB,case\nC,control\nD,control\n"


def upload(api, path, options=None, **files):
    return api.post(
        path,
        files={name: (name, content) for name, content in files.items()},
        data={"options": json.dumps(options or {})},
    )


def train(api, options=None, **files):
    response = upload(
        api, "/train", {"positive_class": "case"} | (options or {}), **files
    )
    assert response.status_code == 202, response.text
    return api.job(response.json()["id"], wait=280)


def fingerprint(api, ref):
    return api.ok("GET", f"/models/{ref}")["provenance"]["data_sha256"], api.ok(
        "GET", f"/models/{ref}/prototypes"
    )["prototypes"]


def test_labels_are_joined_by_id_and_extra_rows_are_reported(api):
    in_order = train(api, dissimilarities=MATRIX, labels=LABELS)
    reverse = train(
        api,
        {"label_column": "dx"},
        dissimilarities=MATRIX,
        labels=(
            "#SampleID\tsite\tdx\nD\tx\tcontrol\nE\tx\t\nC\tx\tcontrol\nB\tx\tcase\n"
            "A\tx\tcase\n"
        ),
    )
    assert fingerprint(api, reverse["model"]) == fingerprint(api, in_order["model"])
    assert any("1 extra row " in warning for warning in reverse["warnings"])
    assert "'E'" not in json.dumps([reverse["warnings"], reverse["reading"]])


def test_ids_with_leading_zeros_stay_as_they_are(api):
    rename = str.maketrans(
        dict(zip("ABCD", ["0101", "0102", "0103", "0104"], strict=True))
    )
    ref = train(
        api, dissimilarities=MATRIX.translate(rename), labels=LABELS.translate(rename)
    )["model"]
    answers = upload(
        api, "/predict", {"model": ref}, dissimilarities=MATRIX.translate(rename)
    ).json()["predictions"]
    assert [(each["id"], each["label"]) for each in answers] == [
        ("0101", "case"),
        ("0102", "case"),
        ("0103", "control"),
        ("0104", "control"),
    ]
    assert answers[0]["nearest_prototype"] in ("0101", "0102")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {
                "dissimilarities": MATRIX.replace("id,A", "id,X1A").replace(
                    "\nA", "\n1A"
                )
            },
            ["'1A' and 'X1A'"],
        ),
        (
            {"dissimilarities": MATRIX.replace("4,0,2", "NaN,0,2")},
            ["row 'C', column 'B'"],
        ),
        ({"dissimilarities": MATRIX.rpartition("D,6")[0]}, ["not square", "'D'"]),
        (
            {"labels": LABELS.replace("B,case", "B,").replace("D,control", "D,NA")},
            ["'B', 'D'"],
        ),
        ({"labels": LABELS.replace("B,case", "B,Case")}, ["'Case'", "'case'"]),
        (
            {"labels": LABELS.replace("B,", "b,")},
            ["missing from the labels file: 'B'", "Only in the labels file: 'b'"],
        ),
        ({"labels": LABELS + "A,control\n"}, ["duplicate 'A'"]),
        ({"labels": "id,x,y\nA,1,2\n"}, ["label_column", "'x', 'y'"]),
        ({"matrix": MATRIX}, ["'matrix' is unknown"]),
    ],
)
def test_faulty_files_are_refused_by_name(api, files, words):
    response = upload(
        api,
        "/train",
        {"positive_class": "case"},
        **({"dissimilarities": MATRIX, "labels": LABELS} | files),
    )
    assert response.status_code == 422
    assert all(word in response.json()["detail"] for word in words), response.text


def test_npy_with_a_file_of_ids_equals_json(api):
    body, npy = matrix_body(), io.BytesIO()
    np.save(npy, np.asfortranarray(body["dissimilarities"]))
    labels = pd.Series(body["labels"], body["ids"], name="dx")[::-1].to_csv()
    ref = train(
        api,
        {"algorithm": "mroc-lvq"},
        dissimilarities=npy.getvalue(),
        ids="\n".join(body["ids"]),
        labels=labels,
    )["model"]
    assert fingerprint(api, ref) == fingerprint(api, "matrix")
    unnamed = train(
        api, dissimilarities=npy.getvalue(), labels="\n".join(body["labels"])
    )["name"]
    assert (
        api.post(
            "/predict",
            json={
                "model": unnamed,
                "dissimilarities": [dict.fromkeys(map(str, range(40)), 1)],
            },
        ).status_code
        == 422
    )


def test_a_table_of_vectors_trains_predicts_and_evaluates_by_column_name(api):
    body = vector_body()
    table = pd.DataFrame(body["vectors"], body["ids"], list("abcd")).assign(
        dx=body["labels"]
    )
    options = {"label_column": "dx", "algorithm": "fsnpc-r"}
    ref = train(api, options, vectors=table.to_csv(index_label="id"))["model"]
    assert fingerprint(api, ref) == fingerprint(api, "vectors")
    noted = table.assign(note="see file")[["dx", "c", "note", "a", "b", "d"]].to_csv()
    picked = train(api, options | {"feature_names": list("abcd")}, vectors=noted)[
        "model"
    ]
    assert fingerprint(api, picked) == fingerprint(api, ref)
    shuffled = (
        table.assign(site=["x", "y", "z"] * 20)[["site", "d", "dx", "b", "c", "a"]]
        .rename(columns={"d": "D"})
        .to_parquet()
    )
    assert upload(
        api, "/predict", {"model": ref}, vectors=shuffled
    ).json() == api.predict(ref, vectors=body["vectors"], ids=body["ids"])
    report = upload(
        api,
        f"/models/{ref}/evaluate",
        {"label_column": "dx", "subgroup_column": "site", "keep_overlap": True},
        vectors=shuffled,
    ).json()
    assert (report["n"], list(report["subgroups"])) == (60, ["x", "y", "z"])


def test_a_numeric_id_that_passes_for_a_feature_is_left_out(api):
    table = "nr,x,label\n" + "".join(
        f"{i},{i % 3},{'case' if i < 6 else 'control'}\n" for i in range(12)
    )
    assert "'nr' (ids or row numbers" in " ".join(train(api, vectors=table)["warnings"])
    assert "upwards" not in " ".join(
        train(api, {"id_column": "nr"}, vectors=table)["warnings"]
    )


def test_pairs_listed_prototype_first_are_turned_round(api):
    rows = keyed_rows(matrix_body(), 2)
    pairs = "".join(
        f"{name}\tnew{i}\t{value!r}\t0\t1/9\n"
        for i, row in enumerate(rows)
        for name, value in row.items()
    )
    assert upload(
        api, "/predict", {"model": "matrix"}, dissimilarities=pairs
    ).json() == api.predict("matrix", dissimilarities=rows, ids=["new0", "new1"])


def test_public_files_train_as_they_are(api):
    def read(name):
        return shared(name).read_bytes()

    job = train(
        api,
        {
            "label_column": "dx",
            "positive_class": None,
            "algorithm": "mroc-lvq",
            "dictionary": [{"name": "Site", "role": "ignore"}],
        },
        dissimilarities=read("data/crc_baxter_thetayc.dissimilarity.csv"),
        labels=read("formats/baxter_metadata_cr_line_ends.tsv"),
    )
    report = api.ok("GET", f"/models/{job['model']}/report")
    assert (report["n"], report["classes"]) == (490, ["adenoma", "cancer", "normal"])

    refused = upload(
        api,
        "/train",
        dissimilarities=read("data/aural_sonar.similarity.csv"),
        labels=read("data/aural_sonar.labels.csv"),
    )
    assert (
        refused.status_code,
        "similarities" in refused.text,
        "1 - S" in refused.text,
    ) == (422, True, True)

    groups = pd.read_csv(shared("data/prostate_evms_spectra.groups.csv"), index_col=0)[
        "group"
    ].to_dict()
    job = train(
        api,
        {
            "groups": groups,
            "positive_class": None,
            "algorithm": "fsnpc",
            "validation": {"folds": 3},
        },
        vectors=read("data/prostate_evms_spectra.csv"),
    )
    report = api.ok("GET", f"/models/{job['model']}/report")
    assert (report["n"], report["groups"]) == (654, 327)
    assert 0.85 < report["auroc"]["low"] < report["auroc"]["high"] < 0.98

    rare = pd.read_csv(shared("data/mammography.csv"))["label"].value_counts().idxmin()
    job = train(
        api,
        {
            "positive_class": rare,
            "operating_point": {"min_sensitivity": 0.9},
            "algorithm": "fsnpc-r",
        },
        vectors=read("data/mammography.csv"),
    )
    report = api.ok("GET", f"/models/{job['model']}/report")
    assert 0.86 < report["sensitivity"]["value"] < 0.95
    assert report["auroc"]["value"] > 0.9
    assert report["specificity"]["value"] > 0.5
    assert report["threshold"] < 0.05
    assert report["unclassified_rate"] < 0.4
