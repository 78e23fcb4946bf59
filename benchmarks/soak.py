"""200 jobs under at least 50 random kills, while predictions flow. Bounded in count and time; not part of CI."""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
from protolvq_service import Client, ServiceError

from tests.support.data import keyed_rows, matrix_body
from tests.support.processes import Site, free_port, is_alive, until
from tests.support.services import Postgres

JOBS, KILLS, VARIANTS, SECONDS = 200, 50, 4, 1800
ROWS = keyed_rows(matrix_body())


def body(number):
    return matrix_body(seed=number % VARIANTS, name=f"variant-{number % VARIANTS}")


class Soak:
    def __init__(self, site):
        self.site, self.port = site, free_port()
        self.client = Client(f"http://127.0.0.1:{self.port}", retries=0, timeout=60)
        self.commands = {
            "api": ("serve", "--workers", "0", "--port", str(self.port)),
            "one": ("worker",),
            "two": ("worker",),
        }
        self.running = {name: site.start(*command) for name, command in self.commands.items()}
        self.kills, self.answers, self.seen = Counter(), Counter(), set()
        self.finished, self.deadline = threading.Event(), time.monotonic() + SECONDS

    def insist(self, call):
        while True:
            assert time.monotonic() < self.deadline, "the soak ran out of time"
            try:
                return call()
            except ServiceError as error:
                if error.status not in (None, 503):
                    raise
                time.sleep(0.2)

    def predict(self, expected):
        while not self.finished.wait(0.05) and time.monotonic() < self.deadline:
            name = random.choice(list(expected))
            with suppress(ServiceError):
                self.answers[
                    "right"
                    if self.client.predict(name, dissimilarities=ROWS).predictions == expected[name]
                    else "wrong"
                ] += 1

    def kill(self, rng):
        target = rng.choice(["api", "api", "one", "two", "child", "child", "everything"])
        children = [child for process in self.running.values() for child in process.children()]
        self.seen.update(children)
        self.kills[{"one": "worker", "two": "worker"}.get(target, target)] += 1
        if target == "child" and children:
            with suppress(psutil.NoSuchProcess):
                rng.choice(children).kill()
        for name, process in self.running.items():
            if target in (name, "everything"):
                process.kill()
                process.wait()
                self.running[name] = self.site.start(*self.commands[name])

    def run(self):
        rng, client = random.Random(0), self.client
        refs = [self.insist(lambda n=n: client.train(**body(n))).model for n in range(VARIANTS)]
        expected = {ref.split(":")[0]: client.predict(ref, dissimilarities=ROWS).predictions for ref in refs}
        threading.Thread(target=self.predict, args=[expected], daemon=True).start()
        jobs = []

        def submit_all():
            for number in range(JOBS):
                until(lambda number=number: self.kills.total() >= number * KILLS // JOBS, SECONDS)
                jobs.append(
                    self.insist(lambda number=number: client.submit(idempotency_key=str(number), **body(number))).id
                )

        (submitter := threading.Thread(target=submit_all, daemon=True)).start()
        while submitter.is_alive() or self.kills.total() < KILLS:
            time.sleep(rng.uniform(1, 6))
            self.kill(rng)
        ended = [self.insist(lambda job=job: client.job(job, wait=50)) for job in jobs for _ in range(3)][2::3]
        self.finished.set()
        self.check(ended, expected)

    def check(self, jobs, expected):
        models = list(self.client.models())
        print(
            "kills",
            dict(self.kills),
            "jobs",
            dict(Counter(job.status for job in jobs)),
            "predictions",
            dict(self.answers),
        )
        assert [job.error for job in jobs if job.status != "succeeded"] == [], "a job was lost"
        assert len({job.model for job in jobs}) == JOBS == len(models) - VARIANTS, "a job was doubled"
        assert self.answers["right"] > 0 == self.answers["wrong"]
        assert all(
            self.client.predict(each.model, dissimilarities=ROWS).predictions == expected[each.name] for each in models
        )
        until(lambda: len(self.site.files()) == len(models), 60)
        for process in self.running.values():
            process.stop()
        assert not any(map(is_alive, self.seen)), "a process was orphaned"
        print("None lost, none doubled, no wrong answer, no orphaned process or file.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    with ExitStack() as stack:
        environment = {}
        if parser.parse_args().postgresql:
            environment["PROTOLVQ_DATABASE_URL"] = stack.enter_context(closing(Postgres())).new_database()
        Soak(stack.enter_context(Site(Path(stack.enter_context(tempfile.TemporaryDirectory())), environment))).run()
