"""`protolvq serve --demo`: trains on WDBC over HTTP, and predicts patients that were held out."""

import json
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from protolvq.errors import ProtoLVQError

from protolvq_service.cli.figures import print_headline
from protolvq_service.cli.output import print_table
from protolvq_service.client import Client
from protolvq_service.schemas.csv_text import prediction_rows
from protolvq_service.settings import Settings

_NAME = "wdbc"
_HELD_OUT = 8
_START_SECONDS = 120


def _wait_until_up(url: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if httpx.get(f"{url}/health/ready", trust_env=False).is_success:
                return
        time.sleep(0.2)


def _show(client: Client) -> None:
    import numpy as np
    from scipy.spatial.distance import euclidean
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    ids = np.array(
        [f"patient-{number:03}" for number in range(1, len(data.target) + 1)]
    )
    diagnoses = data.target_names[data.target]
    new, known = np.split(np.random.default_rng(0).permutation(len(ids)), [_HELD_OUT])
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
            each.id: round(
                euclidean(data.data[row] / scale, np.array(each.vector) / scale), 3
            )
            for each in listed.prototypes
        }
        for row in new
    ]
    header, table = prediction_rows(
        client.predict(ref, ids=ids[new], dissimilarities=rows).model_dump(
            exclude_unset=True
        ),
        in_full=False,
    )
    print()
    print_headline(report)
    print(
        f"\nHeld-out patients, from their dissimilarities to only {len(listed.prototypes)} prototypes:"
    )
    print_table(
        [*header[:-1], "truth"],
        [
            [*row[:-1], str(diagnoses[position])]
            for row, position in zip(table, new, strict=True)
        ],
    )
    body = json.dumps({"model": ref, "ids": ids[new].tolist(), "dissimilarities": rows})
    print(
        f"\nRepeat them:\ncurl -s {client.url}/predict -H 'Content-Type: application/json' -d {shlex.quote(body)}"
    )
    print(f"\nReport: {client.report_url(ref)}")
    print(
        f"Still serving at {client.url}, where you can train on your own files. Ctrl-C stops it.",
        flush=True,
    )


@contextmanager
def _own_key(settings: Settings) -> Iterator[str | None]:
    """Where the service has keys, as under compose, the demo makes one for itself and revokes it afterwards."""
    from protolvq_service.store.audit import Caller
    from protolvq_service.store.database import Database
    from protolvq_service.store.keys import Keys, Role

    keys, name = Keys(Database(settings)), f"demo-{os.urandom(4).hex()}"
    if not keys.all():
        yield None
        return
    try:
        yield keys.create(name, Role.TRAIN, Caller("demo", name))
    finally:
        keys.revoke(name, Caller("demo", name))


def run_demo(settings: Settings) -> None:
    try:
        _wait_until_up(settings.url)
        with _own_key(settings) as key, Client(settings.url, key) as client:
            _show(client)
    except ProtoLVQError as error:
        print(f"protolvq: the demo stopped: {error}", file=sys.stderr)
