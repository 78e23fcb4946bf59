"""A forgotten patient is in no reply and no stored byte, and the others stay whole."""

import io
import json
import logging
import sqlite3
import tarfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import obstore
import pandas as pd
import pytest
import sqlalchemy as sa
from protolvq.workflows import batches
from protolvq_service import logs
from protolvq_service.errors import StorageError
from protolvq_service.store import Store, folders, tables
from protolvq_service.store.mentions import ERASED
from protolvq_service.store.results import StoredResult

from tests.released.pinned import recorded
from tests.support.data import matrix_body, vector_body
from tests.support.fixtures import new_site
from tests.support.processes import HELPER, bytes_of, free_port, frozen, until
from tests.support.signals import bumps
from tests.support.tables import record_body, records

SECRET = "MRN-Zq81x"
VALUE = "48151.62342"
QUICK = {"algorithm": "median-glvq", "validation": {"folds": 0}}
ROWS = vector_body(12, seed=1)["vectors"]
IDS = [f"p{row}" for row in range(12)]


def with_secret(ids, row=5):
    return [*ids[:row], SECRET, *ids[row + 1 :]]


def with_logged_model(api):
    api.train(vector_body(name="m", **QUICK))
    api.ok("PUT", "/models/m/logging", json={"keep_days": 9})
    return api


@pytest.fixture
def service(site, monkeypatch):
    """Its batches have parts of four answers."""
    monkeypatch.setattr(batches, "_LIGHT_CHUNK", 4)
    monkeypatch.setattr(batches, "_HEAVY_CHUNK", 4)
    return with_logged_model(site.serve_inline())


def submit(api, **fields):
    return api.ok("POST", "/batches", json={"model": "m", "vectors": ROWS} | fields)[
        "id"
    ]


def result(api, job_id):
    api.finish(job_id)
    return api.ok("GET", f"/jobs/{job_id}/result")


def forget(api, *ids):
    return api.ok("POST", "/log/forget", json={"ids": ids})


def others(answers, *ids):
    return [answer for answer in answers if answer["id"] not in ids]


def holders_among_routes(api, word):
    """Every route that can be read, with every model, job and evaluation."""
    refs = [each["model"] for each in api.ok("GET", "/models")["models"]]
    job_ids = [each["id"] for each in api.ok("GET", "/jobs")["jobs"]]
    paths = {"/"}
    for pattern, methods in api.ok("GET", "/openapi.json")["paths"].items():
        if "get" not in methods:
            continue
        pattern = pattern.replace("evaluations/{name}", "evaluations/site")
        for ref in refs:
            name, version = ref.split(":")
            for job_id in job_ids:
                values = {"ref": ref, "name": name, "version": version, "id": job_id}
                paths.add(pattern.format(**values, model=name))
    # The log's first page may not reach back to the patient. Other routes ignore this.
    of_patient = {"id": SECRET}
    return {
        path
        for path in paths
        for accepted in ("application/json", "text/csv", "text/html")
        if word in api.get(path, params=of_patient, headers={"Accept": accepted}).text
    }


def holders_at_rest(site, store, word):
    """The files of the data folder and of the bucket, and the database's tables."""
    paths = [path for path in site.folder.rglob("*") if path.is_file()]
    found = [str(path) for path in paths if word.encode() in bytes_of(path)]
    bucket = store.storage._store
    for entry in obstore.list(bucket).collect():
        if word.encode() in store.storage.get(entry["path"]):
            found.append(entry["path"])
    with store.database.read() as connection:
        for schema in [None] if store.database.is_sqlite else [None, "dbos"]:
            found_tables = sa.MetaData()
            found_tables.reflect(connection, schema=schema)
            for name, table in found_tables.tables.items():
                if word in str(connection.execute(table.select()).all()):
                    found.append(name)
    return found


