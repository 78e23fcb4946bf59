"""The service as operators run it: behind a proxy, in a container, on PostgreSQL."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import protolvq
import psycopg
import pytest
from protolvq_service.settings import Settings

from tests.support.data import ROOT, keyed_rows, quick_body
from tests.support.fixtures import require
from tests.support.processes import until
from tests.support.services import PgBouncer


@pytest.mark.parametrize(
    "path",
    ["/health", "/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"],
)
def test_health_answers_head_from_any_host(strict_api, path):
    head = strict_api.head(path, headers={"Host": "balancer.example"})
    assert (head.status_code, head.content) == (200, b"")


@pytest.mark.parametrize(
    ("host", "status"),
    [("lvq.example", 200), ("Other.Example:8443", 200), ("example", 403)],
)
def test_allowed_hosts_are_served_without_a_key(strict_api, host, status):
    assert strict_api.get("/models", headers={"Host": host}).status_code == status


def test_addresses_carry_the_prefix_that_a_proxy_strips(strict_api):
    accepted = strict_api.post("/train", json=quick_body())
    assert accepted.headers["location"] == f"/lvq/jobs/{accepted.json()['id']}"
    strict_api.finish(accepted.json()["id"])
    addresses = re.findall(
        r"""(?:href=|src=|url: )["'](/[^"']*)""", strict_api.get("/docs").text
    )
    assert len(addresses) >= 3
    assert all(
        each.startswith("/lvq/")
        and strict_api.get(each.removeprefix("/lvq")).is_success
        for each in addresses
    )
    assert strict_api.ok("GET", "/openapi.json")["servers"] == [{"url": "/lvq"}]
    assert not re.findall(r'(?:href|src|action)="/(?!lvq/)', strict_api.get("/").text)
    assert (
        strict_api.get("/v2/models/absent").headers["content-type"]
        == "application/json"
    )


def test_postgresql_refusals_name_their_cause_at_start(local_site, postgres):
    user, database = (
        f"user_{uuid.uuid4().hex}",
        postgres.new_database().rpartition("/")[2],
    )
    postgres.execute(f"CREATE ROLE {user} LOGIN PASSWORD 'right-secret'")
    postgres.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC", database)

    def refusal(url, *command):
        result = local_site.run(*command, database_url=url)
        assert (
            result.returncode,
            "Traceback" in result.stderr,
            "-secret" in result.stderr,
        ) == (2, False, False)
        assert "again" not in result.stderr
        return result.stderr

    assert "password is wrong" in refusal(
        postgres.url(database, f"{user}:wrong-secret"), "serve"
    )
    assert '"absent" does not exist' in refusal(postgres.url("absent"), "keys", "list")
    url = postgres.url(database, f"{user}:right-secret")
    assert "grant it CREATE" in refusal(url, "keys", "list")
    # Enough for the registry, but the queue makes a schema of its own.
    postgres.execute(f"GRANT CREATE ON SCHEMA public TO {user}", database)
    assert "grant it CREATE" in refusal(url, "worker")


def test_the_users_search_path_is_kept(local_site, postgres):
    database = (url := postgres.new_database()).rpartition("/")[2]
    postgres.execute("CREATE SCHEMA clinic", database)
    assert (
        local_site.run(
            "keys", "list", database_url=f"{url}?options=-csearch_path%3Dclinic"
        ).returncode
        == 0
    )
    assert postgres.execute(
        "SELECT schemaname FROM pg_tables WHERE tablename = 'jobs'", database
    ) == [("clinic",)]


@pytest.mark.faults
def test_the_demo_runs_through_pgbouncer_and_a_workers_health_can_be_checked(
    local_site, postgres
):
    require(shutil.which("pgbouncer"), "PgBouncer")
    with closing(PgBouncer(postgres)) as bouncer:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{bouncer.port}/")
        local_site.environment |= {
            "PROTOLVQ_DATABASE_URL": url,
            "PROTOLVQ_WORKER_TIMEOUT_SECONDS": "10",
        }
        api = local_site.serve("--demo")
        until(
            lambda: re.search("Still serving|demo stopped", local_site.log.read_text()),
            400,
        )
        printed = local_site.log.read_text()
        repeated = json.loads(re.search(r"^curl .* -d '(.*)'$", printed, re.M)[1])
        assert len(api.ok("POST", "/predict", json=repeated)["predictions"]) == 8
        assert (
            "AUROC" in printed,
            f"Report: {api.url}/models/wdbc:1/report.html" in printed,
        ) == (True, True)

        ref = api.train(quick_body())
        # More often than it takes the driver to prepare a statement.
        for _ in range(20):
            api.predict(ref, dissimilarities=keyed_rows(quick_body()))
            api.ok("GET", "/health/ready")
        assert local_site.run("worker", "--check").returncode == 0
        assert api.process.stop() == 0
        assert local_site.run("worker", "--check").returncode == 1
        assert '"level":"error"' not in local_site.log.read_text()


