import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from protolvq_service.api import in_use
from protolvq_service.jobs import webhook_sender

from tests.support.data import vector_body


@pytest.mark.parametrize("binary", [True, False])
def test_tritons_client_gets_the_answers_of_predict(api, binary):
    vectors = np.array(vector_body()["vectors"])
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as client:
        assert (
            client.is_server_live(),
            client.is_server_ready(),
            client.is_model_ready("vectors", "1"),
        ) == (True,) * 3
        assert not client.is_model_ready("absent")
        assert client.get_server_metadata()["name"] == "protolvq"
        assert client.get_model_metadata("vectors")["inputs"][0] == {
            "name": "vectors",
            "datatype": "FP64",
            "shape": [-1, 4],
        }
        inputs = [
            triton.InferInput("vectors", [60, 4], "FP64"),
            triton.InferInput("columns", [4], "BYTES"),
        ]
        inputs[0].set_data_from_numpy(vectors[:, ::-1], binary)
        inputs[1].set_data_from_numpy(np.array(list("dcba"), object), binary)
        result = client.infer("vectors", inputs)
        expected = api.predict("vectors", vectors=vectors.tolist())["predictions"]
        for name in ("label", "score", "confidence", "unclassified"):
            assert result.as_numpy(name).tolist() == [each[name] for each in expected]
        assert result.as_numpy("responsibilities").tolist() == [
            list(each["responsibilities"].values()) for each in expected
        ]
        unnamed = triton.InferInput(
            "dissimilarities", [1, 2], "FP32"
        ).set_data_from_numpy(np.float32([[1, 4]]), binary)
        assert client.infer("matrix", [unnamed], "1").as_numpy("score").tolist() == [
            0.6
        ]
        with pytest.raises(triton.InferenceServerException, match="pinned"):
            client.infer("matrix", [unnamed])


async def refuse(delivery, ca_file):
    return webhook_sender.Failure("Nothing is sent in this test.")


def test_the_examples_work_and_schemathesis_finds_no_fault(local_site, monkeypatch):
    # The fuzzer registers webhooks with made-up hosts, to which nothing may be sent.
    monkeypatch.setattr(webhook_sender, "_send", refuse)
    monkeypatch.setattr(in_use, "STALE_SECONDS", 0)
    api = local_site.serve_inline()
    schemas = api.ok("GET", "/openapi.json")["components"]["schemas"]
    api.train(schemas["TrainRequest"]["examples"][0])
    for method, path, name in (
        ("POST", "/predict", "PredictRequest"),
        ("POST", "/models/example/evaluate", "EvaluateRequest"),
        ("POST", "/models/example/derive", "DeriveRequest"),
        ("PUT", "/models/example/aliases/example", "AliasRequest"),
        ("POST", "/v2/models/example/versions/1/infer", "InferenceRequest"),
    ):
        api.ok(method, path, json=schemas[name]["examples"][0])
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,"
        "response_schema_conformance"
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{api.url}/openapi.json",
        "--checks",
        checks,
    ]
    command += [
        "--seed",
        "1",
        "--max-examples",
        "15",
        "--phases",
        "examples,coverage,fuzzing",
        "--request-timeout",
        "100",
    ]
    # For every request, the fuzzer's client would search the whole environment for
    # proxies.
    result = subprocess.run(
        [*command, "--suppress-health-check", "all"],
        cwd=local_site.folder,
        env={"PYTHONUTF8": "1"},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert result.returncode == 0, result.stdout[-6000:]


def test_a_reply_without_a_body_is_sent_at_once_and_the_connection_stays_usable(api):
    path = "/static-offline-docs/swagger-ui.css"
    head = api.head(path, timeout=5)
    assert (head.status_code, head.content) == (200, b"")
    assert len(api.get(path).content) == int(head.headers["content-length"])