def plant(api):
    """Send the id and the value down every way in. Give the batches that succeeded."""
    ids = with_secret(IDS)
    rows = [*ROWS[:5], [float(VALUE), 50, 50, 50], *ROWS[6:]]
    labels = ["control", "case"] * 6
    table = pd.DataFrame(rows, pd.Index(ids, name="id"), list("abcd"))
    upload = {"vectors": (f"{SECRET}.csv", table.assign(label=labels).to_csv())}
    new = {"vectors": rows, "ids": ids}

    api.predict("m", **new, explain=True)
    api.ok("POST", "/predict", files=upload | {"options": '{"model": "m"}'})
    form = {"files": {"data": upload["vectors"]}, "data": {"kind": "vectors"}}
    assert SECRET in api.post("/models/m/predict.html", **form).text
    tensor = {"name": "vectors", "datatype": "FP64", "shape": [12, 4], "data": rows}
    api.ok("POST", "/v2/models/m/infer", json={"id": SECRET, "inputs": [tensor]})
    api.ok("POST", "/models/m/outcomes", json={"labels": {SECRET: "case"}})
    api.ok("GET", "/models/m/log", params={"id": SECRET})
    api.ok("POST", "/prototypes/search", json={"ids": [SECRET]})
    api.ok(
        "POST", "/models/m/evaluate", files=upload | {"options": '{"save_as":"site"}'}
    )
    assert api.post("/train", json=new | {"ids": [SECRET] * 12}).status_code == 422
    api.ok("POST", "/train?dry_run=true", json=vector_body(12, **new))

    api.train(record_body(40) | {"name": "records", "validation": {"folds": 0}})
    patients = records(12, 1)
    number_field = next(k for k, v in patients[5].items() if isinstance(v, float))
    patients[5][number_field] = float(VALUE)
    explained = {"records": patients, "ids": ids, "explain": "all", "vectors": None}
    succeeded = [
        submit(api, **new),
        submit(api, vectors=rows, groups=with_secret(IDS)),
        submit(api, model="records", **explained),
    ]
    cancelled = submit(api, **new)
    api.post(f"/jobs/{cancelled}/cancel")

    # Large enough to be read only by the worker, where its last row fails it.
    filler = "".join(f"{'f' * 200}{row},50,50,50,50\n" for row in range(11_000))
    content = f"id,a,b,c,d\n{filler}{SECRET},{VALUE}x,1,1,1\n"
    files = {"vectors": content, "options": '{"model": "m"}'}
    failed = api.job(api.ok("POST", "/batches", files=files)["id"], wait=200)
    assert SECRET in failed["error"]
    assert VALUE in failed["error"]
    return succeeded


@pytest.mark.parametrize(
    ("database", "storage", "serve"),
    [
        ("sqlite", "folder", "serve_inline"),
        ("postgresql", "s3", "serve_inline"),
        pytest.param("sqlite", "folder", "serve", marks=pytest.mark.faults),
    ],
)
def test_a_patient_sent_down_every_way_in_is_found_nowhere(
    request, tmp_path, monkeypatch, capfd, database, storage, serve
):
    if storage == "s3":
        for name, value in request.getfixturevalue("s3").environment().items():
            monkeypatch.setenv(name, value)
    with new_site(request, database, tmp_path) as site:
        api = with_logged_model(getattr(site, serve)())
        store = Store(site.settings())
        api.ok("POST", "/webhooks", json={"url": f"http://127.0.0.1:{free_port()}/"})
        job_ids = plant(api)
        before = [result(api, job_id) for job_id in job_ids]
        served = holders_among_routes(api, SECRET)
        assert {
            "/jobs",
            "/models/m:1/log",
            "/models/m:1/evaluations/site.html",
        } < served
        assert f"/jobs/{job_ids[2]}/result" in holders_among_routes(api, VALUE)
        assert holders_at_rest(site, store, SECRET)

        erased = forget(api, SECRET)

        assert (erased["records"], erased["pending_batches"]) == (2, [])
        for word in (SECRET, VALUE):
            assert holders_at_rest(site, store, word) == []
            assert holders_among_routes(api, word) == set()
        assert SECRET not in capfd.readouterr().err
        for job_id, old in zip(job_ids, before, strict=True):
            new = result(api, job_id)
            assert new["predictions"] == others(old["predictions"], SECRET)
            assert new.get("groups", []) == others(old.get("groups", []), SECRET)
        store.database.engine.dispose()


