import numpy as np
import protolvq
import pytest

from tests.support.data import keyed_rows, matrix_body, vector_body

VECTORS = vector_body(classes=3)


def exported(api, name):
    return protolvq.load(api.ok("GET", f"/models/{name}/export"))


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [("sng", {"relevance": "local"}), ("glvq", {}), ("gmlvq", {"rank": 2})],
)
def test_free_prototypes_answer_alike_by_vector_by_dissimilarity_and_offline(
    api, algorithm, params
):
    api.train(VECTORS | {"name": algorithm, "algorithm": algorithm, "params": params})
    new = np.array(VECTORS["vectors"][:6])
    reply = api.predict(f"{algorithm}:1", vectors=new.tolist(), explain=True)
    assert exported(api, algorithm).predict(vectors=new, explain=True) == reply
    assert api.ok("GET", f"/models/{algorithm}/report")["auroc"]["value"] > 0.9

    listed = api.ok("GET", f"/models/{algorithm}/prototypes")
    gaps = new[:, None] - [each["vector"] for each in listed["prototypes"]]
    if algorithm == "gmlvq":
        rows = ((gaps / listed["scale"] @ np.transpose(listed["omega"])) ** 2).sum(
            axis=2
        )
    else:
        rows = (gaps**2 * [each["weights"] for each in listed["prototypes"]]).sum(
            axis=2
        )
    measured = api.predict(f"{algorithm}:1", dissimilarities=rows.tolist())[
        "predictions"
    ]
    owners = np.array([each["label"] for each in listed["prototypes"]])
    for answer, same, row in zip(reply["predictions"], measured, rows, strict=True):
        assert same["responsibilities"] == pytest.approx(answer["responsibilities"])
        why = answer["explanation"]
        lead = (
            row[owners == why["against"]].min() - row[owners == answer["label"]].min()
        )
        assert sum(term["contribution"] for term in why["features"]) == pytest.approx(
            lead
        )


def test_gmlvqs_map_is_its_projection(api):
    api.train(
        VECTORS
        | {"name": "projected", "algorithm": "gmlvq", "validation": {"folds": 0}}
    )
    listed = api.ok("GET", "/models/projected/prototypes")
    vectors = np.array([each["vector"] for each in listed["prototypes"]])
    expected = (
        (vectors - listed["center"])
        / listed["scale"]
        @ np.transpose(listed["omega"][:2])
    )
    drawn = np.array(
        api.ok("GET", "/models/projected/export")["content"]["evidence"]["data_map"][
            "prototypes"
        ]
    )
    np.testing.assert_allclose(
        drawn / np.abs(drawn).max(axis=0),
        expected / np.abs(expected).max(axis=0),
        atol=1e-3,
    )


def test_a_relational_model_needs_only_the_objects_that_it_lists(api):
    body = matrix_body(
        60, name="relational", algorithm="relational-glvq", params={"max_prototypes": 7}
    )
    api.train(body)
    listed = api.ok("GET", "/models/relational/prototypes")
    ids = [each["id"] for each in listed["prototypes"]]
    assert len(ids) == 7
    assert (
        set(ids)
        == {name for each in listed["mixtures"] for name in each["coefficients"]}
        <= set(body["ids"])
    )
    rows = [{name: row[name] for name in ids} for row in keyed_rows(body, 60)]
    reply = api.predict("relational", dissimilarities=rows, explain=True)
    assert (
        np.mean(
            [each["label"] for each in reply["predictions"]] == np.array(body["labels"])
        )
        > 0.9
    )
    assert (
        exported(api, "relational").predict(dissimilarities=rows, explain=True) == reply
    )
    assert (
        api.predict("relational", dissimilarities=rows[:1], explain=True)["predictions"]
        == reply["predictions"][:1]
    )
    assert {
        term["id"] for term in reply["predictions"][0]["explanation"]["prototypes"]
    } == set(ids)

    (far,) = api.predict("relational", dissimilarities=[dict.fromkeys(ids, 100)])[
        "predictions"
    ]
    (early,) = api.predict(
        "relational", dissimilarities=[{ids[0]: rows[0][ids[0]]}], partial=True
    )["predictions"]
    assert (far["reason"], early["measured"]) == ("outlier", 1)
