"""Servers and sites that tests share."""

import os
import shutil
from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.support.data import matrix_body, vector_body
from tests.support.processes import Site
from tests.support.services import S3, Postgres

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


def new_site(request, database, folder, **settings):
    environment = {f"PROTOLVQ_{name.upper()}": str(value) for name, value in settings.items()}
    if database == "postgresql":
        environment["PROTOLVQ_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    return Site(folder, environment)


@pytest.fixture(params=DATABASES)
def site(request, tmp_path):
    with new_site(request, request.param, tmp_path, worker_timeout_seconds=3) as fresh:
        yield fresh


@pytest.fixture
def local_site(request, tmp_path):
    with new_site(request, "sqlite", tmp_path, worker_timeout_seconds=3) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def _shared_sites(request, tmp_path_factory):
    """pytest sets a fixture up again whenever its parameter changes, so the sites are kept here."""
    with ExitStack() as sites:
        yield cache(lambda database: sites.enter_context(new_site(request, database, tmp_path_factory.mktemp("site"))))


@pytest.fixture(scope="session", params=DATABASES)
def shared_site(request, _shared_sites):
    return _shared_sites(request.param)


@pytest.fixture(scope="session")
def api(shared_site):
    """One service for the tests that only use it, with the models `matrix` and `vectors`."""
    if not shared_site.clients:
        running = shared_site.serve()
        running.train(matrix_body(name="matrix"))
        running.train(vector_body(name="vectors"))
    return shared_site.clients[0]


@pytest.fixture(scope="session")
def strict_api(api, shared_site):
    """A second API beside `api`, as if behind a proxy, and with little patience."""
    if not hasattr(shared_site, "strict_api"):
        hosts = "lvq.example, other.example"
        settings = {"workers": 0, "allowed_hosts": hosts, "max_stall_seconds": 3, "max_waiting_requests": 2}
        shared_site.strict_api = shared_site.serve(
            "--root-path", "/lvq/", log=shared_site.folder / "strict", **settings
        )
    return shared_site.strict_api


on_sqlite_only = pytest.mark.parametrize("shared_site", ["sqlite"], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, the tests that share a service run in one process, which alone starts it."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        for fixture in parameters.keys() & {"shared_site", "victim"}:
            item.add_marker(pytest.mark.xdist_group(f"{fixture}-{parameters[fixture]}"))
