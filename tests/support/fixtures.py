"""Servers and sites that tests share."""

import os
import shutil
from contextlib import closing

import pytest

from tests.support.data import matrix_body, vector_body
from tests.support.processes import S3, Postgres, Site

DATABASES = ["sqlite", "postgresql"]


def require(found, program):
    """CI installs every program, so a missing one is a fault there."""
    if not found:
        (pytest.fail if os.environ.get("PROTOLVQ_TEST_EVERYTHING") else pytest.skip)(f"{program} is not installed")
    return found


@pytest.fixture(scope="session")
def postgres():
    require(Postgres.programs(), "PostgreSQL")
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    require(shutil.which("weed"), "SeaweedFS")
    with closing(S3(tmp_path_factory.mktemp("s3"))) as server:
        server.start()
        yield server


def _site(request, folder):
    environment = {"PROTOLVQ_WORKER_TIMEOUT_SECONDS": "3"}
    if request.param == "postgresql":
        environment["PROTOLVQ_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    return Site(folder, environment)


@pytest.fixture(params=DATABASES)
def site(request, tmp_path):
    with _site(request, tmp_path) as fresh:
        yield fresh


@pytest.fixture
def local_site(tmp_path):
    with Site(tmp_path, {"PROTOLVQ_WORKER_TIMEOUT_SECONDS": "3"}) as fresh:
        yield fresh


@pytest.fixture(scope="session", params=DATABASES)
def shared_site(request, tmp_path_factory):
    with _site(request, tmp_path_factory.mktemp("site")) as running:
        yield running


@pytest.fixture(scope="session")
def api(shared_site):
    """One service for the tests that only use it, with the models `matrix` and `vectors`."""
    running = shared_site.serve()
    running.train(matrix_body(name="matrix"))
    running.train(vector_body(name="vectors"))
    return running


on_sqlite_only = pytest.mark.parametrize("shared_site", ["sqlite"], indirect=True)
