"""What was stored opens again: after a restore, and in every later release."""

import csv
import json
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import pytest
from standardwebhooks import Webhook

from tests.released.pinned import assert_same, recorded
from tests.support.data import keyed_rows, quick_body
from tests.support.processes import Site, until
from tests.support.receiver import Receiver


def redirect_webhook(site, receiver):
    """The stored address is a port that the release's writer held, so ours takes its
    place.
    """
    with closing(sqlite3.connect(site.data / "protolvq.db")) as database, database:
        database.execute("UPDATE webhooks SET url = ?", [receiver.url])
        # This machine's clock may be behind the writer's.
        database.execute("UPDATE webhook_deliveries SET due_at = 0")


def assert_delivered(api, receiver, webhook):
    """The event that was waiting arrives, under its own id and the stored secret."""
    (listed,) = api.ok("GET", "/webhooks")["webhooks"]
    assert listed["id"] == webhook["id"]
    _, headers, body = until(lambda: receiver.calls)[0]
    assert headers["webhook-id"] == webhook["event_id"]
    assert Webhook(webhook["secret"]).verify(body, headers) == webhook["event"]


def assert_has_table(api, path, reply):
    """A batch's stored result also opens as a table of today's form."""
    rows = csv.DictReader(api.get(path, params={"format": "csv"}).text.splitlines())
    for row, answer in zip(rows, reply["predictions"], strict=True):
        expected = "unclassified" if answer["unclassified"] else answer["label"]
        assert (row["id"], row["answer"]) == (answer["id"], expected)
        assert (row["confidence"] == "") == (answer["reason"] == "outlier")


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.mark.parametrize("archive", recorded("*.tar.gz"), ids=lambda path: path.name)
@pytest.mark.parametrize(
    "serve", ["serve_inline", pytest.param("serve", marks=pytest.mark.faults)]
)
def test_a_released_data_folder_opens_whole_and_its_jobs_finish(
    local_site, receiver, archive, serve
):
    """Only a real worker reads the stored queue, and takes a job over from the dead
    one.
    """
    with tarfile.open(archive) as files:
        files.extractall(local_site.folder, filter="data")
    expected = json.loads((local_site.folder / "expected.json").read_text())
    if "webhook" in expected:
        redirect_webhook(local_site, receiver)
    api = getattr(local_site, serve)()
    assert (
        api.get(
            "/models", headers={"Authorization": f"Bearer {expected['revoked_key']}"}
        ).status_code
        == 401
    )
    api.headers["Authorization"] = f"Bearer {expected['key']}"
    # Reading comes first, since a prediction adds to the log.
    reads_first = sorted(expected["calls"], key=lambda call: call[0] != "GET")
    for method, path, body, reply in reads_first:
        assert_same(api.ok(method, path, json=body), reply)
        if path.endswith("/result"):
            assert_has_table(api, path, reply)
    for exported, body, reply in expected["exports"]:
        assert_same(
            api.predict(
                api.ok("POST", "/models/import", json=exported)["model"], **body
            )["predictions"],
            reply,
        )
    assert sorted(map(api.finish, expected["unfinished_jobs"])) == [
        "pending:1",
        "pending:2",
    ]
    for job_id in expected.get("queued_jobs", ()):
        assert api.ok("GET", f"/models/{api.finish(job_id)}/report")["n"] == 60
    for job_id, reply in expected.get("queued_batches", ()):
        api.finish(job_id)
        assert_same(api.ok("GET", f"/jobs/{job_id}/result"), reply)
    if "webhook" in expected:
        assert_delivered(api, receiver, expected["webhook"])
    assert api.train(quick_body(name="deleted")) == "deleted:2"


@pytest.mark.faults
def test_a_backup_of_a_running_service_restores_models_aliases_jobs_and_audit(
    site, request, tmp_path
):
    api, worker = site.serve(workers=0), site.start("worker")
    api.train(quick_body(name="kept"))
    api.ok("PUT", "/models/kept/aliases/live", json={"version": 1})
    rows = keyed_rows(quick_body())
    expected = api.predict("kept@live", dissimilarities=rows)
    worker.stop()
    queued, audit = api.submit(quick_body(name="kept")), api.ok("GET", "/audit")

    (backup := tmp_path / "restored" / "data").mkdir(parents=True)
    environment = {}
    if url := site.environment.get("PROTOLVQ_DATABASE_URL"):
        postgres = request.getfixturevalue("postgres")
        environment["PROTOLVQ_DATABASE_URL"] = empty = postgres.new_database()
        subprocess.run(
            [
                postgres.programs() / "pg_dump",
                "--format=custom",
                f"--file={tmp_path}/dump",
                url,
            ],
            check=True,
        )
        subprocess.run(
            [
                postgres.programs() / "pg_restore",
                f"--dbname={empty}",
                tmp_path / "dump",
            ],
            check=True,
        )
    else:
        with (
            closing(sqlite3.connect(site.data / "protolvq.db")) as source,
            closing(sqlite3.connect(backup / "protolvq.db")) as copy,
        ):
            source.backup(copy)
    shutil.copytree(site.data / "storage", backup / "storage")
    api.process.stop()
    shutil.rmtree(site.data)

    with Site(backup.parent, environment) as restored:
        api = restored.serve()
        assert (
            api.ok("GET", "/audit", params={"before": audit["entries"][0]["id"] + 1})
            == audit
        )
        assert api.predict("kept@live", dissimilarities=rows) == expected
        assert api.finish(queued) == "kept:2"
        until(lambda: len(restored.files()) == 2)
