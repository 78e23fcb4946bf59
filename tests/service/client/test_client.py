import csv
import json

import httpx
import numpy as np
import pandas as pd
import pytest
from protolvq_service import Client, JobFailedError, ServiceError

from tests.support.data import matrix_body, quick_body, slow_body, vector_body
from tests.support.processes import free_port

BODY = matrix_body()
FRAME, LABELS = (
    pd.DataFrame(BODY["dissimilarities"], BODY["ids"], BODY["ids"]),
    pd.Series(BODY["labels"], BODY["ids"], name="dx"),
)


@pytest.fixture
def client(api):
    with Client(api.url) as connected:
        yield connected


def test_arrays_frames_and_paths_give_one_model(client, tmp_path):
    FRAME.to_csv(tmp_path / "d.csv")
    LABELS.to_csv(tmp_path / "labels.csv")
    expected = client.model("matrix").provenance["data_sha256"]
    for data in (
        {
            "dissimilarities": FRAME.to_numpy(),
            "labels": LABELS.to_numpy(),
            "ids": FRAME.index,
        },
        {"dissimilarities": FRAME, "labels": LABELS[::-1]},
        {"dissimilarities": FRAME[FRAME.columns[::-1]], "labels": LABELS[::-1]},
        {"dissimilarities": FRAME, "labels": tmp_path / "labels.csv"},
        {"dissimilarities": str(tmp_path / "d.csv"), "labels": LABELS[::-1]},
    ):
        assert (
            client.model(client.train(positive_class="case", **data).model).provenance[
                "data_sha256"
            ]
            == expected
        )


def test_frames_are_matched_by_column_name_at_any_size(client):
    frame = pd.DataFrame(vector_body()["vectors"] * 200, columns=list("abcd"))
    expected = client.predict("vectors", vectors=frame.to_numpy()[:5]).predictions
    for rows in (5, len(frame)):
        assert (
            client.predict("vectors", vectors=frame[list("dcba")][:rows]).predictions[
                :5
            ]
            == expected
        )


def test_a_series_whose_index_is_only_reordered_positions_is_still_joined_by_it(client):
    body = vector_body(seed=1)
    frame, labels = (
        pd.DataFrame(body["vectors"], columns=list("abcd")),
        pd.Series(body["labels"]),
    )
    expected = client.evaluate("vectors", vectors=frame, labels=labels).auroc
    assert (
        client.evaluate("vectors", vectors=frame[::-1], labels=labels).auroc == expected
    )
    assert (
        client.evaluate("vectors", vectors=frame, labels=labels[::-1]).auroc == expected
    )


def test_a_function_is_called_for_the_prototypes_only(client):
    calls = []

    def measure(item, prototype_id):
        calls.append(prototype_id)
        return FRAME.loc[item, prototype_id]

    reply = client.predict_with(
        "matrix", {name: name for name in BODY["ids"][:3]}, measure
    )
    assert calls == [each.id for each in client.prototypes("matrix").prototypes] * 3
    assert reply == client.predict("matrix:1", dissimilarities=FRAME[:3])


def test_a_lost_reply_is_retried_without_a_second_job(client, monkeypatch):
    send, lost = client._http.request, []

    def lose_first_reply(*arguments, **named):
        response = send(*arguments, **named)
        if not lost:
            lost.append(response)
            raise httpx.ReadError("lost")
        return response

    monkeypatch.setattr(client._http, "request", lose_first_reply)
    assert client.train(**quick_body(name="retried")).id == lost[0].json()["id"]
    assert len(list(client.models("retried"))) == 1


def test_errors_carry_the_services_message(client):
    with pytest.raises(ServiceError, match="row '0', column '1' is missing") as refusal:
        client.train(dissimilarities=np.array([[0, np.nan], [1, 0]]), labels=[0, 1])
    assert refusal.value.status == 422
    with pytest.raises(ServiceError, match="not a ref"):
        client.model("matrix?x=1")
    job = client.submit(**slow_body())
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0.1)
    client.cancel(job.id)
    with pytest.raises(JobFailedError, match="cancelled"):
        client.wait(job)


def test_the_command_line_keeps_users_text_as_text(api, shared_site, tmp_path):
    rename = {"s0": "=cmd|x", "s1": "[bold]x\x1b[2J", "s2": "-1+2"}
    FRAME.rename(index=rename, columns=rename).to_csv(tmp_path / "d.csv")
    LABELS.rename(index=rename).replace("case", "@case").to_csv(tmp_path / "labels.csv")

    def run(*arguments):
        result = shared_site.run(*arguments, url=api.url)
        assert result.returncode == 0, result.stderr
        return result.stdout

    data, labels = tmp_path / "d.csv", ("--labels", tmp_path / "labels.csv")
    printed = run(
        "train",
        data,
        *labels,
        "--name",
        "cli",
        "--positive-class",
        "@case",
        "--algorithm",
        "mroc-lvq",
        "--param",
        "sigma=0.1",
    )
    assert "AUROC" in printed
    assert f"{api.url}/models/cli:1/report.html" in printed
    assert "[bold]x\\x1b[2J" in run("predict", "cli", data)
    rows = list(
        csv.DictReader(run("predict", "cli", data, "--format", "csv").splitlines())
    )
    assert (rows[0]["id"], rows[2]["id"], {row["label"] for row in rows}) == (
        "'=cmd|x",
        "'-1+2",
        {"'@case", "control"},
    )
    assert min(float(row["score"]) for row in rows) < 0
    assert (
        json.loads(run("predict", "cli", data, "--explain"))["predictions"][0]["id"]
        == "=cmd|x"
    )
    assert (
        json.loads(run("evaluate", "cli", data, *labels, "--keep-overlap", "--json"))[
            "n"
        ]
        == 40
    )
    assert "cli:1" in run("jobs")
    (tmp_path / "model.json").write_text(run("models", "export", "cli"))
    assert run("models", "import", tmp_path / "model.json") == "cli:2\n"


def test_mistakes_give_an_exit_code_and_no_traceback(api, shared_site, tmp_path):
    (bad := tmp_path / "bad.csv").write_text("id,a\nx,oops\n")
    FRAME.to_csv(good := tmp_path / "good.csv")
    for arguments, code in (
        (["train", bad], 2),
        (["train", tmp_path / "absent.csv"], 2),
        (["train", bad, "--param", "sigma"], 2),
        (["predict", "absent", bad], 2),
        (["predict", "matrix", good, "-o", tmp_path / "absent" / "out.csv"], 2),
        (["models", "import", bad], 2),
        (["models", "--url", f"http://127.0.0.1:{free_port()}"], 3),
    ):
        result = shared_site.run(*arguments, url=api.url)
        assert (result.returncode, result.stdout, "Traceback" in result.stderr) == (
            code,
            "",
            False,
        ), result.stderr
