"""The cost of /predict with default settings, beside MLServer and an empty route; and a job's overhead."""

import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from protolvq.data.runtime import Runtime
from protolvq_service.intake.training import prepare_order
from protolvq_service.jobs.building import build
from protolvq_service.schemas.requests import TrainRequest
from protolvq_service.settings import Settings
from sklearn.datasets import load_breast_cancer

from benchmarks.common import gaussian_matrix, table
from benchmarks.load import Caller
from tests.support.data import matrix_body, slow_body
from tests.support.processes import Process, Site, free_port, until

VECTORS, LABELS = load_breast_cancer(return_X_y=True)
ROUNDS = 3
# The machine's speed drifts, so each cost is divided by the peers' in the same short round.
COST_ROUNDS = 21


def start_mlserver(bench, site):
    (folder := site.folder / "mlserver").mkdir()
    bench.peer("save_logistic_regression", vectors=VECTORS, labels=LABELS, path=str(folder / "model.joblib"))
    ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
    (folder / "settings.json").write_text(
        json.dumps({"parallel_workers": 0, "host": "127.0.0.1", "metrics_dir": str(folder), **ports})
    )
    model = {"name": "lr", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "./model.joblib"}}
    (folder / "model-settings.json").write_text(json.dumps(model))
    site.processes.append(
        process := Process([bench.peers / "mlserver", "start", folder], site.environment, site.folder / "peers")
    )
    until(lambda: httpx.get(f"http://127.0.0.1:{ports['http_port']}/v2/models/lr/ready").is_success)
    return process, ports["http_port"]


def start_empty(site):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.empty_app:app", "--port", str(port), "--no-access-log"]
    site.processes.append(process := Process(command, site.environment, site.folder / "peers"))
    until(lambda: httpx.post(f"http://127.0.0.1:{port}/empty").is_success)
    return process, port


def cost_rows(bench, site, api):
    (mlserver, mlserver_port), (empty, empty_port), ours = (
        start_mlserver(bench, site),
        start_empty(site),
        api.process.member("serve"),
    )

    def vectors(count):
        return np.resize(VECTORS, (count, 30)).tolist()

    def peer(count):
        tensor = {"name": "x", "shape": [count, 30], "datatype": "FP64", "data": np.ravel(vectors(count)).tolist()}
        return Caller(mlserver_port, "/v2/models/lr/infer", {"inputs": [tensor]})

    runs = [
        (Caller(empty_port, "/empty", {}), empty, 3000),
        (peer(1), mlserver, 700),
        (peer(1000), mlserver, 60),
        (Caller(api.port, "/predict", {"model": "matrix", "dissimilarities": [prototype_row(api)]}), ours, 2000),
        (Caller(api.port, "/predict", {"model": "wdbc", "vectors": vectors(1)}), ours, 2000),
        (Caller(api.port, "/predict", {"model": "wdbc", "vectors": vectors(1000)}), ours, 60),
    ]
    rounds = [[caller.server_cpu(*rest) for caller, *rest in runs] for _ in range(COST_ROUNDS)]
    nothing, one, thousand, *own = np.transpose(rounds)
    for name, cost in zip(("dissimilarities", "30 features"), own, strict=False):
        yield (
            f"one row of {name}",
            f"{np.median(cost / one):.3f} of MLServer, {np.median(cost / nothing):.1f} empty routes "
            f"({1e6 * np.median(cost):.0f} µs)",
            "at most 0.333; 2.7",
        )
    batch = f"{np.median(own[2] / thousand):.2f} of MLServer ({1e3 * np.median(own[2]):.1f} ms)"
    yield "1,000 rows of 30 features", batch, "at most 2"
    mlserver.signal_all()


def prototype_row(api):
    return {each["id"]: 1.0 + i for i, each in enumerate(api.ok("GET", "/models/matrix/prototypes")["prototypes"])}


def latency_rows(site, api):
    caller = Caller(api.port, "/predict", {"model": "matrix", "dissimilarities": [prototype_row(api)]})

    def p99(go_on=lambda: True):
        return float(np.quantile(caller.latencies(2000, go_on, pause=0.001), 0.99))

    def while_training():
        job_id = api.submit(slow_body())
        api.until_training(job_id)
        found = p99()
        api.ok("POST", f"/jobs/{job_id}/cancel")
        api.train(matrix_body())
        return found

    np.savetxt(upload := site.folder / "large.csv", gaussian_matrix(5000)[0], "%.6f", ",")

    def while_parsing():
        # Without labels it is refused once it has been parsed, so no training follows.
        with ThreadPoolExecutor(1) as pool, upload.open("rb") as file:
            sending = pool.submit(api.post, "/train", files={"dissimilarities": file})
            until(lambda: any(site.data.glob("uploads/*/*/dissimilarities")))
            return p99(lambda: not sending.done())

    idle, training, parsing = np.median([(p99(), while_training(), while_parsing()) for _ in range(ROUNDS)], axis=0)
    yield "p99 while a job trains", f"{training / idle:.2f} times idle ({1e3 * idle:.2f} ms)", "at most 2"
    yield "p99 while a 5,000 x 5,000 CSV is parsed", f"{parsing / idle:.2f} times idle", "at most 2"


def job_overhead(api):
    body = matrix_body(100)
    order = prepare_order(TrainRequest(**body), {}, Settings())

    def wall(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    served, direct = np.median(
        [(wall(lambda: api.train(body)), wall(lambda: build(*order, Runtime()))) for _ in range(ROUNDS)], axis=0
    )
    return (
        "a job of 100 objects, POST to succeeded",
        f"{served - direct:.2f} s more than its {direct:.2f} s in process",
        "at most 1 s",
    )


def run(bench):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        api = site.serve()
        api.train(matrix_body(name="matrix"))
        api.train({"name": "wdbc", "vectors": VECTORS.tolist(), "labels": LABELS.tolist(), "validation": {"folds": 0}})
        table(
            ["Work", "Measured", "Target"], [job_overhead(api), *cost_rows(bench, site, api), *latency_rows(site, api)]
        )
