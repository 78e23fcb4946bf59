"""The Open Inference Protocol, with the clients that people use."""

import json
import os
import subprocess

import numpy as np
import pytest
import sqlalchemy as sa
import tritonclient.http as triton
from protolvq_service.store.tables import versions
from tritonclient.utils import np_to_triton_dtype

from tests.support.data import ROOT, keyed_rows, matrix_body, quick_body, vector_body
from tests.support.fixtures import on_both_databases, require
from tests.support.signals import bumps, mutants
from tests.support.tables import abundance_body, record_body


def infer(api, ref, parameters=None, binary=True, **arrays):
    inputs = []
    for name, values in arrays.items():
        inputs.append(
            triton.InferInput(
                name, list(values.shape), np_to_triton_dtype(values.dtype)
            )
        )
        inputs[-1].set_data_from_numpy(values, binary)
    name, version = ref.split(":")
    with triton.InferenceServerClient(
        f"127.0.0.1:{api.port}", network_timeout=300
    ) as client:
        return client.infer(name, inputs, version, parameters=parameters)


def assert_same(result, reply, names=("label", "score", "confidence", "unclassified")):
    for name in names:
        expected = [
            "" if each[name] is None else each[name] for each in reply["predictions"]
        ]
        assert result.as_numpy(name).tolist() == expected


def test_kserves_client_gets_the_answers_of_predict(api):
    python = require(
        os.environ.get("PROTOLVQ_KSERVE_PYTHON"),
        "KServe's client (PROTOLVQ_KSERVE_PYTHON)",
    )
    vectors = vector_body()["vectors"][:5]
    command = [
        python,
        "-P",
        ROOT / "tests/support/kserve_client.py",
        api.url,
        json.dumps(vectors),
    ]
    seen = json.loads(subprocess.check_output(command).splitlines()[-1])
    assert (seen["health"], seen["models"]) == ([True, True], [True, False])
    assert "There is no model 'absent'" in seen["error"]
    assert seen["json"] == seen["binary"]
    for name in ("label", "score", "unclassified"):
        assert seen["json"][name] == [
            each[name]
            for each in api.predict("vectors", vectors=vectors)["predictions"]
        ]


@pytest.mark.parametrize("binary", [True, False])
def test_every_numeric_type_gives_the_same_answer(api, binary):
    expected = api.predict("matrix:1", dissimilarities=[[1, 0], [0, 1]])
    for dtype in (
        "f8",
        "f4",
        "f2",
        "i8",
        "i4",
        "i2",
        "i1",
        "u8",
        "u4",
        "u2",
        "u1",
        "?",
    ):
        assert_same(
            infer(
                api,
                "matrix:1",
                None,
                binary,
                dissimilarities=np.eye(2, dtype=dtype)[::-1, ::-1],
            ),
            expected,
        )


def test_bf16_is_the_upper_half_of_a_float(api):
    tensor = {
        "name": "dissimilarities",
        "datatype": "BF16",
        "shape": [1, 2],
        "parameters": {"binary_data_size": 4},
    }
    head = json.dumps({"inputs": [tensor], "outputs": [{"name": "score"}]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    reply = api.ok(
        "POST",
        "/v2/models/matrix/versions/1/infer",
        content=head + b"\x80\x3f\x80\x40",
        headers=headers,
    )
    assert reply["outputs"] == [
        {"name": "score", "datatype": "FP64", "shape": [1], "data": [0.6]}
    ]


def test_a_batch_too_large_for_the_api_itself_gives_the_same_answers(api):
    vectors = np.resize(vector_body()["vectors"], (12_000, 4))
    assert_same(
        infer(api, "vectors:1", vectors=vectors),
        api.predict("vectors:1", vectors=vectors.tolist()),
    )


def test_partial_rows_and_prediction_sets(api):
    ref = api.train(
        matrix_body(
            params={"prototypes_per_class": 2}, coverage=0.8, validation={"folds": 3}
        )
    )
    ids = [
        each["id"] for each in api.ok("GET", f"/models/{ref}/prototypes")["prototypes"]
    ]
    rows = np.array(
        [[row[name] for name in ids] for row in keyed_rows(matrix_body(), 4)]
    )
    rows[:2, 1:] = np.nan
    given = np.where(np.isnan(rows), None, rows).tolist()
    expected = api.predict(
        ref, dissimilarities=given, partial=True, unavailable=ids[1:3]
    )
    result = infer(
        api,
        ref,
        {"partial": True, "unavailable": ",".join(ids[1:3])},
        dissimilarities=rows,
    )
    assert_same(
        result, expected, ("label", "reason", "settled", "next_prototype", "measured")
    )
    sets = [
        [label in each["prediction_set"] for label in expected["classes"]]
        for each in expected["predictions"]
    ]
    assert result.as_numpy("prediction_set").tolist() == sets


@pytest.mark.parametrize(
    "kind", ["abundances", "records", "series", "channels", "sequences"]
)
def test_every_kind_of_input_travels_as_a_tensor(api, kind):
    made = {
        "abundances": lambda: abundance_body(30, metric="braycurtis"),
        "records": lambda: record_body(40, metric="gower"),
        "series": lambda: dict(
            zip(("series", "labels"), bumps(20, lengths=(50, 51)), strict=True),
            metric="dtw",
        ),
        "channels": lambda: dict(
            zip(("series", "labels"), bumps(20, 2, lengths=(50, 51)), strict=True),
            metric="dtw",
        ),
        "sequences": lambda: dict(
            zip(("sequences", "labels"), mutants(20), strict=True), metric="edit"
        ),
    }
    body, kind = made[kind](), kind.replace("channels", "series")
    ref = api.train(
        body
        | {
            "algorithm": "mroc-lvq",
            "params": {"sigma": 0.1},
            "validation": {"folds": 0},
        }
    )
    offered, rows = (
        api.ok("GET", f"/v2/models/{ref.partition(':')[0]}")["inputs"][0],
        body[kind][:4],
    )
    cells = [json.dumps(row) for row in rows] if kind == "records" else rows
    tensor = np.array(cells, object if offered["datatype"] == "BYTES" else float)
    assert (offered["name"], len(offered["shape"])) == (kind, tensor.ndim)
    assert all(
        size in (-1, sent)
        for size, sent in zip(offered["shape"], tensor.shape, strict=True)
    )
    for binary in (True, False):
        assert_same(
            infer(api, ref, None, binary, **{kind: tensor}),
            api.predict(ref, **{kind: rows}),
        )


@on_both_databases
def test_more_than_a_thousand_versions_are_listed(api, shared_site):
    api.train(quick_body(name="many"))
    own, database = versions.c.name == "many", shared_site.database()
    with database.write() as connection:
        first = connection.execute(sa.select(versions).where(own)).one()._asdict()
        connection.execute(
            versions.insert(),
            [first | {"version": number} for number in range(2, 1202)],
        )
    try:
        assert api.ok("GET", "/v2/models/many")["versions"] == [
            str(number) for number in range(1, 1202)
        ]
    finally:
        with database.write() as connection:
            connection.execute(versions.delete().where(own, versions.c.version > 1))
