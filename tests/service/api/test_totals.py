"""Totals reach every way in, and give what the whole samples get there."""

import json
import re

import pandas as pd
import pytest
from protolvq_service.client import Client

from tests.support.tables import TAXA, abundance_body, counts, labels

IDS = pd.Index([f"n{number}" for number in range(40)], name="sample")
WHOLE = pd.DataFrame(counts(40, seed=1), IDS, TAXA)
TOTALS = WHOLE.sum(axis=1)
PAGE = "/models/assay:1/predict.html"


@pytest.fixture(scope="module")
def client(api):
    options = {"algorithm": "panel", "params": {"max_features": 4}}
    api.train(abundance_body(name="assay", **options))
    with Client(api.url) as connected:
        yield connected


@pytest.fixture(scope="module")
def assay(api, client):
    panel = api.ok("GET", "/models/assay:1/prototypes")["panel"]
    return WHOLE[[marker["name"] for marker in panel]]


@pytest.fixture
def file(assay, tmp_path):
    assay.assign(total=TOTALS).to_csv(path := tmp_path / "assay.csv")
    return path


def test_predictions_and_batches(api, client, assay, file):
    expected = client.predict("assay:1", abundances=WHOLE)
    for fields in (
        {"abundances": assay, "totals": TOTALS[::-1]},
        {"abundances": file, "total_column": "total"},
    ):
        assert client.predict("assay:1", **fields) == expected
        job = client.submit_batch("assay:1", **fields)
        api.finish(job.id)
        found = api.ok("GET", f"/jobs/{job.id}/result")
        assert found == expected.model_dump(exclude_unset=True)


def test_evaluation_and_recalibration(client, assay):
    part = {"abundances": assay, "totals": TOTALS, "labels": labels(40)}
    whole = {"abundances": WHOLE, "labels": labels(40)}
    assert client.evaluate("assay:1", **part) == client.evaluate("assay:1", **whole)
    refs = [client.recalibrate("assay:1", **fields).model for fields in (part, whole)]
    first, second = (client.predict(ref, abundances=WHOLE) for ref in refs)
    assert first.predictions == second.predictions


def test_the_inference_protocol(api, assay):
    def infer(table, **more):
        tensors = {"abundances": table, "columns": table.columns, **more}
        inputs = [
            {
                "name": name,
                "datatype": "BYTES" if name == "columns" else "FP64",
                "shape": data.shape,
                "data": data.to_numpy().ravel().tolist(),
            }
            for name, data in tensors.items()
        ]
        path = "/v2/models/assay/versions/1/infer"
        return api.ok("POST", path, json={"inputs": inputs})["outputs"]

    assert infer(assay, totals=TOTALS) == infer(WHOLE)


def test_the_command_line(api, client, shared_site, file):
    flags = ["--total-column", "total", "--format", "json", "--url", api.url]
    run = shared_site.run("predict", "assay:1", file, *flags)
    expected = client.predict("assay:1", abundances=WHOLE)
    assert json.loads(run.stdout) == expected.model_dump(exclude_unset=True)


def test_a_patients_page_from_a_file_and_typed_in(api, assay, file):
    def shown(fields, **files):
        parts = {name: (None, str(value)) for name, value in fields.items()}
        reply = api.post(PAGE, files=parts | files | {"kind": (None, "abundances")})
        return reply.text.partition('id="verdict"')[2] or reply.text

    expected = shown({"patient": "n3"}, data=WHOLE.to_csv().encode())
    assert "What decided it" in expected
    named = {"patient": "n3", "total_column": "total"}
    assert shown(named, data=file.read_bytes()) == expected

    typed = {f"value:{name}": value for name, value in assay.loc["n3"].items()}
    typed |= {"id": "n3", "total": TOTALS["n3"]}
    offered = re.findall(r'<input name="([^"]+)"', api.get(PAGE).text)
    assert set(offered) == {*typed, "total_column"}
    assert shown(typed) == expected
    assert "is missing" in shown(typed | {"total": ""})