def test_a_short_id_erases_its_own_answers_alone(service):
    api, jobs = service, service.process.store.jobs
    numbers = [str(row) for row in range(1, 13)]
    similar = ["17", "70", "p7", "7 ", "07", "7.0", *IDS[:6]]
    named, unnamed, alike = (submit(api, ids=ids) for ids in (numbers, None, similar))
    before = {job_id: result(api, job_id) for job_id in (named, unnamed, alike)}
    errors = ["line 7: column '7' of 'p7' is '7'.", "ids: duplicate '6', '7'."]
    with api.process.paused():
        failed = [jobs.fail(submit(api), error).id for error in errors]

    assert forget(api, 7)["answers"] == 1

    assert result(api, named)["predictions"] == others(
        before[named]["predictions"], "7"
    )
    assert [result(api, unnamed), result(api, alike)] == [
        before[unnamed],
        before[alike],
    ]
    assert [api.job(job_id)["error"] for job_id in failed] == [errors[0], ERASED]


def test_row_numbers_in_a_batch_are_not_the_patient(service):
    table = pd.DataFrame(ROWS, columns=list("abcd"))
    job_ids = []
    for heading in ("", "id"):
        files = {"vectors": table.to_csv(index_label=heading)}
        files["options"] = '{"model": "m"}'
        job_ids.append(service.ok("POST", "/batches", files=files)["id"])
        service.finish(job_ids[-1])
    forget(service, 7)
    assert [len(result(service, each)["predictions"]) for each in job_ids] == [12, 11]


def test_no_digest_stays_that_could_confirm_a_guess(service):
    table = pd.DataFrame(ROWS, with_secret(IDS), list("abcd")).to_csv(index_label="id")

    def send(visit):
        fields = {"kind": "vectors", "visit": visit}
        files = {"data": ("new.csv", table)}
        assert service.post(
            "/models/m/predict.html", files=files, data=fields
        ).is_success

    send("")
    send("known-only-to-a-browser")
    forget(service, SECRET)
    with service.process.store.database.read() as connection:
        assert len(connection.execute(tables.answered_forms.select()).all()) == 1
    # A reload neither brings the patient back nor counts the others again.
    send("known-only-to-a-browser")
    assert len(service.ok("GET", "/models/m/log")["entries"]) == 22


@pytest.mark.parametrize("gone", [IDS[:4], IDS[3:9], IDS[11:], IDS])
def test_a_table_keeps_the_other_rows_in_their_places(api, gone, monkeypatch):
    monkeypatch.setattr(batches, "_LIGHT_CHUNK", 4)
    job_id = submit(api, model="vectors", ids=[f"place-{each}" for each in IDS])
    gone = [f"place-{each}" for each in gone]

    def table():
        text = api.get(f"/jobs/{job_id}/result?format=csv").text
        return pd.read_csv(io.StringIO(text), dtype=str)

    old_reply, old_table = result(api, job_id), table()
    forget(api, *gone)
    reply, new_table = result(api, job_id), table()

    assert reply["predictions"] == others(old_reply["predictions"], *gone)
    assert ["by id" in warning for warning in reply["warnings"]] == [True]
    is_gone = old_table["id"].isin(gone)
    assert (new_table["reason"] == "forgotten").tolist() == is_gone.tolist()
    assert new_table[~is_gone].to_csv() == old_table[~is_gone][list(new_table)].to_csv()


def test_queued_batches_leave_the_patient_out_and_a_training_job_stops(service, site):
    api = service
    expected = api.predict("m", vectors=ROWS, ids=with_secret(IDS))["predictions"]
    with api.process.paused():
        batch = submit(api, ids=with_secret(IDS), groups=with_secret(IDS))
        failing = submit(api)
        with_patient = api.submit(vector_body(12, ids=with_secret(IDS), **QUICK))
        without_patient = api.submit(vector_body(12, **QUICK))
        erased = forget(api, SECRET)
        assert api.job(batch)["error"] is None
        assert api.process.store.jobs.fail(failing, f"row '{SECRET}'").error == ERASED

    assert sorted(erased["pending_batches"]) == sorted([batch, failing])
    assert erased["stopped_jobs"] == [with_patient]
    assert "forgotten" in api.job(with_patient)["error"]
    api.finish(without_patient)
    assert result(api, batch)["predictions"] == others(expected, SECRET)
    with api.process.store.database.read() as connection:
        assert set(connection.scalars(sa.select(tables.jobs.c.forgotten))) == {None}
    until(lambda: holders_at_rest(site, api.process.store, SECRET) == [], 20)


