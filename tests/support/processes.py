"""Real processes on loopback: the service, PostgreSQL and an S3 server."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

PROTOLVQ = [sys.executable, "-m", "protolvq_service"]


_claimed_ports = []


def free_port():
    """One that neither a parallel test nor an outgoing connection can take before its server binds it.

    It lies below the range that systems give to outgoing connections, and its UDP twin is held as the claim.
    """
    while True:
        port, claim = random.SystemRandom().randrange(10_000, 30_000), socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _claimed_ports.append(claim)
            return port


def until(condition, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Process(psutil.Popen):
    """The leader of a process group of its own."""

    def __init__(self, command, environment, log):
        with log.open("ab") as output:
            super().__init__(
                command, env=environment, stdout=output, stderr=output, stdin=subprocess.DEVNULL, process_group=0
            )

    def signal_all(self, number=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def member(self, word):
        """The descendant that has this word in its command line."""
        return until(
            lambda: next(
                (each for each in self.children(recursive=True) if is_alive(each) and word in each.cmdline()), None
            )
        )

    def stop(self, number=signal.SIGTERM):
        """The exit code, once every descendant has gone too."""
        family = self.children(recursive=True)
        self.send_signal(number)
        code = self.wait(40)
        until(lambda: not any(map(is_alive, family)), 30)
        return code


class Api(httpx.Client):
    def __init__(self, process, port):
        self.process, self.port, self.url = process, port, f"http://127.0.0.1:{port}"
        super().__init__(base_url=self.url, timeout=300)

    def ok(self, method, path, **arguments):
        response = self.request(method, path, **arguments)
        assert response.is_success, response.text
        return response.json() if response.content else None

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
        until(lambda: (job := self.job(job_id))["status"] == "running" and job["progress"]["stage"] != "starting", 200)

    def predict(self, model, **fields):
        return self.ok("POST", "/predict", json={"model": model, **fields})

    def versions(self, name):
        return sorted(
            each["version"] for each in self.ok("GET", "/models", params={"name": name, "limit": 1000})["models"]
        )


class Site:
    """One database and storage, and the processes started on them."""

    def __init__(self, folder, environment=None):
        self.folder, self.data, self.log = folder, folder / "data", folder / "log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PROTOLVQ_", "AWS_"))}
        self.environment = inherited | {"PROTOLVQ_DATA_DIR": str(self.data)} | (environment or {})
        self.processes, self.clients = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self.clients:
            client.close()
        for process in self.processes:
            if process.poll() is None:
                process.signal_all()
                process.wait()

    def _environment(self, settings):
        return self.environment | {f"PROTOLVQ_{name.upper()}": str(value) for name, value in settings.items()}

    def start(self, *arguments, **settings):
        self.processes.append(Process([*PROTOLVQ, *arguments], self._environment(settings), self.log))
        return self.processes[-1]

    def serve(self, port=None, **settings):
        port = port or free_port()
        self.clients.append(api := Api(self.start("serve", "--port", str(port), **settings), port))
        until(lambda: api.process.poll() is not None or api.get("/health/live").is_success, 200)
        assert api.process.poll() is None, self.log.read_text()
        return api

    def run(self, *arguments, **settings):
        command = [*PROTOLVQ, *map(str, arguments)]
        return subprocess.run(command, env=self._environment(settings), capture_output=True, text=True, timeout=300)

    def files(self):
        """Stored and uploaded files, which leaves out the database's."""
        return sorted(
            str(Path(root, name).relative_to(self.data))
            for root, _, names in os.walk(self.data)
            for name in names
            if ".db" not in name
        )


class Postgres:
    @staticmethod
    def programs():
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
        return found[-1] and Path(found[-1]).resolve().parent

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def run(self, program, *arguments):
        subprocess.run(
            [self.programs() / program, *arguments],
            cwd=self.folder,
            user=self.user,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        server, name = f"postgresql://postgres@127.0.0.1:{self.port}", f"db_{uuid.uuid4().hex}"
        with closing(psycopg.connect(f"{server}/postgres", autocommit=True)) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


class S3:
    """SeaweedFS. Every client is given its endpoint and keys, so none looks for a cloud's."""

    KEYS = (("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test"))

    def __init__(self, folder):
        self.folder = folder
        parts = ("master", "volume", "filer", "s3")
        self.ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        self.url = f"http://127.0.0.1:{self.ports['s3.port']}"

    def _bucket(self):
        options = {"endpoint": self.url, "access_key_id": "test", "secret_access_key": "test", "region": "us-east-1"}
        return S3Store("models", client_options={"allow_http": True}, retry_config={"max_retries": 0}, **options)

    def _takes_writes(self):
        # A folder under /buckets is a bucket.
        httpx.post(f"http://127.0.0.1:{self.ports['filer.port']}/buckets/models/", files={"file": ("made", b"")})
        with suppress(BaseError, FileNotFoundError):
            return self._bucket().put("up", bytes(100_000))

    def start(self):
        command = ["weed", "server", "-s3", f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100", "-s3.port.iceberg=0"]
        command += [f"-{name}={port}" for name, port in self.ports.items()]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **dict(self.KEYS)}
        self.process = Process(command, environment, self.folder / "log")
        until(self._takes_writes)

    def close(self):
        self.process.signal_all()
        self.process.wait()

    def environment(self):
        place = {"PROTOLVQ_STORAGE_URL": f"s3://models/{uuid.uuid4().hex}", "AWS_ENDPOINT_URL": self.url}
        return place | dict(self.KEYS) | {"AWS_REGION": "us-east-1"}

    def keys(self, environment):
        return self._bucket().list(environment["PROTOLVQ_STORAGE_URL"].removeprefix("s3://models/")).collect()
