"""The database, the storage, the disk and the network fail, and come back."""

import os
import shutil
import subprocess
import uuid
from contextlib import closing

import pytest

from tests.support.data import keyed_rows, quick_body, slow_body
from tests.support.fixtures import require
from tests.support.processes import TRAINER, Site, until
from tests.support.services import Postgres

pytestmark = pytest.mark.faults
ROWS = keyed_rows(quick_body())


def assert_unavailable(api):
    until(lambda: api.get("/health/ready").status_code == 503)
    refused = api.post("/train", json=quick_body())
    assert (refused.status_code, "unavailable" in refused.json()["detail"]) == (
        503,
        True,
    )
    assert api.get("/health/live").is_success


@pytest.fixture(scope="module")
def machines(tmp_path_factory, s3):
    """Two APIs and one worker, on S3 and on a PostgreSQL of their own, which a test may
    stop.
    """
    require(Postgres.programs(), "PostgreSQL")
    folder = tmp_path_factory.mktemp("machines")
    with (
        closing(Postgres()) as postgres,
        Site(
            folder,
            s3.environment() | {"PROTOLVQ_DATABASE_URL": postgres.new_database()},
        ) as site,
    ):
        yield (
            site,
            postgres,
            site.serve(data_dir=folder / "one"),
            site.serve(data_dir=folder / "other", workers=0),
        )


@pytest.mark.xdist_group("s3")
def test_two_machines_share_postgresql_and_s3_and_ride_out_a_storage_outage(
    machines, s3
):
    site, _, one, other = machines
    before = len(s3.keys(site.environment))
    assert other.finish(one.submit(quick_body(name="m"))) == "m:1"
    large = slow_body(
        name="m",
        vectors=[[i % 7, *[0.5] * 2999] for i in range(400)],
        feature_names=None,
        params={"epochs": 1},
        validation={"folds": 0},
        redefine=True,
    )
    one.finish(other.submit(large))
    assert one.predict("m:1", dissimilarities=ROWS) == other.predict(
        "m:1", dissimilarities=ROWS
    )
    for version, kind in ((2, "vectors"), (1, "dissimilarities")):
        one.ok("PUT", "/models/m/aliases/live", json={"version": version})
        until(
            lambda kind=kind: (
                other.get("/v2/models/m@live").json()["inputs"][0]["name"] == kind
            ),
            5,
        )
    one.ok("DELETE", "/models/m:2")
    until(lambda: other.get("/v2/models/m/versions/2/ready").status_code == 404, 5)
    until(lambda: len(s3.keys(site.environment)) == before + 1)

    s3.close()
    try:
        assert_unavailable(other)
    finally:
        s3.start()
    until(lambda: other.get("/health/ready").is_success)
    assert other.train(quick_body(name="m")) == "m:3"
    until(lambda: len(s3.keys(site.environment)) == before + 2)


@pytest.mark.xdist_group("s3")
def test_the_service_rides_out_a_database_outage(machines):
    site, postgres, api, _ = machines
    expected = api.predict(ref := api.train(quick_body()), dissimilarities=ROWS)
    try:
        with api.hold_job(
            quick_body(name="through"), api.process.member(TRAINER)
        ) as job_id:
            postgres.stop()
        # An answer that cannot be recorded is not given.
        assert (
            api.post(
                "/predict", json={"model": ref, "dissimilarities": ROWS}
            ).status_code
            == 503
        )
        assert_unavailable(api)
    finally:
        postgres.start()
    until(lambda: api.get("/health/ready").is_success)
    assert api.finish(job_id) == "through:1"
    assert api.predict(ref, dissimilarities=ROWS) == expected
    api.train(quick_body())
    assert "restarting" not in site.log.read_text()