@pytest.mark.parametrize("moment", [0, 1, 2, "outline"])
def test_forgetting_while_a_batch_writes(service, site, moment, monkeypatch):
    """The patient is in part 1. The erasure comes just before one of the writes."""
    api, replies = service, []
    method = "put_outline" if moment == "outline" else "put_part"
    write = getattr(StoredResult, method)

    def forget_then_write(self, first, *rest):
        if not replies and moment in ("outline", first):
            replies.append(None)
            replies.append(forget(api, SECRET))
        write(self, first, *rest)

    monkeypatch.setattr(StoredResult, method, forget_then_write)
    job_id = submit(api, ids=with_secret(IDS), groups=with_secret(IDS))
    reply = result(api, job_id)

    assert replies[1]["pending_batches"] == [job_id]
    logged = api.ok("GET", "/models/m/log")["entries"][::-1]
    for answers in (reply["predictions"], reply["groups"], logged):
        assert [answer["id"] for answer in answers] == IDS[:5] + IDS[6:]
    until(lambda: holders_at_rest(site, api.process.store, SECRET) == [], 20)


def test_an_erasure_that_breaks_off_damages_nothing_and_its_repeat_ends_it(
    service, site
):
    api = service
    job_id = submit(api, ids=with_secret(IDS))
    before = result(api, job_id)["predictions"]
    folder = site.data / "storage/results" / job_id
    # As a killed write leaves it.
    (folder / "1.json#1").write_bytes((folder / "1.json").read_bytes())
    write = StoredResult.put_part

    def fail_after_part_0(self, number, content):
        if number > 0:
            raise StorageError("The storage is unavailable.")
        write(self, number, content)

    with mock.patch.object(StoredResult, "put_part", fail_after_part_0):
        assert api.post("/log/forget", json={"ids": ["p0", SECRET]}).status_code == 503
    assert result(api, job_id)["predictions"] == others(before, "p0")

    assert forget(api, "p0", SECRET)["answers"] == 1
    assert result(api, job_id)["predictions"] == others(before, "p0", SECRET)
    assert holders_at_rest(site, api.process.store, SECRET) == []


def test_erasures_at_once_write_nobody_back(service, site):
    second_api = site.serve_inline(workers=0)
    job_id = submit(service, ids=IDS)
    before = result(service, job_id)["predictions"]
    with ThreadPoolExecutor(4) as pool:
        erased = list(pool.map(forget, [service, second_api] * 2, IDS[:4]))
    assert [each["answers"] for each in erased] == [1] * 4
    assert result(service, job_id)["predictions"] == before[4:]


@pytest.mark.faults
def test_the_api_answers_during_an_erasure_and_a_kill_frees_its_turn(local_site):
    api = with_logged_model(local_site.serve())
    store = Store(local_site.settings())
    job_id = submit(api, ids=with_secret(IDS))
    before = result(api, job_id)["predictions"]

    def is_erasing():
        with store.database.read() as connection:
            return folders.is_erasing(connection)

    body = json.dumps({"ids": [SECRET]}).encode()
    head = f"POST /log/forget HTTP/1.1\r\nContent-Length: {len(body)}"
    with frozen(*api.process.members(HELPER)), api.send_only(head, body):
        until(is_erasing)
        assert len(api.predict("m", vectors=ROWS)["predictions"]) == 12
        api.process.signal_all()
        api.process.wait()

    api = local_site.serve(workers=0)
    assert forget(api, SECRET)["answers"] == 1
    assert result(api, job_id)["predictions"] == others(before, SECRET)
    assert holders_at_rest(local_site, store, SECRET) == []
    store.database.engine.dispose()


