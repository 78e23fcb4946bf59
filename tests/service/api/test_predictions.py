import json

import pytest

from tests.support.data import keyed_rows, matrix_body, vector_body

BODY, VECTORS = matrix_body(), vector_body()["vectors"]


def prototype_ids(api, ref="matrix"):
    return [
        each["id"] for each in api.ok("GET", f"/models/{ref}/prototypes")["prototypes"]
    ]


def test_the_reply_has_the_contracts_fields(api):
    case, control = prototype_ids(api)
    reply = api.predict(
        "matrix", ids=["007"], dissimilarities=[{case: 1.5, control: 6}]
    )
    (answer,) = reply.pop("predictions")
    assert reply == {
        "model": "matrix:1",
        "classes": ["case", "control"],
        "positive_class": "case",
        "threshold": 0.5,
        "warnings": [],
    }
    assert answer.pop("responsibilities")["case"] == answer.pop("confidence") > 0.8
    assert answer == {
        "id": "007",
        "label": "case",
        "score": 0.6,
        "scores": {"case": 0.6, "control": -0.6},
        "unclassified": False,
        "reason": None,
        "reason_detail": None,
        "nearest_prototype": case,
    }


def test_every_way_of_sending_rows_gives_one_answer(api):
    rows, ids = keyed_rows(BODY), prototype_ids(api)
    expected = api.predict("matrix", dissimilarities=rows)
    assert (
        api.predict("matrix", dissimilarities=[row | {"note": "text"} for row in rows])
        == expected
    )
    assert (
        api.predict(
            "matrix",
            dissimilarities=[row[::-1] for row in BODY["dissimilarities"][:3]],
            columns=BODY["ids"][::-1],
        )
        == expected
    )
    assert (
        api.predict(
            "matrix:1", dissimilarities=[[row[name] for name in ids] for row in rows]
        )
        == expected
    )
    assert (
        api.predict("matrix", dissimilarities=rows * 1000)["predictions"][:3]
        == expected["predictions"]
    )
    by_position = api.predict("vectors", vectors=VECTORS[:1])
    assert (
        api.predict("vectors", vectors=[VECTORS[0][::-1]], columns=list("dcba"))
        == by_position
    )
    assert (
        api.predict(
            "vectors", vectors=[dict(zip("dcba", VECTORS[0][::-1], strict=True))]
        )
        == by_position
    )
    assert (
        api.predict("vectors", vectors=VECTORS * 400)["predictions"][0]
        == by_position["predictions"][0]
    )


def test_unclassified_objects_keep_their_label_and_say_why(api):
    rows = [[0, 0], [1e300, 1e299], [1e-320, 0], [1.5, 6]]
    answers = api.predict("matrix:1", dissimilarities=rows, unclassified_below=1)[
        "predictions"
    ]
    assert [each["reason"] for each in answers] == [
        "outlier",
        "outlier",
        "outlier",
        "ambiguous",
    ]
    assert [(each["reason_detail"] or "")[:14] for each in answers[:3]] == [
        "It is too near",
        "It is farther ",
        "It is too near",
    ]
    assert [each["score"] for each in answers] == pytest.approx([0, -9 / 11, -1, 0.6])
    assert all(
        each["unclassified"]
        and sum(each["responsibilities"].values()) == pytest.approx(1)
        for each in answers
    )


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        (
            {"model": "matrix", "dissimilarities": [{"x": 1}]},
            422,
            "prototypes of matrix:1 but missing from row '0'",
        ),
        ({"model": "matrix", "dissimilarities": [[1, 2]]}, 422, "pinned"),
        (
            {
                "model": "vectors",
                "dissimilarities": [{f"prototype-{n}": 1 for n in range(9)}],
            },
            422,
            "pinned",
        ),
        ({"model": "matrix:1", "dissimilarities": [[1, 2, 3]]}, 422, "3 values"),
        (
            {"model": "matrix:1", "dissimilarities": [[1, -2]], "ids": ["p"]},
            422,
            "row 'p'",
        ),
        ({"model": "matrix:1", "dissimilarities": [[1, float("nan")]]}, 422, "NaN"),
        (
            {
                "model": "matrix:1",
                "dissimilarities": [dict.fromkeys(BODY["ids"], True)],
            },
            422,
            "not a number",
        ),
        ({"model": "matrix:1", "dissimilarities": []}, 422, "no values"),
        ({"model": "matrix:1", "vectors": [[1, 2]]}, 422, "trained on a matrix"),
        ({"model": "vectors", "vectors": [[1, 2, 3, None]]}, 422, "column 'd'"),
        (
            {"model": "vectors", "vectors": [[1, 2, 3, 4]], "columns": list("abcD")},
            422,
            "'d' and 'D'",
        ),
        (
            {"model": "matrix:9", "dissimilarities": [[1, 2]]},
            404,
            "no model 'matrix:9'",
        ),
    ],
)
def test_bad_requests_are_refused_by_name(api, fields, status, words):
    response = api.post("/predict", content=json.dumps(fields))
    assert (response.status_code, words in response.json()["detail"]) == (
        status,
        True,
    ), response.text


