"""`protolvq serve --demo`: trains on WDBC over HTTP, and predicts patients that were held out."""

import json
import shlex
import sys
import time

from protolvq_service.cli.figures import print_headline
from protolvq_service.cli.output import prediction_rows, print_table
from protolvq_service.client import Client, ServiceError

_NAME = "wdbc"
_HELD_OUT = 8
_START_SECONDS = 120


def _wait_until_up(client: Client) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            next(client.models(), None)
            return
        except ServiceError as error:
            if error.status is not None or time.monotonic() > deadline:
                raise


def _show(client: Client) -> None:
    import numpy as np
    from scipy.spatial.distance import euclidean
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    ids = np.array([f"patient-{number:03}" for number in range(1, len(data.target) + 1)])
    diagnoses = data.target_names[data.target]
    new, known = np.split(np.random.default_rng(0).permutation(len(ids)), [_HELD_OUT])
    _wait_until_up(client)
    print(
        f"\nTraining on {len(known)} breast masses (WDBC). The first run also compiles the kernels.",
        flush=True,
    )
    ref = client.train(
        name=_NAME,
        vectors=data.data[known],
        ids=ids[known],
        feature_names=data.feature_names,
        labels=diagnoses[known],
        positive_class="malignant",
        algorithm="mroc-lvq",
    ).model
    assert ref is not None
    report, listed = client.report(ref), client.prototypes(ref)
    scale = np.array(listed.scale)
    rows = [
        {
            each.id: round(euclidean(data.data[row] / scale, np.array(each.vector) / scale), 3)
            for each in listed.prototypes
        }
        for row in new
    ]
    header, table = prediction_rows(client.predict(ref, ids=ids[new], dissimilarities=rows), in_full=False)
    # Printed after the last request, so that the log does not break into it.
    print()
    print_headline(report)
    print(f"\nHeld-out patients, from their dissimilarities to only {len(listed.prototypes)} prototypes:")
    print_table(
        [*header[:-1], "truth"],
        [[*row[:-1], str(diagnoses[position])] for row, position in zip(table, new, strict=True)],
    )
    body = json.dumps({"model": ref, "ids": ids[new].tolist(), "dissimilarities": rows})
    print(f"\nRepeat them:\ncurl -s {client.url}/predict -H 'Content-Type: application/json' -d {shlex.quote(body)}")
    print(f"\nReport: {client.report_url(ref)}\nStill serving at {client.url}. Ctrl-C stops it.", flush=True)


def run_demo(url: str) -> None:
    try:
        with Client(url) as client:
            _show(client)
    except ServiceError as error:
        print(f"protolvq: the demo stopped: {error}", file=sys.stderr)