def test_the_reply_names_the_versions_that_hold_the_patient(local_site):
    api = local_site.serve_inline()
    names = [f"train-{row}" for row in range(40)]
    body = matrix_body(ids=names, **QUICK)
    api.train(body | {"name": "plain"})
    api.train(body | {"name": "kept", "keep_ids": True, "validation": {"folds": 2}})
    api.train(body | {"name": "numbered", "ids": list(range(1, 41))})
    api.train(body | {"name": "unnamed", "ids": None})
    api.ok("PUT", "/models/plain/aliases/live", json={"version": 1})
    prototypes = api.ok("GET", "/models/plain/prototypes")["prototypes"]
    cases = [each["id"] for each in prototypes]
    no_case = next(name for name in names if name not in cases)
    exported = api.ok("GET", "/models/plain/export")

    def held(object_id):
        return {
            each["model"]: each["holds"] for each in forget(api, object_id)["models"]
        }

    assert held(cases[0]) == {"plain:1": "case", "kept:1": "case"}
    assert held(no_case) == {"plain:1": "hash", "kept:1": "id"}
    assert held(names.index(no_case) + 1) == {"numbered:1": "unknown"}
    assert held("stranger") == {}
    assert api.ok("GET", "/models/plain/export")["content"] == exported["content"]
    printed = local_site.run("log", "forget", no_case, "--url", api.url).stdout
    assert ["plain:1", "live", "hash"] in [
        line.split() for line in printed.splitlines()
    ]


@pytest.mark.parametrize("deleted", ["before", "after"])
def test_a_case_leaves_the_others_answers_and_goes_with_its_version(
    local_site, deleted
):
    api = local_site.serve_inline()
    series, labels = bumps(10)
    ids = [f"case-{row:03}x" for row in range(len(series))]
    body = {"series": series, "labels": labels, "ids": ids, "metric": "dtw"}
    api.train(body | QUICK | {"name": "m"})
    api.ok("PUT", "/models/m/logging", json={"keep_days": 9})
    job_id = submit(api, vectors=None, series=series[:3], explain=True)
    before = result(api, job_id)["predictions"]
    case = before[0]["nearest_prototype"]

    if deleted == "before":
        api.ok("DELETE", "/models/m:1")
    for holder in forget(api, case)["models"]:
        api.ok("DELETE", f"/models/{holder['model']}")

    after = result(api, job_id)["predictions"]
    assert after[0]["nearest_prototype"] == "forgotten"
    assert len(after[0]["explanation"]["traces"]) == 2
    assert [each["scores"] for each in after] == [each["scores"] for each in before]
    assert holders_at_rest(local_site, api.process.store, case) == []


def test_a_copy_in_the_unused_space_of_sqlites_file_goes_too(local_site):
    api = with_logged_model(local_site.serve_inline())
    api.predict("m", vectors=ROWS, ids=with_secret(IDS))
    # This leaves what SQLite leaves by itself when it moves a row to another page.
    with closing(sqlite3.connect(local_site.data / "protolvq.db")) as link, link:
        link.execute("PRAGMA secure_delete=OFF")
        link.execute("DELETE FROM log_entries WHERE object_id = ?", [SECRET])
    api.process.store.database.scrub()
    assert holders_at_rest(local_site, api.process.store, SECRET)

    forget(api, SECRET)

    assert holders_at_rest(local_site, api.process.store, SECRET) == []
    assert len(api.ok("GET", "/models/m/log")["entries"]) == 11


def test_what_the_release_stored_is_forgotten_too(local_site):
    (archive,) = recorded("83918a5.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(local_site.folder, filter="data")
    key = json.loads((local_site.folder / "expected.json").read_text())["key"]
    with closing(sqlite3.connect(local_site.data / "protolvq.db")) as link, link:
        link.execute("DELETE FROM webhooks")
    api = local_site.serve_inline(workers=0)
    api.headers["Authorization"] = f"Bearer {key}"
    (folder,) = (local_site.data / "storage/results").iterdir()
    before = result(api, folder.name)["predictions"]
    object_id = before[1]["id"]

    assert forget(api, object_id)["answers"] == 1

    assert result(api, folder.name)["predictions"] == others(before, object_id)
    assert f'"id":"{object_id}"' not in (folder / "0.json").read_text()


def test_a_library_that_quotes_the_data_is_logged_without_its_words(capfd, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    with warnings.catch_warnings():
        logs.withhold_library_messages()
        warnings.warn(f"no such scan: {SECRET}", stacklevel=1)
        logging.getLogger("parser").warning("bad part %s", SECRET)
    lines = capfd.readouterr().err.splitlines()
    assert [__file__ in line and SECRET not in line for line in lines] == [True, True]
