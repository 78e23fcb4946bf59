import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import protolvq
import pytest
from protolvq import MedianROCLVQ
from scipy.spatial.distance import cdist

from tests.support.data import keyed_rows, matrix_body, quick_body, vector_body
from tests.support.fixtures import on_both_databases
from tests.support.processes import until
from tests.support.tables import abundance_body, counts

BODY = matrix_body(6)


def with_cell(body, field, value):
    rows = [list(row) for row in body[field]]
    rows[1][2] = value
    return body | {field: rows}


REFUSED = [
    (with_cell(BODY, "dissimilarities", float("nan")), ["'s1'", "'s2'", "NaN"]),
    (with_cell(BODY, "dissimilarities", None), ["'s1'", "'s2'", "missing"]),
    (with_cell(BODY, "dissimilarities", float("inf")), ["'s1'", "'s2'", "infinite"]),
    (with_cell(BODY, "dissimilarities", -0.5), ["'s1'", "'s2'", "Negative"]),
    (with_cell(BODY, "dissimilarities", "0.5"), ["row 1, column 2", "number"]),
    (with_cell(vector_body(), "vectors", None), ["'s1'", "'c'", "impute"]),
    (with_cell(vector_body(), "vectors", 1e200), ["'s1'", "'c'", "beyond"]),
    (
        BODY | {"dissimilarities": [*BODY["dissimilarities"][:5], [0, 1]]},
        ["'s5'", "ragged"],
    ),
    (
        BODY | {"dissimilarities": [row[:5] for row in BODY["dissimilarities"]]},
        ["not square"],
    ),
    (
        BODY | {"dissimilarities": np.exp(-np.array(BODY["dissimilarities"])).tolist()},
        ["similarities", "1 - S"],
    ),
    (BODY | {"dissimilarities": [], "ids": []}, ["no values"]),
    (BODY | {"vectors": [[1]]}, ["exactly one"]),
    (BODY | {"ids": list("abcdea")}, ["duplicate 'a'"]),
    (BODY | {"ids": list("abc")}, ["3 for 6"]),
    (
        BODY
        | {"labels": dict(zip(["S0", *BODY["ids"][1:]], BODY["labels"], strict=True))},
        ["'s0' and 'S0'"],
    ),
    (BODY | {"labels": ["case"] * 6}, ["one class"]),
    (BODY | {"labels": ["case"] * 5}, ["5 for 6"]),
    (
        BODY | {"labels": [1, 2] * 3, "positive_class": None},
        ["positive_class: Which class is positive"],
    ),
    (BODY | {"labels": ["Case", "case ", "control"] * 2}, ["'Case'", "'case '"]),
    (
        BODY | {"labels": ["case", None, "", "control", "case", "control"]},
        ["'s1', 's2'"],
    ),
    (BODY | {"positive_class": "ill"}, ["'ill'", "'case', 'control'"]),
    (BODY | {"params": {"prototypes_per_class": 4}}, ["only 3 objects"]),
    (BODY | {"algorithm": "mroc-lvq", "params": {"sgima": 1}}, ["'sgima'", "sigma"]),
    (BODY | {"algorithm": "mroc-lvq", "params": {"sigma": 0}}, ["params.sigma"]),
    (BODY | {"algoritm": "auto"}, ["algoritm", "unknown"]),
    (BODY | {"algorithm": "fsnpc"}, ["needs vectors"]),
    (BODY | {"metric": "cosine"}, ["does not apply to dissimilarities"]),
    (BODY | {"name": "../x"}, ["name"]),
    (BODY | {"validation": {"folds": 4}}, ["only 3 objects"]),
    (BODY | {"validation": {"folds": 2}, "groups": BODY["labels"]}, ["only 1 group."]),
    (
        BODY | {"operating_point": {"threshold": 0.3, "min_sensitivity": 0.9}},
        ["exactly one"],
    ),
    (matrix_body(9, 3, operating_point={"threshold": 0.3}), ["two classes"]),
    (
        vector_body(
            6,
            algorithm="auto",
            metric="cosine",
            vectors=[[0, 0, 0, 0], *[[1, 2, 3, 4]] * 5],
        ),
        ["'s0'", "zeros"],
    ),
]


@pytest.mark.parametrize(
    ("body", "words"), REFUSED, ids=[" ".join(words) for _, words in REFUSED]
)
def test_bad_input_is_refused_by_name_and_leaves_nothing(api, shared_site, body, words):
    jobs, files = api.ok("GET", "/jobs")["total"], shared_site.files()
    response = api.post("/train", content=json.dumps(body))
    assert (response.status_code, response.headers["content-type"]) == (
        422,
        "application/problem+json",
    )
    assert all(word in response.json()["detail"] for word in words), response.text
    assert api.ok("GET", "/jobs")["total"] == jobs
    assert set(shared_site.files()) <= set(files)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"null",
        b"[",
        b"\xff\xfe",
        b'{"params":{"a":' + b"[" * 100_000,
        b'{"name":"\\ud800"}',
    ],
    ids=range(6),
)
@pytest.mark.parametrize(
    "path",
    [
        "/train",
        "/predict",
        "/models/import",
        "/models/matrix/evaluate",
        "/v2/models/matrix/infer",
    ],
)
def test_bodies_that_are_not_requests_are_refused(api, path, content):
    assert api.post(path, content=content).status_code == 422
    assert (
        api.post(
            path,
            content=content,
            headers={"Content-Type": "multipart/form-data; boundary=x"},
        ).status_code
        == 422
    )


