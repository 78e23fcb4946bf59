"""Stores what this release stores, with its answers: `python -m
tests.released.write_release COMMIT`.

Add the files for each release, and never rewrite old ones. Their data and keys are made
up.
"""

import gzip
import json
import lzma
import pickle
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.released import cases, surface
from tests.support.data import quick_body, slow_body
from tests.support.processes import Site, until
from tests.support.receiver import Receiver

METHODS = (
    "predict",
    "predict_proba",
    "class_scores",
    "unclassified",
    "decision_function",
    "transform",
)
# The others are deleted from the data folder, and stay as exports.
IN_FOLDER = (
    "matrix-roc",
    "matrix-auto",
    "vectors-fsnpc-r",
    "abundances",
    "records",
    "series-dtw",
    "sequences-kmer",
    "spectra",
)
# Logs and results must outlast every later release.
CENTURY_IN_DAYS = 36_500


def pin(api, ref):
    """A version's export, and its answers to each sort of request."""
    name = ref.partition(":")[0]
    sample, listed = cases.MODELS[name][0], api.ok("GET", f"/models/{ref}/prototypes")
    ids = [each["id"] for each in listed["prototypes"]]
    explained = api.predict(ref, **cases.rows(name, sample.new[:3], explain=True))[
        "predictions"
    ]
    terms = [
        {
            term["id"]: term["dissimilarity"]
            for term in each["explanation"]["prototypes"]
        }
        for each in explained
    ]
    queries = cases.queries(
        name, ids, [[row.get(key, max(row.values())) for key in ids] for row in terms]
    )
    answers = {}
    for title, query in queries.items():
        if (reply := api.post("/predict", json={"model": ref, **query})).is_success:
            answers[title] = query, reply.json()
        else:
            print(ref, title, reply.json()["detail"])
    return {
        "export": api.ok("GET", f"/models/{ref}/export"),
        "prototypes": listed,
        "answers": answers,
    }


def use_records(api):
    """Log answers, add outcomes and score a batch. Gives the paths that show them."""
    api.ok("PUT", "/models/records/logging", json={"keep_days": CENTURY_IN_DAYS})
    patients = cases.records(seed=2)
    ids = [f"p{row}" for row in range(cases.SIZE)]
    api.predict("records:1", records=patients.known[:40], ids=ids[:40])
    rest = {"model": "records:1", "records": patients.known[40:], "ids": ids[40:]}
    batch = api.ok("POST", "/batches", json=rest)["id"]
    api.finish(batch)
    outcomes = dict(zip(ids[10:], cases.labels(patients)[10:], strict=True))
    api.ok("POST", "/models/records/outcomes", json={"labels": outcomes})
    return [
        "/models/records/logging",
        "/models/records:1/log",
        "/models/records:1/monitor",
        f"/jobs/{batch}",
        f"/jobs/{batch}/result",
    ]


def queue_batch(api):
    """Submit a batch that is still to run. Gives its id, and the reply that it owes."""
    query = cases.rows("abundances", cases.MODELS["abundances"][0].new)
    batch = api.ok("POST", "/batches", json={"model": "abundances:1", **query})
    return batch["id"], api.predict("abundances:1", **query)


def leave_event(api, receiver):
    """Register a webhook, and leave it an event whose delivery has failed."""
    receiver.statuses = [503] * 100
    wanted = {"url": receiver.url, "events": ["alias.moved"]}
    webhook = api.ok("POST", "/webhooks", json=wanted)
    api.ok("PUT", "/models/records/aliases/announced", json={"version": 1})
    _, headers, body = until(lambda: receiver.calls)[0]
    return {
        "id": webhook["id"],
        "secret": webhook["secret"],
        "event_id": headers["webhook-id"],
        "event": json.loads(body),
    }


