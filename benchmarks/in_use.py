"""What a raw record, the log, the monitor and a large batch cost a real service."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import table
from benchmarks.load import Caller
from tests.support.data import vector_body
from tests.support.processes import HELPER, TRAINER, Site

ROUNDS = 11


def peak_megabytes(process):
    return (
        int(
            Path(f"/proc/{process.pid}/status")
            .read_text()
            .partition("VmHWM:")[2]
            .split()[0]
        )
        / 1000
    )


def one_row(bench, api):
    records = pd.read_csv(
        sorted(bench.data.parent.glob("samples/records/*.csv"))[0],
        index_col=0,
        dtype={"label": str},
    )
    labels, rows = (
        records.pop("label").tolist(),
        json.loads(records.to_json(orient="records")),
    )
    api.train(
        {
            "name": "plain",
            "records": rows,
            "labels": labels,
            "positive_class": labels[0],
        }
    )
    api.ok(
        "POST", "/models/import?name=logged", json=api.ok("GET", "/models/plain/export")
    )
    api.ok("PUT", "/models/logged/logging", json={"keep_days": 1})
    cases = api.predict("plain", records=rows[:1], explain="all")["predictions"][0][
        "explanation"
    ]["cases"]
    inputs = (
        {"dissimilarities": [{each["id"]: each["dissimilarity"] for each in cases}]},
        {"records": rows[:1]},
    )
    callers = [
        Caller(api.port, "/predict", {"model": f"{name}:1", "ids": ["p"]} | each)
        for name in ("plain", "logged")
        for each in inputs
    ]
    server = api.process.member("serve")
    row, record, logged_row, logged_record = np.transpose(
        [[each.server_cpu(server, 600) for each in callers] for _ in range(ROUNDS)]
    )
    yield (
        f"one raw record of {records.shape[1]} fields",
        f"{np.median(record / row):.2f} rows of dissimilarities",
        "at most 2",
    )
    yield (
        "one record with the log on",
        f"{np.median(logged_record / record):.2f} times the log off",
        "at most 1.3",
    )
    yield (
        "one row of dissimilarities with the log on",
        f"{np.median(logged_row / row):.2f} times the log off",
        "at most 1.3",
    )


def large(site, api, size):
    """Seconds and peak memory: of a logged batch from a file, and of the monitor over
    its entries.
    """
    name, rng = f"rows-{size}", np.random.default_rng(0)
    api.train(vector_body(200, name=name, algorithm="panel"))
    api.ok("PUT", f"/models/{name}/logging", json={"keep_days": 1})
    truth = rng.integers(2, size=size)
    rows = pd.DataFrame(
        (rng.normal(size=(size, 4)) + 2.5 * np.eye(4)[truth]) * [1, 10, 0.1, 1] + 50,
        columns=list("abcd"),
    )
    rows.rename(index="p{}x".format).to_csv(
        path := site.folder / "rows.csv", index_label="id", float_format="%.4f"
    )
    started = time.perf_counter()
    with path.open("rb") as file:
        api.finish(
            api.ok(
                "POST",
                "/batches",
                files={"vectors": file},
                data={"options": json.dumps({"model": name})},
            )["id"]
        )
    batch = time.perf_counter() - started, peak_megabytes(api.process.member(TRAINER))
    known = {f"p{row}x": ["control", "case"][truth[row]] for row in range(0, size, 20)}
    api.ok("POST", f"/models/{name}/outcomes", json={"labels": known})

    def monitor():
        started = time.perf_counter()
        assert api.ok("GET", f"/models/{name}/monitor")["predictions"] == size
        return time.perf_counter() - started

    return (
        *batch,
        min(monitor() for _ in range(3)),
        max(map(peak_megabytes, api.process.members(HELPER))),
    )


def run(bench):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        api = site.serve()
        rows = list(one_row(bench, api))
        small, big = (large(site, api, size) for size in (100_000, 1_000_000))
    rows.append(
        (
            "a logged batch of 1,000,000 rows",
            f"{big[0]:.0f} s; peak {big[1]:.0f} MB, and {small[1]:.0f} MB at 100,000",
            "memory does not grow",
        )
    )
    memory = f"peak {big[3]:.0f} MB, and {small[3]:.0f} MB at 100,000"
    rows.append(
        (
            "the monitor over 1,000,000 entries",
            f"{big[2] / small[2]:.1f} times 100,000 ({big[2]:.1f} s); {memory}",
            "at most 10",
        )
    )
    table(["Work", "Measured", "Target"], rows)
