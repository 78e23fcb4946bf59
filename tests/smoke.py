"""Trains and predicts through a real service, with only the product's own dependencies.

`make lowest` runs it.
"""

import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import protolvq
from protolvq_service import Client

COMMAND = [sys.executable, "-m", "protolvq_service"]


def train_and_predict(client, folder):
    labels = np.arange(40) % 2
    vectors = np.random.default_rng(0).normal(size=(40, 3)) + 4 * labels[:, None]
    np.savetxt(
        table := folder / "t.csv",
        np.c_[vectors, labels],
        "%g",
        ",",
        header="a,b,c,label",
        comments="",
    )
    train = [
        "train",
        table,
        "--name",
        "smoke",
        "--algorithm",
        "mroc-lvq",
        "--param",
        "sigma=0.1",
        "--url",
        client.url,
    ]
    subprocess.run([*COMMAND, *train], check=True)
    printed = subprocess.check_output(
        [*COMMAND, "predict", "smoke", table, "--format", "json", "--url", client.url]
    )
    answers = json.loads(printed)["predictions"]
    assert [int(each["label"]) for each in answers] == labels.tolist()
    assert (
        protolvq.load(client.export_model("smoke")).predict(vectors=table)[
            "predictions"
        ]
        == answers
    )
    assert "AUROC" in client._http.get(client.report_url("smoke")).text


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(f"http://127.0.0.1:{port}", retries=9) as client,
    ):
        service = subprocess.Popen(
            [*COMMAND, "serve", "--port", str(port), "--data-dir", f"{folder}/data"]
        )
        try:
            assert list(client.models()) == []
            train_and_predict(client, Path(folder))
        finally:
            service.terminate()
            service.wait()
    print("The lowest versions train and predict.")
