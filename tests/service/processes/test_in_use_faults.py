"""The log, batches and webhooks under kill -9."""

import io

import numpy as np
import pytest
import sqlalchemy as sa
from protolvq_service.store.tables import entries

from tests.support.data import vector_body
from tests.support.processes import until
from tests.support.receiver import Receiver

pytestmark = pytest.mark.faults
ROWS = 150_000


def test_answers_batches_and_events_survive_a_kill_and_nothing_is_doubled(site):
    api, database = site.serve(), site.database()
    api.train(vector_body(name="m", algorithm="mroc-lvq", validation={"folds": 0}))
    api.ok("PUT", "/models/m/logging", json={"keep_days": 1})

    def count(which):
        with database.read() as connection:
            return connection.scalar(sa.select(sa.func.count()).where(which))

    np.save(file := io.BytesIO(), np.random.default_rng(0).normal(50, 1, (ROWS, 4)))
    upload = {
        "files": {"vectors": file.getvalue()},
        "data": {"options": '{"model": "m"}'},
    }
    with Receiver(*[503] * 100) as receiver:
        api.ok(
            "POST",
            "/webhooks",
            json={"url": receiver.url, "events": ["alias.moved", "job.succeeded"]},
        )
        api.ok("PUT", "/models/m/aliases/live", json={"version": 1})
        job = api.ok("POST", "/batches", **upload)["id"]
        until(lambda: count(entries.c.batch == job) > 10_000, pause=0.01)
        api.predict("m", vectors=[[50] * 4], ids=["sent"])
        api.process.signal_all()
        assert count(entries.c.batch == job) < ROWS
        receiver.statuses.clear()
        receiver.calls.clear()
        api = site.serve()
        api.finish(job)
        until(
            lambda: receiver.events("alias.moved") and receiver.events("job.succeeded")
        )
    assert (count(entries.c.batch == job), count(entries.c.object_id == "sent")) == (
        ROWS,
        1,
    )
    assert [
        each["id"] for each in api.ok("GET", f"/jobs/{job}/result")["predictions"]
    ] == list(map(str, range(ROWS)))

    cancelled = api.ok("POST", "/batches", **upload)["id"]
    until(lambda: count(entries.c.batch == cancelled), pause=0.01)
    api.ok("POST", f"/jobs/{cancelled}/cancel")
    until(
        lambda: (
            not count(entries.c.batch == cancelled)
            and not any(cancelled in path for path in site.files())
        )
    )
    database.engine.dispose()
