"""CSV uploads beside pandas.read_csv, and the largest matrix that the default limits
are meant for.
"""

import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from protolvq_service import Client

from benchmarks.common import gaussian_matrix, table
from tests.support.data import quick_body
from tests.support.processes import Site


def peak_bytes(process):
    return 1024 * int(
        re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    )


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def csv_row(site, client, helper, warm, size):
    matrix, labels = gaussian_matrix(size)
    ids = [f"s{i}" for i in range(size)]
    with (path := site.folder / "matrix.csv").open("w") as file:
        file.write(",".join(["id", *ids]) + "\n")
        file.writelines(
            name + "," + ("%.6f," * size)[:-1] % tuple(row.tolist()) + "\n"
            for name, row in zip(ids, matrix, strict=True)
        )
    ours, theirs = [], []
    for _ in range(3):
        seconds, job = timed(
            lambda: client.submit(
                dissimilarities=path,
                labels=dict(zip(ids, labels.tolist(), strict=True)),
            )
        )
        client.cancel(job.id)
        ours.append(seconds)
        theirs.append(timed(lambda: pd.read_csv(path, index_col=0))[0])
    megabytes, own = path.stat().st_size / 1e6, np.median(ours)
    return (
        f"{size:,}",
        round(megabytes),
        own,
        own / np.median(theirs),
        1000 * own / megabytes,
        (peak_bytes(helper) - warm) / 1e6 / megabytes,
    )


def run(_):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        api = site.serve(workers=0)
        with Client(api.url) as client:
            client.cancel(client.submit(**quick_body()).id)
            helper = api.process.member("protolvq_service.tasks")
            warm = peak_bytes(helper)
            rows = [csv_row(site, client, helper, warm, size) for size in (2500, 5000)]
            table(
                [
                    "N",
                    "MB",
                    "Seconds to 202",
                    "Times read_csv",
                    "ms per MB",
                    "Peak memory, in file sizes",
                ],
                rows,
                2,
            )

            site.start("worker")
            matrix, labels = gaussian_matrix(20_000)
            np.save(path := site.folder / "large.npy", matrix)
            del matrix
            seconds, job = timed(
                lambda: client.train(dissimilarities=path, labels=labels)
            )
            print(
                "\nA 20,000 x 20,000 float32 .npy, with default settings: "
                f"{job.status} in {seconds:.0f} s."
            )
