"""Jobs of every kind, batches and webhooks under random kills, while logged predictions
flow. Not part of CI.
"""

import argparse
import random
import signal
import tempfile
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa
from protolvq_service import Client, ServiceError
from protolvq_service.store import Store
from protolvq_service.store.tables import entries

from benchmarks.forks import Forks
from tests.support.data import keyed_rows, matrix_body, vector_body
from tests.support.models import built
from tests.support.processes import Site, free_port, is_alive, until
from tests.support.receiver import Receiver
from tests.support.services import Postgres
from tests.support.signals import bumps, mutants
from tests.support.spectra import spectra
from tests.support.tables import abundance_body, record_body

KILLS_PER_JOB, JOBS_AT_ONCE, BATCH_ROWS = 10, 4, 12_000
# "child" is any trainer or helper.
TARGETS = ["api", "one", "two", "child", "child", "child"] * 4 + ["everything"]
# A job may be hit any number of times, and must still not be given up.
SETTINGS = {
    "PROTOLVQ_WORKER_TIMEOUT_SECONDS": "2",
    "PROTOLVQ_MAX_JOB_STARTS": "1000",
    "PROTOLVQ_JOB_THREADS": "1",
}


def training_bodies():
    (series, series_labels), (sequences, sequence_labels) = bumps(20), mutants(20)
    bodies = {
        "dissimilarities": matrix_body(),
        "vectors": vector_body(),
        "abundances": abundance_body(30, metric="braycurtis"),
        "records": record_body(40, metric="gower"),
        "series": {"series": series, "labels": series_labels, "metric": "dtw"},
        "sequences": {
            "sequences": sequences,
            "labels": sequence_labels,
            "metric": "edit",
        },
        "spectra": {"spectra": spectra(12, points=1500), "labels": [1, 0] * 6},
    }
    quick = {
        "algorithm": "mroc-lvq",
        "params": {"prototypes_per_class": 2, "sigma": 0.1},
        "validation": {"folds": 2},
    }
    return {kind: body | quick | {"name": kind} for kind, body in bodies.items()}


BODIES = training_bodies()


