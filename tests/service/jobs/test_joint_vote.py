import numpy as np
import protolvq
from scipy.spatial.distance import cdist
from scipy.special import logit


def test_a_joint_vote_is_reported_explained_exported_and_answers_partial_rows(api):
    points = np.random.default_rng(0).uniform(0, 4, (350, 2))
    labels = np.array(["control", "case"])[points.astype(int).sum(axis=1) % 2]
    body = {
        "dissimilarities": cdist(points[:300], points[:300]).tolist(),
        "labels": labels[:300].tolist(),
    }
    body |= {"ids": [f"s{i}" for i in range(300)], "positive_class": "case"}
    api.train(
        body | {"name": "board", "algorithm": "auto", "params": {"max_prototypes": 6}}
    )
    export = api.ok("GET", "/models/board/export")
    assert export["content"]["model"]["params"]["style"] == "joint"
    assert api.ok("GET", "/models/board/report")["auroc"]["value"] > 0.9

    ids = [
        each["id"] for each in api.ok("GET", "/models/board/prototypes")["prototypes"]
    ]
    rows = cdist(points[300:], points[[int(each[1:]) for each in ids]]).tolist()
    reply = api.predict("board:1", dissimilarities=rows, explain=True)
    assert protolvq.load(export).predict(dissimilarities=rows, explain=True) == reply
    answers = reply["predictions"]
    assert np.mean([each["label"] for each in answers] == labels[300:]) > 0.8

    # Contributions speak for the label. Towards one class, they add up to a linear
    # function of the log odds.
    sides = [1 if each["label"] == "case" else -1 for each in answers]
    totals = [
        sum(term["contribution"] for term in each["explanation"]["prototypes"])
        for each in answers
    ]
    odds = logit([each["responsibilities"]["case"] for each in answers])
    assert np.corrcoef(np.multiply(sides, totals), odds)[0, 1] > 1 - 1e-9

    partial = api.predict(
        "board:1", dissimilarities=[[None, *row[1:]] for row in rows], partial=True
    )["predictions"]
    pairs = zip(partial, answers, strict=True)
    settled = [
        early["label"] == whole["label"] for early, whole in pairs if early["settled"]
    ]
    assert len(settled) > 10
    assert np.mean(settled) > 0.9
