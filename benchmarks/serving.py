"""The cost of /predict with default settings, beside MLServer and an empty route; and a
job's overhead.
"""

import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
from protolvq.runtime.context import Runtime
from protolvq.workflows.intake import read_training
from protolvq.workflows.training import build
from protolvq_service.schemas.requests import TrainRequest
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from benchmarks.common import gaussian_matrix, table
from benchmarks.load import Caller
from tests.support.data import keyed_rows, matrix_body, quick_body, slow_body
from tests.support.processes import TRAINER, Process, Site, free_port, is_alive, until

VECTORS, LABELS = load_breast_cancer(return_X_y=True)
# Only a joint vote can follow a checkerboard in three principal components, so that is
# what `auto` then chooses.
CHECKERBOARD = PCA(3).fit_transform(scale(VECTORS)).prod(axis=1) > 0
# By the model's name: its algorithm and its labels.
ON_VECTORS = {
    "auto": ("auto", LABELS),
    "fsnpc-r": ("fsnpc-r", LABELS),
    "joint-vote": ("auto", CHECKERBOARD),
}
ROUNDS = 3
# The machine's speed drifts, so each cost is divided by the peers' in the same short
# round.
COST_ROUNDS = 21


def start_mlserver(bench, site):
    (folder := site.folder / "mlserver").mkdir()
    bench.peer(
        "save_logistic_regression",
        vectors=VECTORS,
        labels=LABELS,
        path=str(folder / "model.joblib"),
    )
    ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
    (folder / "settings.json").write_text(
        json.dumps(
            {
                "parallel_workers": 0,
                "host": "127.0.0.1",
                "metrics_dir": str(folder),
                **ports,
            }
        )
    )
    model = {
        "name": "lr",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "./model.joblib"},
    }
    (folder / "model-settings.json").write_text(json.dumps(model))
    site.processes.append(
        process := Process(
            [bench.peers / "mlserver", "start", folder],
            site.environment,
            site.folder / "peers",
        )
    )
    until(
        lambda: (
            httpx.get(
                f"http://127.0.0.1:{ports['http_port']}/v2/models/lr/ready"
            ).is_success
        )
    )
    return process, ports["http_port"]


def start_empty(site):
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.empty_app:app",
        "--port",
        str(port),
        "--no-access-log",
    ]
    site.processes.append(
        process := Process(command, site.environment, site.folder / "peers")
    )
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
        tensor = {
            "name": "x",
            "shape": [count, 30],
            "datatype": "FP64",
            "data": np.ravel(vectors(count)).tolist(),
        }
        return Caller(mlserver_port, "/v2/models/lr/infer", {"inputs": [tensor]})

    runs = [
        (Caller(empty_port, "/empty", {}), empty, 3000),
        (peer(1), mlserver, 700),
        (peer(1000), mlserver, 60),
        (
            Caller(
                api.port,
                "/predict",
                {"model": "matrix", "dissimilarities": [prototype_row(api)]},
            ),
            ours,
            2000,
        ),
        *(
            (
                Caller(
                    api.port, "/predict", {"model": name, "vectors": vectors(count)}
                ),
                ours,
                calls,
            )
            for count, calls in ((1, 1000), (1000, 30))
            for name in ON_VECTORS
        ),
    ]
    rounds = [
        [caller.server_cpu(*rest) for caller, *rest in runs] for _ in range(COST_ROUNDS)
    ]
    nothing, one, thousand, *own = np.transpose(rounds)
    for name, cost in zip(
        ("dissimilarities", *(f"30 features, `{name}`" for name in ON_VECTORS)),
        own,
        strict=False,
    ):
        yield (
            f"one row of {name}",
            f"{np.median(cost / one):.3f} of MLServer, "
            f"{np.median(cost / nothing):.1f} empty routes "
            f"({1e6 * np.median(cost):.0f} µs)",
            "at most 0.6 of MLServer, and 3.0 empty routes",
        )
    for name, cost in zip(ON_VECTORS, own[-len(ON_VECTORS) :], strict=True):
        batch = (
            f"{np.median(cost / thousand):.2f} of MLServer "
            f"({1e3 * np.median(cost):.1f} ms)"
        )
        yield f"1,000 rows of 30 features, `{name}`", batch, "at most 1.5"
    mlserver.signal_all()


def prototype_row(api):
    """An ordinary object's row."""
    row = keyed_rows(matrix_body(), 1)[0]
    return {
        each["id"]: row[each["id"]]
        for each in api.ok("GET", "/models/matrix/prototypes")["prototypes"]
    }