@pytest.mark.xdist_group("s3")
def test_a_missing_bucket_is_named_at_start_and_readiness_leaves_no_versions(
    local_site, s3
):
    local_site.environment |= s3.environment()
    for command in (["serve", "--workers", 0], ["worker"]):
        refused = local_site.run(*command, storage_url="s3://absent/models")
        assert (
            refused.returncode,
            "'absent'" in refused.stderr,
            "not exist" in refused.stderr,
        ) == (2, True, True)

    s3.make_versioned_bucket("versioned")
    # The variable for S3 alone wins over the general one.
    local_site.environment |= {
        "AWS_ENDPOINT_URL_S3": s3.url,
        "AWS_ENDPOINT_URL": "https://127.0.0.1:1",
    }
    api = local_site.serve(workers=0, storage_url="s3://versioned/models")
    assert {api.get("/health/ready").status_code for _ in range(5)} == {200}
    assert s3.count_versions("versioned") == 0
    api.submit(quick_body())
    assert s3.count_versions("versioned") > 0


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if (
        not shutil.which("mount")
        or subprocess.run(command, capture_output=True).returncode
    ):
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_refused_and_recovered_from_without_a_restart(site, small_disk):
    site.data = small_disk / "data"
    api = site.serve(data_dir=site.data)
    api.train(quick_body())
    with api.hold_job(quick_body(name="full"), api.process.member(TRAINER)) as job_id:
        with pytest.raises(OSError, match="No space"):
            (small_disk / "filler").write_bytes(os.urandom(30 << 20))
        assert_unavailable(api)
        failures = site.log.read_text().count("storage failed")
    until(
        lambda: (
            (log := site.log.read_text()).count("storage failed") > failures
            or "outage" in log
        ),
        200,
    )
    (small_disk / "filler").unlink()
    until(lambda: api.get("/health/ready").is_success)
    assert api.finish(job_id) == "full:1"
    api.train(quick_body())
    site.assert_only_models_remain(api)


class Link:
    """A cable between two network namespaces of the test's own, which reach nothing
    else.
    """

    NEAR, FAR = "192.0.2.1", "192.0.2.2"

    def __init__(self):
        self.near, self.far = (f"protolvq-{uuid.uuid4().hex[:8]}" for _ in range(2))

    def ip(self, namespace, command):
        subprocess.run(["ip", "-n", namespace, *command.split()], check=True)

    def connect(self):
        self.ip(self.near, f"link add cable type veth peer name cable netns {self.far}")
        for namespace, address in ((self.near, self.NEAR), (self.far, self.FAR)):
            self.ip(namespace, f"address add {address}/30 dev cable")
            self.ip(namespace, "link set cable up")
            self.ip(namespace, "link set lo up")


@pytest.fixture
def link():
    made = Link()
    try:
        for namespace in (made.near, made.far):
            if (
                not shutil.which("ip")
                or subprocess.run(
                    ["ip", "netns", "add", namespace], capture_output=True
                ).returncode
            ):
                pytest.skip(
                    "making a network namespace needs iproute2, and root on Linux"
                )
        made.connect()
        yield made
    finally:
        for namespace in (made.near, made.far) if shutil.which("ip") else ():
            subprocess.run(["ip", "netns", "delete", namespace], capture_output=True)


def test_a_worker_that_is_cut_off_in_mid_job_and_comes_back_publishes_no_second_version(
    link, tmp_path
):
    require(Postgres.programs(), "PostgreSQL")
    with closing(Postgres(link.near, Link.NEAR)) as postgres:
        # Processes outside the namespaces reach the database through its socket file.
        settings = {
            "PROTOLVQ_DATABASE_URL": (url := postgres.new_database()),
            "PROTOLVQ_WORKER_TIMEOUT_SECONDS": "3",
        }
        with Site(tmp_path, settings) as site:
            api = site.serve(workers=0)
            far = site.start(
                "worker",
                within=["ip", "netns", "exec", link.far],
                database_url=url.partition("?")[0],
            )
            api.train(quick_body())
            with api.hold_job(quick_body(name="cut"), far.member(TRAINER)) as job_id:
                # The near end, so that the worker's packets vanish rather than fail.
                link.ip(link.near, "link set cable down")
            near = site.start("worker")
            assert api.finish(job_id) == "cut:1"
            assert near.stop() == 0
            link.ip(link.near, "link set cable up")
            api.train(quick_body())
            assert (api.versions("cut"), api.job(job_id)["status"], far.poll()) == (
                [1],
                "succeeded",
                None,
            )
            site.assert_only_models_remain(api)
