"""Real services on loopback: PostgreSQL, PgBouncer and an S3 server."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.processes import Process, free_port, until


class Postgres:
    @staticmethod
    def programs():
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [
            shutil.which("initdb")
        ]
        return found[-1] and Path(found[-1]).resolve().parent

    def __init__(self, namespace=None, address="127.0.0.1"):
        """Only the user postgres needs no password.

        In a network `namespace`, it listens on `address` there.
        """
        self.folder, self.port, self.address = (
            Path(tempfile.mkdtemp()),
            free_port(),
            address,
        )
        self.within = ["ip", "netns", "exec", namespace] if namespace else []
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            shutil.chown(self.folder, "postgres")
            self.within += [
                "setpriv",
                "--reuid=postgres",
                "--regid=postgres",
                "--clear-groups",
            ]
        self.query = f"?host={self.folder}" if namespace else ""
        self.run(
            "initdb",
            "-D",
            "data",
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        )
        rules = [
            "local all all trust",
            "host all postgres all trust",
            "host all all all scram-sha-256",
        ]
        (self.folder / "data/pg_hba.conf").write_text("\n".join(rules))
        self.start()

    def run(self, program, *arguments):
        command = [*self.within, self.programs() / program, *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = (
            f"-p {self.port} -c listen_addresses={self.address} -k {self.folder} -c "
            "fsync=off"
        )
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@{self.address}:{self.port}/{database}{self.query}"

    def execute(self, statement, database="postgres"):
        link = psycopg.connect(
            host=str(self.folder),
            port=self.port,
            user="postgres",
            dbname=database,
            autocommit=True,
        )
        with closing(link):
            cursor = link.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := f'db_{uuid.uuid4().hex}')}")
        return self.url(name)


class PgBouncer:
    """In transaction mode, the strictest.

    It changes the server connection between any two transactions.
    """

    def __init__(self, postgres):
        self.port, folder = free_port(), Path(tempfile.mkdtemp(dir=postgres.folder))
        folder.chmod(0o755)
        (folder / "users").write_text('"postgres" ""\n')
        (folder / "settings.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users\npool_mode = transaction\n"
            "server_round_robin = 1\n"
        )
        self.process = Process(
            [*postgres.within, "pgbouncer", folder / "settings.ini"],
            os.environ,
            folder / "log",
        )
        until(lambda: "process up" in (folder / "log").read_text())

    def close(self):
        self.process.signal_all()
        self.process.wait()


class S3:
    """SeaweedFS.

    Every client is given its endpoint and keys, so none looks for a cloud's.
    """

    KEYS = (("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test"))

    def __init__(self, folder):
        self.folder = folder
        parts = ("master", "volume", "filer", "s3")
        self.ports = {
            f"{part}.port{kind}": free_port()
            for part in parts
            for kind in ("", ".grpc")
        }
        self.url = f"http://127.0.0.1:{self.ports['s3.port']}"

    def _bucket(self):
        options = {
            "endpoint": self.url,
            "access_key_id": "test",
            "secret_access_key": "test",
            "region": "us-east-1",
        }
        return S3Store(
            "models",
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
            **options,
        )

    def _takes_writes(self):
        # A folder under /buckets is a bucket.
        httpx.post(
            f"http://127.0.0.1:{self.ports['filer.port']}/buckets/models/",
            files={"file": ("made", b"")},
        )
        with suppress(BaseError, FileNotFoundError):
            return self._bucket().put("up", bytes(100_000))

    def start(self):
        command = [
            "weed",
            "server",
            "-s3",
            f"-dir={self.folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
        ]
        command += [
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=100",
            "-s3.port.iceberg=0",
        ]
        command += [f"-{name}={port}" for name, port in self.ports.items()]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            **dict(self.KEYS),
        }
        self.process = Process(command, environment, self.folder / "log")
        until(self._takes_writes)

    def close(self):
        self.process.signal_all()
        self.process.wait()

    def _curl(self, path, *arguments):
        """obstore has no calls for buckets, and curl can sign a request."""
        command = [
            "curl",
            "--fail",
            "--silent",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            "test:test",
        ]
        command += [
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            *arguments,
            f"{self.url}/{path}",
        ]
        return subprocess.check_output(command, text=True)

    def make_versioned_bucket(self, name):
        self._curl(name, "--request", "PUT")
        enabled = (
            "<VersioningConfiguration><Status>Enabled</Status>"
            "</VersioningConfiguration>"
        )
        self._curl(
            f"{name}?versioning=",
            "--request",
            "PUT",
            "--header",
            "Content-Type: text/xml",
            "--data",
            enabled,
        )
        assert "Enabled" in self._curl(f"{name}?versioning=")

    def count_versions(self, bucket):
        listed = self._curl(f"{bucket}?versions=")
        return listed.count("<Version>") + listed.count("<DeleteMarker>")

    def environment(self):
        place = {
            "PROTOLVQ_STORAGE_URL": f"s3://models/{uuid.uuid4().hex}",
            "AWS_ENDPOINT_URL": self.url,
        }
        return place | dict(self.KEYS) | {"AWS_REGION": "us-east-1"}

    def keys(self, environment):
        return (
            self._bucket()
            .list(environment["PROTOLVQ_STORAGE_URL"].removeprefix("s3://models/"))
            .collect()
        )
