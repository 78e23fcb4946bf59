"""`protolvq serve --demo`: trains on WDBC over HTTP, and predicts held-out patients."""

import json
import math
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from protolvq.answering.reply import Plain
from protolvq.errors import ProtoLVQError

from protolvq_service.cli.figures import print_headline
from protolvq_service.cli.output import print_table
from protolvq_service.client import Client
from protolvq_service.schemas.csv_text import prediction_rows
from protolvq_service.settings import Settings

_NAME = "wdbc"
_HELD_OUT = 8
_START_SECONDS = 120
_SCORE_AND_LABEL = """
The score says only which prototype is nearer: above 0, the malignant one. The label
follows the probabilities, which were calibrated on the training patients. Their
boundary need not lie halfway between the prototypes, so a score a little below 0 can
still mean malignant."""


def _wait_until_up(url: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if httpx.get(f"{url}/health/ready", trust_env=False).is_success:
                return
        time.sleep(0.2)


def _show(client: Client) -> None:
    """Train on most of WDBC, and print the answers for the rest."""
    import numpy as np
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    numbers = range(1, len(data.target) + 1)
    ids = np.array([f"patient-{number:03}" for number in numbers])
    diagnoses = data.target_names[data.target]
    shuffled = np.random.default_rng(0).permutation(len(ids))
    new, known = np.split(shuffled, [_HELD_OUT])

    print(
        f"\nTraining on {len(known)} breast masses (WDBC). "
        "The first run also compiles the kernels.\n",
        flush=True,
    )
    job = client.train(
        name=_NAME,
        vectors=data.data[known],
        ids=ids[known],
        feature_names=data.feature_names,
        labels=diagnoses[known],
        positive_class="malignant",
        algorithm="mroc-lvq",
    )
    assert job.model is not None
    print_headline(client.report(job.model))

    rows = _dissimilarities(client, job.model, data.data[new].tolist())
    body = {"model": job.model, "ids": ids[new].tolist(), "dissimilarities": rows}
    reply = client.predict(job.model, ids=ids[new], dissimilarities=rows)
    print(
        "\nHeld-out patients, from their dissimilarities to only "
        f"{len(rows[0])} prototypes:"
    )
    _print_answers(reply.model_dump(exclude_unset=True), diagnoses[new].tolist())

    print("\nRepeat them:")
    print(
        f"curl -s {client.url}/predict -H 'Content-Type: application/json' "
        f"-d {shlex.quote(json.dumps(body))}"
    )
    print(f"\nReport: {client.report_url(job.model)}")
    print(
        f"Still serving at {client.url}, where you can train on your own files. "
        "Ctrl-C stops it.",
        flush=True,
    )


def _dissimilarities(
    client: Client, ref: str, vectors: list[list[float]]
) -> list[dict[str, float]]:
    """Measure vectors against a model's prototypes, as a caller's pipeline would."""
    import numpy as np

    listed = client.prototypes(ref)
    scale = np.array(listed.scale)
    rows = []
    for vector in np.array(vectors) / scale:
        row = {}
        for prototype in listed.prototypes:
            distance = math.dist(vector, np.array(prototype.vector) / scale)
            row[prototype.id] = round(distance, 3)
        rows.append(row)
    return rows


def _print_answers(reply: Plain, diagnoses: list[str]) -> None:
    header, rows = prediction_rows(reply, in_full=False)
    # The truth takes the place of the last column, which is too wide for a terminal.
    table = [[*row[:-1], truth] for row, truth in zip(rows, diagnoses, strict=True)]
    print_table([*header[:-1], "truth"], table)
    print(_SCORE_AND_LABEL)


@contextmanager
def _own_key(settings: Settings) -> Iterator[str | None]:
    """Give a key that is revoked afterwards, or None if the service needs none.

    It does need one under compose, for example.
    """
    from protolvq_service.store.audit import Caller
    from protolvq_service.store.database import Database
    from protolvq_service.store.keys import Keys, Role

    keys = Keys(Database(settings))
    if not keys.all():
        yield None
        return
    name = f"demo-{os.urandom(4).hex()}"
    caller = Caller("demo", name)
    try:
        yield keys.create(name, Role.TRAIN, caller)
    finally:
        keys.revoke(name, caller)


def run_demo(settings: Settings) -> None:
    """Wait for the service to start, and then show it at work."""
    try:
        _wait_until_up(settings.url)
        with _own_key(settings) as key, Client(settings.url, key) as client:
            _show(client)
    except ProtoLVQError as error:
        print(f"protolvq: the demo stopped: {error}", file=sys.stderr)