def latency_rows(site, api):
    caller = Caller(
        api.port,
        "/predict",
        {"model": "matrix", "dissimilarities": [prototype_row(api)]},
    )

    def p99(go_on=lambda: True):
        return float(np.quantile(caller.latencies(2000, go_on, pause=0.001), 0.99))

    def while_training():
        job_id = api.submit(slow_body())
        api.until_training(job_id)
        found = p99()
        api.ok("POST", f"/jobs/{job_id}/cancel")
        api.train(matrix_body())
        return found

    np.savetxt(
        upload := site.folder / "large.csv", gaussian_matrix(5000)[0], "%.6f", ","
    )

    def while_parsing():
        # Without labels it is refused once it has been parsed, so no training follows.
        with ThreadPoolExecutor(1) as pool, upload.open("rb") as file:
            sending = pool.submit(api.post, "/train", files={"dissimilarities": file})
            until(lambda: any(site.data.glob("uploads/*/dissimilarities")))
            return p99(lambda: not sending.done())

    idle, training, parsing = np.median(
        [(p99(), while_training(), while_parsing()) for _ in range(ROUNDS)], axis=0
    )
    yield (
        "p99 while a job trains",
        f"{training / idle:.2f} times idle ({1e3 * idle:.2f} ms)",
        "at most 2",
    )
    yield (
        "p99 while a 5,000 x 5,000 CSV is parsed",
        f"{parsing / idle:.2f} times idle",
        "at most 2",
    )


def abandonment_rows(api):
    """1,000 callers wait for a job and 100 for pages, each at its own prevalence, and
    then all hang up.
    """
    caller = Caller(
        api.port,
        "/predict",
        {"model": "matrix", "dissimilarities": [prototype_row(api)]},
    )
    server = api.process.member("serve")

    def p99():
        return float(np.quantile(caller.latencies(2000, pause=0.001), 0.99))

    def cores_used(seconds=0.5):
        processes = [server, *server.children()]
        before = [sum(each.cpu_times()[:2]) for each in processes]
        time.sleep(seconds)
        alive = [
            (each, old)
            for each, old in zip(processes, before, strict=True)
            if is_alive(each)
        ]
        return sum(sum(each.cpu_times()[:2]) - old for each, old in alive) / seconds

    def once(number):
        # The round before has left its job, which must end before the trainer is
        # suspended again.
        api.train(quick_body())
        with (
            api.hold_job(quick_body(), api.process.member(TRAINER)) as job_id,
            ExitStack() as links,
        ):
            idle, idle_cores = p99(), cores_used(2)
            pages = [
                f"/models/matrix/report.html?prevalence=0.{number + 1}{page:02}"
                for page in range(100)
            ]
            for path in [f"/jobs/{job_id}?wait=3600"] * 1000 + pages:
                links.enter_context(api.send_only(f"GET {path} HTTP/1.1"))
            time.sleep(1)
            links.close()
            gone_at = time.perf_counter()
            until(lambda: cores_used() <= idle_cores + 0.03)
            return time.perf_counter() - gone_at, p99() / idle

    resource.setrlimit(
        resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2
    )
    seconds, ratio = np.median([once(number) for number in range(ROUNDS)], axis=0)
    yield (
        "p99 after 1,000 abandoned waits and 100 abandoned pages",
        f"{ratio:.2f} times idle",
        "at most 2",
    )
    yield "CPU back to idle after they hang up", f"{seconds:.1f} s", "at most 5 s"


def job_overhead(api):
    body = matrix_body(100)
    order = read_training(TrainRequest(**body), {})

    def wall(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    served, direct = np.median(
        [
            (wall(lambda: api.train(body)), wall(lambda: build(*order, Runtime())))
            for _ in range(ROUNDS)
        ],
        axis=0,
    )
    return (
        "a job of 100 objects, POST to succeeded",
        f"{served - direct:.2f} s more than its {direct:.2f} s in process",
        "at most 1 s",
    )


def run(bench):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        api = site.serve()
        api.train(matrix_body(name="matrix", algorithm="mroc-lvq"))
        body = {"vectors": VECTORS.tolist(), "validation": {"folds": 0}}
        for name, (algorithm, labels) in ON_VECTORS.items():
            own = {"name": name, "algorithm": algorithm, "labels": labels.tolist()}
            api.train(body | own)
        assert api.ok("GET", "/models/joint-vote")["params"]["style"] == "joint"
        rows = [
            job_overhead(api),
            *cost_rows(bench, site, api),
            *latency_rows(site, api),
            *abandonment_rows(api),
        ]
        table(["Work", "Measured", "Target"], rows)
