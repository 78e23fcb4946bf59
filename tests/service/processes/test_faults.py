"""Lose nothing: real processes are killed, frozen and stopped.

The tests share one service for each database.
"""

import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.data import quick_body, slow_body
from tests.support.fixtures import DATABASES, new_site
from tests.support.processes import TRAINER, frozen, is_alive, until

pytestmark = pytest.mark.faults


class Victim:
    """A supervised service that gives a job up at its second death, so that one death
    too many shows at once.
    """

    def __init__(self, site):
        self.site, self.api = site, None

    def serve(self):
        if self.api is None or self.api.process.poll() is not None:
            self.api = self.site.serve()
        return self.api

    def logged(self, words):
        return self.site.log.read_text().count(words)

    def hold_job(self, name):
        self.api.train(quick_body())
        return self.api.hold_job(
            quick_body(name=name), self.api.process.member(TRAINER)
        )


@pytest.fixture(scope="module")
def victims(request, tmp_path_factory):
    started = {}

    def get(database):
        if database not in started:
            folder = tmp_path_factory.mktemp("victim")
            started[database] = Victim(
                new_site(
                    request,
                    database,
                    folder,
                    worker_timeout_seconds=3,
                    max_job_starts=2,
                )
            )
        return started[database]

    yield get
    for each in started.values():
        each.site.close()


@pytest.fixture(params=DATABASES)
def victim(request, victims):
    chosen = victims(request.param)
    chosen.serve()
    yield chosen
    if chosen.api.process.poll() is None:
        chosen.site.assert_only_models_remain(chosen.api)


on_sqlite = pytest.mark.parametrize("victim", ["sqlite"], indirect=True)


@pytest.mark.parametrize(
    ("name", "word"), [("api", "serve"), ("worker", "worker"), ("trainer", TRAINER)]
)
def test_killing_any_process_loses_no_job_and_doubles_none(victim, name, word):
    api = victim.api
    with victim.hold_job(name) as job_id:
        process = api.process.member(word)
        orphans = process.children()
        process.kill()
    until(lambda: api.job(job_id)["status"] not in ("queued", "running"), 400)
    assert api.finish(job_id) == f"{name}:1"
    assert api.versions(name) == [1]
    until(lambda: not any(map(is_alive, orphans)))


def test_another_worker_takes_over_and_a_frozen_one_publishes_no_second_version(victim):
    api, first = victim.api, victim.api.process.member("worker")
    # The supervisor too, or it would replace the worker.
    with frozen(api.process), victim.hold_job("shared") as job_id:
        # Frozen between transactions, or it would hold SQLite's one write lock.
        while (
            first.suspend()
            or api.put("/models/none/aliases/x", json={"version": 1}).status_code != 404
        ):
            first.resume()
        second = victim.site.start("worker")
        assert api.finish(job_id) == "shared:1"
        assert second.stop() == 0
        first.resume()
    api.train(quick_body())
    assert is_alive(first)
    assert api.versions("shared") == [1]


def test_cancelling_queued_and_running_jobs_publishes_nothing_and_frees_the_worker(
    victim,
):
    api = victim.api
    running, queued = (
        api.submit(slow_body(name="cancelled")),
        api.submit(quick_body(name="cancelled")),
    )
    api.until_training(running)
    assert api.job(queued, wait=0.2)["status"] == "queued"
    assert "cancelled" in api.get("/").text
    for job_id in (queued, running, running):
        assert api.ok("POST", f"/jobs/{job_id}/cancel")["status"] == "cancelled"
    api.train(quick_body())
    assert api.versions("cancelled") == []
    until(
        lambda: (
            not any(path.startswith("storage/inputs") for path in victim.site.files())
        )
    )


@on_sqlite
def test_readiness_sees_a_locked_database_and_a_frozen_worker_is_replaced(victim):
    api, worker = victim.api, victim.api.process.member("worker")
    api.train(quick_body())

    def is_locked():
        with closing(
            sqlite3.connect(victim.site.data / "protolvq.db", timeout=1)
        ) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    def freeze_in_a_transaction():
        worker.suspend()
        return (holds_write_lock(worker) and is_locked()) or worker.resume()

    with frozen(api.process):
        until(freeze_in_a_transaction, 200, pause=0.0002)
        assert (
            api.get("/health/ready").status_code,
            api.get("/health/live").status_code,
        ) == (503, 200)
    until(lambda: not is_alive(worker))
    until(lambda: api.get("/health/ready").is_success)
    assert victim.logged("killing a frozen process") == 1
    api.train(quick_body())


def holds_write_lock(process):
    """In WAL mode, SQLite's writer locks byte 120 of the shared-memory file."""
    with open("/proc/locks") as locks:  # noqa: PTH123
        return any(
            line.split()[3:5] + line.split()[6:7] == ["WRITE", str(process.pid), "120"]
            for line in locks
        )


def test_a_job_that_always_kills_its_worker_fails_and_the_next_runs(victim):
    api, before = victim.api, victim.logged("job started")
    poison = api.submit(slow_body())
    for start in (1, 2):
        until(lambda start=start: victim.logged("job started") == before + start, 400)
        api.process.member("worker").kill()
    job = api.job(poison, wait=280)
    assert (job["status"], "worker died each of the 2 times" in job["error"]) == (
        "failed",
        True,
    )
    api.train(quick_body())


def test_clean_restarts_never_count_against_a_job(victim):
    api = victim.api
    running, queued = api.submit(slow_body()), api.submit(quick_body())
    for _ in range(2):
        api.until_training(running)
        worker, clean_exits = (
            api.process.member("worker"),
            victim.logged('"exit_code":0'),
        )
        family = [worker, *worker.children()]
        with frozen(api.process):
            worker.terminate()
            until(lambda family=family: not any(map(is_alive, family)))
            assert api.job(running)["status"] == "queued"
        until(
            lambda clean_exits=clean_exits: victim.logged('"exit_code":0') > clean_exits
        )
    api.until_training(running)
    api.ok("POST", f"/jobs/{running}/cancel")
    assert api.process.stop() == 0
    victim.serve().finish(queued)
    assert not victim.logged("Traceback")


def test_killing_everything_loses_no_job(victim):
    with victim.hold_job("everything") as held:
        jobs = [held, victim.api.submit(quick_body(name="everything"))]
        victim.api.process.signal_all()
        victim.api.process.wait()
    api = victim.serve()
    assert sorted(map(api.finish, jobs)) == ["everything:1", "everything:2"]
    victim.site.assert_only_models_remain(api)


def test_finished_workflows_are_pruned_and_their_jobs_stay(victim):
    api, database = victim.api, victim.site.database()
    api.finish(job_id := api.submit(quick_body()))

    def workflows():
        with database.read() as connection:
            table = "workflow_status" if database.is_sqlite else "dbos.workflow_status"
            return connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar()

    until(lambda: workflows() == 0)
    assert api.job(job_id)["status"] == "succeeded"


def test_ctrl_c_or_the_supervisors_death_stops_every_process(victim):
    process = victim.api.process
    family = process.children(recursive=True)
    process.signal_all(signal.SIGINT)
    assert process.wait(90) == 0
    until(lambda: not any(map(is_alive, family)))
    assert not victim.logged("Traceback")
    # Killed at once: the API and the worker must notice even while they start.
    process = victim.site.start("serve", "--port", str(victim.api.port))
    process.member("worker")
    assert process.stop(signal.SIGKILL) == -signal.SIGKILL