def in_own_mounts(script):
    """A prefix that runs a command after `script` has changed the mounts, for that
    command alone.
    """
    if (
        not shutil.which("unshare")
        or subprocess.run(
            ["unshare", "--mount", "true"], capture_output=True
        ).returncode
    ):
        pytest.skip("making a mount namespace needs root on Linux")
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


@pytest.mark.parametrize(
    ("own_group", "files"),
    [
        (
            "0::/pod/app",
            {
                "pod/memory.max": 1 << 30,
                "pod/app/memory.max": "max",
                "cpu.max": "100000 100000",
            },
        ),
        (
            "4:memory:/docker/id",
            {
                "memory/memory.limit_in_bytes": 1 << 30,
                "cpu/cpu.cfs_quota_us": 100000,
                "cpu/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_threads_and_memory_follow_the_control_group(tmp_path, own_group, files):
    (tmp_path / "own").write_text(own_group)
    for name, content in files.items():
        (path := tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    within = in_own_mounts(
        f"mount --bind {tmp_path}/groups /sys/fs/cgroup; "
        f"mount --bind {tmp_path}/own /proc/$$/cgroup"
    )
    # A machine of 64 cores, so that the limit shows on a small one too.
    code = (
        "import os; os.cpu_count = lambda: 64; "
        "os.sched_getaffinity = lambda _: range(64)\n"
    )
    code += (
        "from protolvq_service.settings import Settings; "
        "print(Settings().model_dump_json())"
    )
    found = json.loads(subprocess.check_output([*within, sys.executable, "-c", code]))
    assert (
        found["job_threads"],
        found["max_memory_bytes"],
        found["model_cache_bytes"],
    ) == (1, 3 << 28, 1 << 27)


@pytest.mark.faults
def test_kernels_of_a_read_only_install_without_a_home_are_cached_in_the_data_folder(
    local_site,
):
    package = Path(protolvq.__file__).parent
    local_site.environment = {
        name: value
        for name, value in local_site.environment.items()
        if "CACHE" not in name
    }
    local_site.environment["HOME"] = str(package)
    local_site.start(
        "worker", within=in_own_mounts(f"mount --bind -o ro {package} {package}")
    )
    until(
        lambda: (
            any(local_site.data.glob("kernels/*/*.nbi"))
            or "Error" in local_site.log.read_text()
        ),
        300,
    )
    assert "Error" not in local_site.log.read_text()


def test_every_setting_is_documented():
    page = (ROOT / "docs/deployment.md").read_text()
    assert [
        name for name in Settings.model_fields if f"`{name.upper()}`" not in page
    ] == []


def compose_config(**environment):
    command = [
        require(shutil.which("docker-compose"), "docker-compose"),
        "--env-file",
        os.devnull,
        "config",
    ]
    return subprocess.run(
        [*command, "--format", "json"],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )


def test_compose_builds_once_forwards_the_settings_and_has_no_default_password():
    assert "POSTGRES_PASSWORD" in compose_config().stderr
    # These describe the container itself, and compose.yaml fixes them.
    fixed = {"host", "port", "workers", "data_dir"}
    given = {
        f"PROTOLVQ_{name.upper()}": "given"
        for name in Settings.model_fields.keys() - fixed
    }
    given |= {"AWS_ENDPOINT_URL_S3": "given"}
    services = json.loads(compose_config(POSTGRES_PASSWORD="x", **given).stdout)[
        "services"
    ]
    assert [name for name, service in services.items() if "build" in service] == ["api"]
    assert services["api"]["pull_policy"] == "build"
    assert services["worker"]["pull_policy"] == "never"
    assert services["worker"]["image"] == services["api"]["image"]
    assert all(
        given.items() <= services[name]["environment"].items()
        for name in ("api", "worker")
    )


@pytest.mark.faults
def test_a_first_start_migrates_through_a_busy_pgbouncer(local_site, postgres):
    require(shutil.which("pgbouncer"), "PgBouncer")
    with closing(PgBouncer(postgres)) as bouncer:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{bouncer.port}/")
        # Open transactions make it keep several connections, which then take turns.
        with ExitStack() as others:
            for _ in range(3):
                others.enter_context(psycopg.connect(url)).execute("SELECT 1")
        local_site.environment["PROTOLVQ_DATABASE_URL"] = url
        api = local_site.serve(workers=0)
        assert api.get("/health/ready").is_success
        assert "Traceback" not in local_site.log.read_text()
