"""Services on loopback: in this process, or as real processes."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from protolvq_service.settings import Settings
from protolvq_service.store.audit import Caller
from protolvq_service.store.database import Database
from protolvq_service.store.keys import Keys, Role

from tests.support.commands import run_forked
from tests.support.inline import InlineService

PROTOLVQ = [sys.executable, "-m", "protolvq_service"]
TRAINER = "protolvq_service.jobs.running"
HELPER = "protolvq_service.tasks"
PREDICTOR = "protolvq_service.tasks.predictions"


_claimed_ports = []


def free_port():
    """One that neither a parallel test nor an outgoing connection can take before its
    server binds it.

    It lies below the range that systems give to outgoing connections, and its UDP twin
    is held as the claim.
    """
    while True:
        port, claim = (
            random.SystemRandom().randrange(10_000, 30_000),
            socket.socket(type=socket.SOCK_DGRAM),
        )
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _claimed_ports.append(claim)
            return port


def until(condition, seconds=90, pause=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)


def bytes_of(path):
    """Read by another process, since closing a file here would drop the locks that
    SQLite holds on it.
    """
    return subprocess.run(["cat", path], capture_output=True).stdout


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_and_wait(process):
    """Its parent sees it as running until its last thread is gone, and would use it."""

    def has_ended():
        with suppress(psutil.NoSuchProcess):
            return not is_alive(process) and process.num_threads() <= 1
        return True

    with suppress(psutil.NoSuchProcess):
        process.kill()
    until(has_ended)


@contextmanager
def frozen(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


class Process(psutil.Popen):
    """The leader of a process group of its own."""

    def __init__(self, command, environment, log):
        with log.open("ab") as output:
            super().__init__(
                command,
                env=environment,
                stdout=output,
                stderr=output,
                stdin=subprocess.DEVNULL,
                process_group=0,
            )

    def signal_all(self, number=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def members(self, word):
        """The descendants that have this word in their command line."""
        return [
            each
            for each in self.children(recursive=True)
            if is_alive(each) and word in each.cmdline()
        ]

    def member(self, word):
        return until(lambda: self.members(word))[0]

    def stop(self, number=signal.SIGTERM):
        """The exit code, once every descendant has gone too."""
        family = self.children(recursive=True)
        self.send_signal(number)
        code = self.wait(90)
        until(lambda: not any(map(is_alive, family)))
        return code


class Api(httpx.Client):
    def __init__(self, process, port):
        self.process, self.port, self.url = process, port, f"http://127.0.0.1:{port}"
        super().__init__(base_url=self.url, timeout=300)

    def ok(self, method, path, **arguments):
        response = self.request(method, path, **arguments)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def send_only(self, head, body=b""):
        """A connection on which a request has been sent, and nothing read."""
        link = socket.create_connection(("127.0.0.1", self.port), timeout=200)
        link.sendall(f"{head}\r\nHost: 127.0.0.1\r\n\r\n".encode() + body)
        return link

    def submit(self, body):
        return self.ok("POST", "/train", json=body)["id"]

    def job(self, job_id, wait=0):
        return self.ok("GET", f"/jobs/{job_id}", params={"wait": wait})

    def finish(self, job_id):
        job = self.job(job_id, wait=280)
        assert job["status"] == "succeeded", job
        return job["model"]

    def train(self, body):
        return self.finish(self.submit(body))

    def until_training(self, job_id):
        until(
            lambda: (
                (job := self.job(job_id))["status"] == "running"
                and job["progress"]["stage"] != "starting"
            ),
            200,
        )

    @contextmanager
    def hold_job(self, body, trainer):
        """A job that is running for as long as the block lasts, however fast the
        machine: its trainer is suspended.
        """
        with frozen(trainer):
            job_id = self.submit(body)
            until(lambda: self.job(job_id)["status"] == "running", 200)
            yield job_id

    def predict(self, model, **fields):
        return self.ok("POST", "/predict", json={"model": model, **fields})

    def versions(self, name):
        return sorted(
            each["version"]
            for each in self.ok("GET", "/models", params={"name": name, "limit": 1000})[
                "models"
            ]
        )


class Site:
    """One database and storage, and the processes started on them."""

    def __init__(self, folder, environment=None):
        self.folder, self.data, self.log = folder, folder / "data", folder / "log"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PROTOLVQ_", "AWS_"))
        }
        self.environment = (
            inherited | {"PROTOLVQ_DATA_DIR": str(self.data)} | (environment or {})
        )
        self.processes, self.clients, self.inline = [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for client in self.clients:
            client.close()
        for service in self.inline:
            service.stop()
        for process in self.processes:
            if process.poll() is None:
                process.signal_all()
                process.wait()

    def _environment(self, settings):
        return self.environment | {
            f"PROTOLVQ_{name.upper()}": str(value) for name, value in settings.items()
        }

    def start(self, *arguments, within=(), log=None, **settings):
        self.processes.append(
            Process(
                [*within, *PROTOLVQ, *arguments],
                self._environment(settings),
                log or self.log,
            )
        )
        return self.processes[-1]

    def serve(self, *flags, port=None, **settings):
        port = port or free_port()
        self.clients.append(
            api := Api(
                self.start("serve", "--port", str(port), *flags, **settings), port
            )
        )
        until(
            lambda: (
                api.process.poll() is not None or api.get("/health/live").is_success
            ),
            200,
        )
        assert api.process.poll() is None, self.log.read_text()
        return api

    def serve_inline(self, **settings):
        """Quick to start. Use `serve` only where the processes are the subject."""
        self.inline.append(service := InlineService(self.settings(**settings)))
        self.clients.append(api := Api(service, service.port))
        return api

    def key(self, role, name=None):
        """The header of a new key."""
        (database := self.database()).migrate()
        secret = Keys(database).create(
            name or f"{role}-key", Role(role), Caller("test", "test")
        )
        database.engine.dispose()
        return {"Authorization": f"Bearer {secret}"}

    def run(self, *arguments, **settings):
        return run_forked(
            list(map(str, arguments)), self._environment(settings), timeout=300
        )

    def settings(self, **changes):
        url = self.environment.get("PROTOLVQ_DATABASE_URL")
        return Settings(data_dir=self.data, database_url=url, **changes)

    def database(self):
        self.settings().make_data_dir()
        return Database(self.settings())

    def assert_only_models_remain(self, api):
        count = api.ok("GET", "/models")["total"]
        until(
            lambda: (
                len(files := self.files()) == count
                and all(path.endswith("model.joblib") for path in files)
            )
        )

    def files(self):
        """Stored and uploaded files, which leaves out the database's."""
        return sorted(
            str(Path(root, name).relative_to(self.data))
            for root, _, names in os.walk(self.data)
            for name in names
            if ".db" not in name
        )
