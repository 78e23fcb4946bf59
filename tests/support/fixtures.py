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
        (pytest.fail if os.environ.get("PROTOLVQ_TEST_EVERYTHING") else pytest.skip)(
            f"{program} is not installed"
        )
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
    environment = {
        f"PROTOLVQ_{name.upper()}": str(value) for name, value in settings.items()
    }
    if database == "postgresql":
        environment["PROTOLVQ_DATABASE_URL"] = request.getfixturevalue(
            "postgres"
        ).new_database()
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
    """pytest sets a fixture up again whenever its parameter changes, so the sites are
    kept here.
    """
    with ExitStack() as sites:
        yield cache(
            lambda database: sites.enter_context(
                new_site(request, database, tmp_path_factory.mktemp("site"))
            )
        )


@pytest.fixture(scope="session")
def shared_site(request, _shared_sites):
    """On SQLite, unless the test is marked `on_both_databases`."""
    return _shared_sites(getattr(request, "param", "sqlite"))


def _with_models(api):
    api.train(matrix_body(name="matrix", algorithm="mroc-lvq"))
    api.train(vector_body(name="vectors", algorithm="fsnpc-r"))
    return api


@pytest.fixture(scope="session")
def api(shared_site):
    """One service in this process for the tests that only use it, with the models
    `matrix` and `vectors`.
    """
    return (
        shared_site.clients[0]
        if shared_site.clients
        else _with_models(shared_site.serve_inline())
    )


@pytest.fixture(scope="session")
def strict_api(api, shared_site):
    """A second API beside `api`, as if behind a proxy, and with little patience."""
    settings = {
        "allowed_hosts": "lvq.example, other.example",
        "root_path": "/lvq/",
        "max_stall_seconds": 1,
    }
    return shared_site.serve_inline(workers=0, **settings)


@pytest.fixture(scope="session")
def real_site(request, tmp_path_factory):
    with new_site(
        request, "sqlite", tmp_path_factory.mktemp("real"), max_waiting_requests=2
    ) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def real_api(real_site):
    """As `api`, but with real helpers and a real worker."""
    return _with_models(real_site.serve())


# At first each process compiles kernels of its own. Then come the longest files, so
# that both end together.
_FIRST = (
    "test_estimators",
    "test_formats",
    "test_series_files",
    "test_glvq",
    "test_standards",
    "test_docs",
    "pages/",
)
on_both_databases = pytest.mark.parametrize("shared_site", DATABASES, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, the tests that share real processes run in one process,
    which alone starts them.
    """
    items.sort(
        key=lambda item: [
            *(word in item.nodeid.partition("::")[0] for word in _FIRST),
            True,
        ].index(True)
    )
    for item in items:
        if victim := getattr(item, "callspec", None) and item.callspec.params.get(
            "victim"
        ):
            item.add_marker(pytest.mark.xdist_group(f"victim-{victim}"))
        elif "real_site" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("real"))
