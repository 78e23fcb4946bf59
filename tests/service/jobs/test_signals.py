"""Series, sequences and landmarks through a running service: queued, stored, exported
and drawn.
"""

import json

import numpy as np
import pandas as pd
import protolvq
import pytest
from scipy.spatial.distance import cdist

from tests.support.data import blobs
from tests.support.signals import bumps, labels_of, mutants, profiles


@pytest.mark.parametrize(
    ("kind", "made", "extra"),
    [
        ("series", bumps(16, 2), "traces"),
        ("sequences", mutants(16), "differences"),
        ("sequences", profiles(16), "differences"),
    ],
    ids=["series", "strings", "profiles"],
)
def test_raw_objects_from_training_to_an_export(api, kind, made, extra):
    objects, labels = made
    ref = api.train({kind: objects, "labels": labels, "validation": {"folds": 2}})
    reply = api.predict(ref, **{kind: objects[:4]}, explain=True)
    assert labels_of(reply) == labels[:4]
    assert reply["predictions"][0]["explanation"][extra]
    assert (
        protolvq.load(api.ok("GET", f"/models/{ref}/export")).predict(
            **{kind: objects[:4]}, explain=True
        )
        == reply
    )
    assert api.get(f"/models/{ref}/report.html").is_success
    refusal = api.post(
        "/predict", json={"model": ref, kind: [objects[0][:0]], "ids": ["blank"]}
    )
    assert (refusal.status_code, "'blank'" in refusal.text) == (422, True)


def test_a_rectangular_matrix_from_a_file(api):
    vectors, labels = blobs(40, gap=3)
    ids = [f"s{row}" for row in range(40)]
    table = pd.DataFrame(cdist(vectors, vectors[20:30]), ids, ids[20:30])
    options = {
        "labels": dict(zip(ids, np.array(labels).tolist(), strict=True)),
        "name": "landmarks",
    }
    job = api.ok(
        "POST",
        "/train",
        files={"dissimilarities": ("m.csv", table.to_csv())},
        data={"options": json.dumps(options)},
    )
    listed = api.ok("GET", f"/models/{api.finish(job['id'])}/prototypes")["prototypes"]
    assert {each["id"] for each in listed} <= set(ids[20:30])