@on_both_databases
def test_a_job_runs_to_a_model_that_equals_the_estimators(api, shared_site):
    body = matrix_body(name="walk", algorithm="mroc-lvq")
    accepted = api.post("/train", json=body)
    assert accepted.status_code == 202
    job = api.ok("GET", accepted.headers["location"], params={"wait": 200})
    assert (job["status"], job["model"], job["error"], job["progress"]["fraction"]) == (
        "succeeded",
        "walk:1",
        None,
        1,
    )
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    until(lambda: not any(job["id"] in path for path in shared_site.files()))
    assert api.post(f"/jobs/{job['id']}/cancel").status_code == 409

    estimator = MedianROCLVQ(metric="precomputed").fit(
        body["dissimilarities"], body["labels"]
    )
    answers = api.predict("walk", dissimilarities=keyed_rows(body, 40))["predictions"]
    served = [list(each["responsibilities"].values()) for each in answers]
    np.testing.assert_allclose(
        served, estimator.predict_proba(body["dissimilarities"]), atol=1e-9
    )


def test_tiny_data_trains_with_warnings_and_numbers_come_back_as_text(api):
    job_id = api.submit(
        {"dissimilarities": [[0, 1.0000000001], [1, 0]], "labels": [0, 1]}
    )
    ref = api.finish(job_id)
    assert "Validation was skipped" in api.job(job_id)["warnings"][0]
    reply = api.predict(ref, dissimilarities=[[0.8, 0.2]])
    assert (
        reply["classes"],
        reply["positive_class"],
        reply["predictions"][0]["label"],
    ) == (["0", "1"], "1", "1")
    assert 0 < reply["predictions"][0]["score"] < 1
    nearest = api.train(
        {
            "dissimilarities": [[0, 1.0000000001], [1, 0]],
            "labels": [0, 1],
            "algorithm": "mroc-lvq",
        }
    )
    assert api.predict(nearest, dissimilarities=[[0.8, 0.2]])["predictions"][0][
        "score"
    ] == pytest.approx(0.6)
    assert api.get(f"/models/{ref}/report").status_code == 404
    assert "not validated" in api.get(f"/models/{ref}/report.html").text
    assert "3 folds, not 5" in " ".join(
        api.ok("GET", f"/models/{api.train(BODY)}/report")["warnings"]
    )


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"algorithm": name}
            for name in ("snpc", "fsnpc", "fsnpc-r", "soft-median", "auto")
        ),
        {
            "algorithm": "fsnpc-r",
            "params": {"relevance": "global"},
            "standardize": False,
            "calibrate": False,
        },
        {"algorithm": "soft-median", "calibrate": False},
        *(
            {"algorithm": "mroc-lvq", "metric": name}
            for name in ("euclidean", "sqeuclidean", "manhattan")
        ),
        *(
            {"algorithm": "median-glvq", "metric": name}
            for name in ("cosine", "correlation", "braycurtis")
        ),
    ],
    ids=str,
)
def test_vectors_and_dissimilarities_computed_from_prototypes_give_one_answer(
    api, options
):
    ref = api.train(vector_body(classes=3, validation={"folds": 0}, **options))
    listed, new = (
        api.ok("GET", f"/models/{ref}/prototypes"),
        np.array(vector_body(12, seed=1)["vectors"]),
    )
    vectors = np.array([each["vector"] for each in listed["prototypes"]])
    if "weights" in listed["prototypes"][0]:
        measured = (
            (new[:, None] - vectors) ** 2
            * [each["weights"] for each in listed["prototypes"]]
        ).sum(axis=2)
    else:
        scaled = [
            (each - listed["center"]) / listed["scale"] for each in (new, vectors)
        ]
        measured = cdist(*scaled, listed["metric"].replace("manhattan", "cityblock"))
    direct = api.predict(ref, vectors=new.tolist())["predictions"]
    for one, other in zip(
        direct,
        api.predict(ref, dissimilarities=measured.tolist())["predictions"],
        strict=True,
    ):
        for field in ("scores", "responsibilities", "confidence"):
            assert one.pop(field) == pytest.approx(other.pop(field), abs=1e-9)
        assert one == other


def test_imputation_fills_with_the_training_median(api):
    body = with_cell(
        vector_body(impute="median", algorithm="median-glvq"), "vectors", None
    )
    median = np.nanmedian(np.array(body["vectors"], float)[:, 2])
    filled, given = api.predict(
        api.train(body), vectors=[[50, 50, None, 50], [50, 50, median, 50]]
    )["predictions"]
    assert filled["scores"] == given["scores"]


@on_both_databases
def test_concurrent_jobs_get_distinct_versions_and_a_repeated_key_one_job(api):
    with ThreadPoolExecutor(4) as pool:
        refs = list(pool.map(api.train, [quick_body(name="race")] * 4))
        repeats = pool.map(
            lambda _: api.ok(
                "POST",
                "/train",
                json=quick_body(name="once"),
                headers={"Idempotency-Key": "k"},
            ),
            range(4),
        )
        (job_id,) = {job["id"] for job in repeats}
    assert sorted(refs) == [f"race:{number}" for number in (1, 2, 3, 4)]
    api.finish(job_id)
    assert api.versions("once") == [1]
    changed = api.post(
        "/train", json=quick_body(name="once", seed=1), headers={"Idempotency-Key": "k"}
    )
    assert (changed.status_code, "Idempotency-Key" in changed.text) == (422, True)


def test_the_library_trains_the_same_model_as_the_service(api):
    body, new = (
        abundance_body(validation={"folds": 2}),
        {"abundances": counts(6, seed=1).tolist()},
    )
    ref, own = api.train(body | {"name": "as-the-library"}), protolvq.train(**body)
    assert own.predict(**new)["predictions"] == api.predict(ref, **new)["predictions"]
    assert own.report["auroc"] == api.ok("GET", f"/models/{ref}/report")["auroc"]