class Soak:
    def __init__(self, site, forks, receiver, kills, seconds):
        self.receiver, self.batches, self.sent = receiver, [], []
        self.site, self.forks, self.wanted_kills, port = site, forks, kills, free_port()
        self.store, self.client = (
            Store(site.settings()),
            Client(f"http://127.0.0.1:{port}", retries=0, timeout=120),
        )
        self.commands = {
            "api": ["serve", "--workers", "0", "--port", str(port)],
            "one": ["worker"],
            "two": ["worker"],
        }
        self.running = {name: self.start(name) for name in self.commands}
        self.kills, self.answers, self.jobs, self.kills_in_mid_job = (
            Counter(),
            Counter(),
            [],
            0,
        )
        self.killing_ended, self.last_kill_at = (
            threading.Event(),
            time.monotonic() + seconds,
        )

    def start(self, name):
        return self.forks.start(self.commands[name], self.site.environment)

    def insist(self, call):
        while True:
            assert time.monotonic() < self.last_kill_at + 600, (
                "the soak ran out of time"
            )
            try:
                return call()
            except ServiceError as error:
                if error.status not in (None, 503):
                    raise
                time.sleep(0.2)

    def answer(self, ref, ids=None):
        kind = ref.partition(":")[0]
        rows = (
            keyed_rows(BODIES[kind])
            if kind == "dissimilarities"
            else BODIES[kind][kind][:3]
        )
        return [
            each.responsibilities
            for each in self.client.predict(ref, ids=ids, **{kind: rows}).predictions
        ]

    def keep_predicting(self, expected):
        while not self.killing_ended.wait(1):
            kind, ids = (
                random.choice(list(expected)),
                [uuid.uuid4().hex for _ in range(3)],
            )
            try:
                self.answers[
                    "right" if self.answer(kind, ids) == expected[kind] else "wrong"
                ] += 1
                self.sent += ids
            except ServiceError as error:
                self.answers[
                    "unanswered" if error.status in (None, 503) else "wrong"
                ] += 1

    def count(self, *statuses):
        return self.store.jobs.page(1, 0, statuses).total

    def keep_submitting(self):
        for number in count():
            while (
                self.count("queued", "running") >= JOBS_AT_ONCE
                and not self.killing_ended.is_set()
            ):
                time.sleep(0.2)
            if self.killing_ended.is_set():
                return
            if number % 4 == 3:
                rows, ids = (
                    np.resize(BODIES["vectors"]["vectors"], (BATCH_ROWS, 4)),
                    [f"{number}/{row}" for row in range(BATCH_ROWS)],
                )
                submit = partial(
                    self.client.submit_batch,
                    "vectors:1",
                    idempotency_key=str(number),
                    vectors=rows,
                    ids=ids,
                )
                self.batches.append(self.insist(submit).id)
                continue
            body = list(BODIES.values())[number % len(BODIES)]
            self.jobs.append(
                self.insist(
                    lambda n=number, b=body: self.client.submit(
                        idempotency_key=str(n), **b
                    )
                ).id
            )

    def kill(self, rng):
        """Counts only a kill that hit a living process."""
        target, is_in_mid_job = rng.choice(TARGETS), self.count("running") > 0
        if target == "child":
            own = {process.pid for process in self.running.values()}
            try:
                rng.choice(
                    [
                        each
                        for each in self.forks.process.children()
                        if each.pid not in own
                    ]
                ).kill()
            except (IndexError, psutil.NoSuchProcess):
                return
        for name in (name for name in self.running if target in (name, "everything")):
            assert self.running[name].poll() is None, f"{name} died by itself"
            self.running[name].kill()
            self.running[name].communicate()
            self.running[name] = self.start(name)
        self.kills["worker" if target in ("one", "two") else target] += 1
        self.kills_in_mid_job += is_in_mid_job
        if self.kills.total() % 50 == 0:
            print(f"{self.kills.total()} kills, {len(self.jobs)} jobs", flush=True)

    def run(self):
        rng = random.Random(0)
        refs = {
            kind: self.insist(lambda b=body: self.client.train(**b)).model
            for kind, body in BODIES.items()
        }
        for kind in refs:
            self.client.start_logging(kind, 1)
        self.client.create_webhook(self.receiver.url, ["job.succeeded"])
        expected = {kind: self.answer(ref) for kind, ref in refs.items()}
        threading.Thread(
            target=self.keep_predicting, args=[expected], daemon=True
        ).start()
        (
            submitter := threading.Thread(target=self.keep_submitting, daemon=True)
        ).start()
        while (
            self.kills.total() < self.wanted_kills
            and time.monotonic() < self.last_kill_at
        ):
            time.sleep(rng.uniform(0, 0.4))
            # Kills keep pace with the jobs, or on a slow machine they would hit only
            # processes that are starting.
            if self.kills.total() < KILLS_PER_JOB * (
                self.count("succeeded", "failed") - len(refs) + 1
            ):
                self.kill(rng)
        self.killing_ended.set()
        submitter.join()
        until(lambda: not self.count("queued", "running"), 600)
        self.check(
            [self.insist(lambda job=job: self.client.job(job)) for job in self.jobs],
            expected,
        )

    def check_in_use(self):
        with self.store.database.read() as connection:
            logged = Counter(
                connection.scalars(
                    sa.select(entries.c.object_id).where(
                        entries.c.object_id.is_not(None)
                    )
                )
            )
        answered = [
            each.id
            for job in self.batches
            for each in self.client.result(job).predictions
        ]
        assert len(set(answered)) == len(answered) == BATCH_ROWS * len(self.batches), (
            "a batch lost or doubled a row"
        )
        assert logged.keys() >= {*answered, *self.sent}, (
            "an answer that was sent is not in the log"
        )
        assert set(logged.values()) == {1}, "an entry was doubled"
        until(
            lambda: (
                {each["id"] for each in self.receiver.events("job.succeeded")}
                >= {*self.jobs, *self.batches}
            )
        )
        events = {
            headers["webhook-id"] for _, headers, body in self.receiver.calls if body
        }
        assert len(events) == len(self.jobs) + len(self.batches), "an event was doubled"
        print(
            f"{len(self.batches)} batches, {len(logged)} entries, {len(events)} events"
        )

    def check(self, jobs, expected):
        models = list(self.client.models())
        print(
            f"{self.kills.total()} kills, {self.kills_in_mid_job} of them while a job "
            f"ran: {dict(self.kills)}"
        )
        print(f"jobs: {dict(Counter((job.name, job.status) for job in jobs))}")
        print(
            f"starts of jobs: {self.site.log.read_text().count('job started')}; "
            f"predictions: {dict(self.answers)}"
        )
        assert [job.error for job in jobs if job.status != "succeeded"] == [], (
            "a job was lost"
        )
        assert (
            len({job.model for job in jobs}) == len(jobs) == len(models) - len(BODIES)
        ), "a job was doubled"
        assert self.answers["right"] > 0 == self.answers["wrong"]
        assert all(self.answer(each.model) == expected[each.name] for each in models)
        self.check_in_use()
        until(
            lambda: (
                sum(
                    not path.startswith("storage/results") for path in self.site.files()
                )
                == len(models)
            )
        )
        for process in self.running.values():
            process.send_signal(signal.SIGTERM)
        until(lambda: not any(map(is_alive, self.forks.process.children())))
        print("None lost, none doubled, no wrong answer, no orphaned process or file.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument(
        "--seconds", type=float, default=3600, help="after which no more is killed"
    )
    arguments = parser.parse_args()
    # Loads every kind's modules and kernels, for the forked processes to inherit.
    for body in BODIES.values():
        built(body)
    with ExitStack() as stack:
        environment = dict(SETTINGS)
        if arguments.postgresql:
            environment["PROTOLVQ_DATABASE_URL"] = stack.enter_context(
                closing(Postgres())
            ).new_database()
        site = Site(
            Path(stack.enter_context(tempfile.TemporaryDirectory())), environment
        )
        forks = stack.enter_context(closing(Forks(site.folder, site.log)))
        try:
            Soak(
                site,
                forks,
                stack.enter_context(Receiver(503, 503)),
                arguments.kills,
                arguments.seconds,
            ).run()
        except BaseException:
            print(
                *[
                    line
                    for line in site.log.read_text().splitlines()
                    if '"info"' not in line
                ][-30:],
                sep="\n",
            )
            raise