def test_explanations_add_up_to_the_answer(api):
    for answer in api.predict("vectors", vectors=VECTORS[:10], explain=True)[
        "predictions"
    ]:
        explanation = answer["explanation"]
        assert explanation["against"] != answer["label"]
        assert sum(
            each["share"] for each in explanation["prototypes"]
        ) == pytest.approx(1)
        own, rival = (
            min(
                each["dissimilarity"]
                for each in explanation["prototypes"]
                if each["label"] == name
            )
            for name in (answer["label"], explanation["against"])
        )
        assert sum(
            each["contribution"] for each in explanation["features"]
        ) == pytest.approx(rival - own)
        assert (
            answer["confidence"] < 0.9
            or explanation["prototypes"][0]["label"] == answer["label"]
        )


def test_a_derived_version_moves_the_cut_and_never_contradicts_itself(api):
    body = matrix_body(
        120, name="cut", labels=["case", "control"] * 50 + ["control", "case"] * 10
    )
    rows, before = (
        keyed_rows(body, 120),
        api.ok("GET", f"/models/{api.train(body)}/report"),
    )
    derived = api.ok(
        "POST",
        "/models/cut/derive",
        json={"operating_point": {"min_sensitivity": 0.95}, "unclassified_below": 0.7},
    )
    assert (derived["model"], derived["provenance"]["derived_from"]) == (
        "cut:2",
        "cut:1",
    )
    after = api.ok("GET", "/models/cut/report")
    assert after["auroc"] == before["auroc"]
    assert after["sensitivity"]["value"] >= 0.9 > before["sensitivity"]["value"]
    old, new = (
        api.predict("cut:1", dissimilarities=rows),
        api.predict("cut", dissimilarities=rows),
    )
    assert old["threshold"] == 0.5 > new["threshold"]
    assert new == api.predict(
        api.train(
            body
            | {"operating_point": {"min_sensitivity": 0.95}, "unclassified_below": 0.7}
        ),
        dissimilarities=rows,
    ) | {"model": "cut:2"}
    for was, now in zip(old["predictions"], new["predictions"], strict=True):
        assert now["responsibilities"] == was["responsibilities"]
        assert (now["label"] == "case") == (
            now["responsibilities"]["case"] >= new["threshold"]
        )
        assert now["unclassified"] == (
            now["confidence"] < 0.7 or now["reason"] == "outlier"
        )


def test_an_external_cohort_is_reported_whole_and_by_site(api):
    cohort = vector_body(80, seed=3)
    fields = {
        "vectors": cohort["vectors"],
        "labels": cohort["labels"],
        "subgroups": ["north"] * 30 + ["south"] * 50,
        "prevalence": 0.01,
    }
    report = api.ok("POST", "/models/vectors/evaluate", json=fields)
    called = [
        each["label"]
        for each in api.predict("vectors", vectors=cohort["vectors"])["predictions"]
    ]
    assert (
        report["accuracy"]["value"]
        == sum(map(str.__eq__, called, cohort["labels"])) / 80
    )
    assert {name: part["n"] for name, part in report["subgroups"].items()} == {
        "north": 30,
        "south": 50,
    }
    assert report["at_prevalence"]["npv"]["value"] > report["npv"]["value"]
    assert report.keys() == api.ok("GET", "/models/vectors/report").keys()
    assert (
        "'ill'"
        in api.post(
            "/models/vectors/evaluate", json=fields | {"labels": ["ill"] * 80}
        ).json()["detail"]
    )