def fill(site, receiver):
    keys = {
        name: site.run("keys", "create", name, "--role", "admin").stdout.strip()
        for name in ("key", "revoked_key")
    }
    site.run("keys", "revoke", "revoked_key")
    api = site.serve(max_result_seconds=CENTURY_IN_DAYS * 86_400)
    api.headers["Authorization"] = f"Bearer {keys['key']}"
    jobs = {name: api.submit(cases.training_body(name)) for name in cases.MODELS}
    refs = [api.finish(job_id) for job_id in jobs.values()]
    changes = {"operating_point": {"min_specificity": 0.8}, "unclassified_below": 0.7}
    refs.append(api.ok("POST", "/models/matrix-roc:1/derive", json=changes)["model"])
    points, truth = cases.blobs(40, gap=1.5, seed=5)
    site_cohort = {
        "vectors": (points * [1, 10, 0.1, 1] + 50).tolist(),
        "labels": cases.NAMES[truth].tolist(),
    }
    refs.append(
        api.ok(
            "POST",
            "/models/vectors-fsnpc-r:1/recalibrate",
            json=site_cohort | {"coverage": 0.8},
        )["model"]
    )
    api.ok(
        "POST",
        "/models/vectors-fsnpc-r:1/evaluate",
        json=site_cohort | {"save_as": "second-site"},
    )
    pinned = {ref: pin(api, ref) for ref in refs}

    webhook = leave_event(api, receiver)
    paths = [
        "/models/vectors-fsnpc-r:1/evaluations/second-site",
        "/models/matrix-auto:1/predictions",
        "/audit?before=12",
        *use_records(api),
    ]
    calls = []
    for ref in refs:
        name, version = ref.split(":")
        if name not in IN_FOLDER:
            api.ok("DELETE", f"/models/{ref}")
            continue
        api.ok(
            "PUT", f"/models/{name}/aliases/v{version}", json={"version": int(version)}
        )
        paths += [
            f"/jobs/{jobs[name]}",
            f"/models/{ref}",
            f"/models/{ref}/prototypes",
            f"/models/{ref}/report",
        ]
        query = pinned[ref]["answers"]["explained"][0]
        calls.append(("POST", "/predict", {"model": f"{name}@v{version}", **query}))
    api.ok("DELETE", f"/models/{api.train(quick_body(name='deleted'))}")
    calls += [("GET", path, None) for path in paths]
    calls = [(*call, api.ok(call[0], call[1], json=call[2])) for call in calls]
    # These two take other kinds of input under one name, and either may finish first.
    running = slow_body(
        name="pending",
        redefine=True,
        params={"epochs": 1000, "prototypes_per_class": 50},
        validation={"folds": 0},
    )
    waiting = quick_body(name="pending", redefine=True)
    unfinished = [api.submit(running), api.submit(waiting)]
    others = (
        "matrix-covariates",
        "abundances-braycurtis",
        "records-gower",
        "series-dtw",
        "alleles",
        "sequences-edit",
    )
    others += ("spectra", "records-votes")
    queued = [
        api.submit(cases.training_body(name) | {"name": f"queued-{name}"})
        for name in others
    ]
    batch = queue_batch(api)
    api.until_training(unfinished[0])
    assert [api.job(each)["status"] for each in unfinished] == ["running", "queued"]
    api.process.signal_all()
    api.process.wait()
    expected = {
        "calls": calls,
        "exports": [],
        "unfinished_jobs": unfinished,
        "queued_jobs": queued,
        "queued_batches": [batch],
        "webhook": webhook,
    }
    return keys | expected, pinned


def pickled_estimators():
    """Each is pickled by itself, so that one that no longer loads does not hide the
    others.
    """
    found = {}
    for name, estimator, known, labels, new in cases.estimators():
        estimator.fit(known, labels)
        answers = {
            each: np.asarray(getattr(estimator, each)(new)).tolist()
            for each in METHODS
            if hasattr(estimator, each)
        }
        found[name] = pickle.dumps(estimator), new, answers
    return found


def write_folder(stem):
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(Path(folder)) as site,
        Receiver() as receiver,
    ):
        expected, pinned = fill(site, receiver)
        (site.folder / "expected.json").write_text(json.dumps(expected))
        with closing(sqlite3.connect(site.data / "protolvq.db")) as database:
            database.execute("VACUUM INTO ?", [f"{folder}/whole.db"])
        with tarfile.open(f"{stem}.tar.gz", "x:gz") as archive:
            archive.add(site.folder / "whole.db", "data/protolvq.db")
            for name in ("data/storage", "expected.json"):
                archive.add(site.folder / name, name)
    with lzma.open(f"{stem}.exports.json.xz", "xt") as file:
        json.dump(pinned, file)


def write_estimators(stem):
    found = pickled_estimators()
    with lzma.open(f"{stem}.pickles.xz", "xb") as file:
        pickle.dump(found, file)


def write_names(stem):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        names = surface.documented(site.serve(workers=0).ok("GET", "/openapi.json"))
    with gzip.open(f"{stem}.names.json.gz", "xt") as file:
        json.dump(names, file)


if __name__ == "__main__":
    for write in (write_folder, write_estimators, write_names):
        write(Path(__file__).with_name("data") / sys.argv[1])
