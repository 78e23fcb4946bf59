"""Lose nothing: real processes are killed, stopped and cut off."""

import os
import resource
import shutil
import signal
import subprocess

import pytest

from tests.support.data import keyed_rows, quick_body, shared_matrix, shared_vectors, slow_body
from tests.support.processes import Site, is_alive, until

TRAINER = "protolvq_service.jobs.training"
ROWS = keyed_rows(quick_body())


def seconds_long(name):
    return slow_body(name=name, params={"epochs": 2000, "prototypes_per_class": 50}, validation={"folds": 0})


def assert_only_models_remain(site, count):
    until(lambda: len(files := site.files()) == count and all(path.endswith("model.joblib") for path in files), 40)


def test_killing_any_process_loses_no_job_and_doubles_none(site):
    api = site.serve()
    for name, word in (("api", "serve"), ("worker", "worker"), ("trainer", TRAINER)):
        job_id = api.submit(seconds_long(name))
        api.until_training(job_id)
        victim = api.process.member(word)
        orphans = victim.children()
        victim.kill()
        until(lambda job_id=job_id: api.job(job_id)["status"] not in ("queued", "running"), 200)
        assert api.finish(job_id) == f"{name}:1"
        assert not any(map(is_alive, orphans))

    jobs = [api.submit(seconds_long("everything")), api.submit(quick_body(name="everything"))]
    api.until_training(jobs[0])
    api.process.signal_all()
    api = site.serve()
    assert sorted(map(api.finish, jobs)) == ["everything:1", "everything:2"]
    assert_only_models_remain(site, 5)
    assert api.process.stop(signal.SIGKILL) == -signal.SIGKILL


def test_another_worker_takes_over_and_a_frozen_one_publishes_no_second_version(site):
    api, first = site.serve(workers=0), site.start("worker")
    job_id = api.submit(seconds_long("shared"))
    api.until_training(job_id)
    # Frozen between transactions, or it would hold SQLite's one write lock.
    while True:
        first.signal_all(signal.SIGSTOP)
        if api.put("/models/none/aliases/x", json={"version": 1}).status_code == 404:
            break
        first.signal_all(signal.SIGCONT)
    second = site.start("worker")
    assert api.finish(job_id) == "shared:1"
    second.signal_all()
    first.signal_all(signal.SIGCONT)
    api.train(quick_body())
    assert api.versions("shared") == [1]
    assert_only_models_remain(site, 2)


def test_clean_restarts_never_count_against_a_job(site):
    api = site.serve(workers=0)
    running, queued = api.submit(slow_body()), api.submit(quick_body())
    for _ in range(4):
        worker = site.start("worker")
        api.until_training(running)
        assert worker.stop() == 0
        assert api.job(running)["status"] == "queued"
    api.ok("POST", f"/jobs/{running}/cancel")
    assert api.process.stop() == 0
    api = site.serve()
    api.finish(queued)
    family = api.process.children(recursive=True)
    api.process.signal_all(signal.SIGINT)
    assert api.process.wait(40) == 0
    until(lambda: not any(map(is_alive, family)), 10)
    assert "Traceback" not in site.log.read_text()


def test_a_job_that_always_kills_its_worker_fails_and_the_next_runs(site):
    api = site.serve(max_job_starts=2)
    poison = api.submit(slow_body())
    for start in (1, 2):
        until(lambda start=start: site.log.read_text().count("job started") == start, 200)
        api.process.member("worker").kill()
    job = api.job(poison, wait=100)
    assert (job["status"], "worker died each of the 2 times" in job["error"]) == ("failed", True)
    api.train(quick_body())
    assert_only_models_remain(site, 1)


def test_jobs_past_their_memory_or_time_fail_plainly_and_the_next_runs(local_site):
    api = local_site.serve(max_job_seconds=8)
    api.train(quick_body())
    trainer = api.process.member(TRAINER)
    trainer.rlimit(resource.RLIMIT_DATA, (trainer.memory_info().data + (30 << 20),) * 2)
    greedy = slow_body(
        algorithm="soft-median",
        params={},
        vectors=slow_body()["vectors"] * 7,
        labels=[0, 1] * 1400,
        ids=None,
        positive_class=None,
    )
    assert "out of memory" in api.job(api.submit(greedy), wait=200)["error"]
    trainer.kill()
    assert "time limit of 8 seconds" in api.job(api.submit(slow_body()), wait=200)["error"]
    api.train(quick_body())


def assert_unavailable(api):
    until(lambda: api.get("/health/ready").status_code == 503)
    refused = api.post("/train", json=quick_body())
    assert (refused.status_code, "unavailable" in refused.json()["detail"]) == (503, True)
    assert api.get("/health/live").is_success


def test_the_service_rides_out_a_database_outage(tmp_path, postgres):
    with Site(tmp_path, {"PROTOLVQ_DATABASE_URL": postgres.new_database()}) as site:
        api = site.serve()
        ref, job_id = api.train(quick_body()), api.submit(seconds_long("through"))
        expected = api.predict(ref, dissimilarities=ROWS)
        api.until_training(job_id)
        postgres.stop()
        try:
            # An answer that cannot be recorded is not given.
            assert api.post("/predict", json={"model": ref, "dissimilarities": ROWS}).status_code == 503
            assert_unavailable(api)
        finally:
            postgres.start()
        until(lambda: api.get("/health/ready").is_success)
        assert api.finish(job_id) == "through:1"
        assert api.predict(ref, dissimilarities=ROWS) == expected
        api.train(quick_body())
        assert "restarting" not in site.log.read_text()


def test_two_machines_share_postgresql_and_s3_and_ride_out_a_storage_outage(tmp_path, postgres, s3):
    environment = s3.environment() | {"PROTOLVQ_DATABASE_URL": postgres.new_database()}
    with Site(tmp_path, environment) as site:
        one, other = site.serve(data_dir=tmp_path / "one"), site.serve(data_dir=tmp_path / "other", workers=0)
        assert other.finish(one.submit(quick_body(name="m"))) == "m:1"
        large = slow_body(
            name="m", vectors=[[i % 7, *[0.5] * 2999] for i in range(400)], feature_names=None, params={"epochs": 1}
        )
        one.finish(other.submit(large))
        assert one.predict("m:1", dissimilarities=ROWS) == other.predict("m:1", dissimilarities=ROWS)
        for version in (2, 1):
            one.ok("PUT", "/models/m/aliases/live", json={"version": version})
            until(
                lambda version=version: (
                    other.get("/v2/models/m@live").json()["inputs"][0]["name"]
                    == ("dissimilarities", "vectors")[version - 1]
                ),
                5,
            )
        one.ok("DELETE", "/models/m:2")
        until(lambda: other.get("/v2/models/m/versions/2/ready").status_code == 404, 5)
        until(lambda: len(s3.keys(environment)) == 1)

        s3.close()
        try:
            assert_unavailable(other)
        finally:
            s3.start()
        until(lambda: other.get("/health/ready").is_success)
        assert other.train(quick_body(name="m")) == "m:3"
        until(lambda: len(s3.keys(environment)) == 2)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_refused_and_recovered_from_without_a_restart(site, small_disk):
    site.data = small_disk / "data"
    api = site.serve(data_dir=site.data)
    job_id = api.submit(seconds_long("full"))
    api.until_training(job_id)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(os.urandom(30 << 20))
    assert_unavailable(api)
    until(lambda: site.log.read_text().count("storage failed") > 2 or "outage" in site.log.read_text(), 200)
    (small_disk / "filler").unlink()
    until(lambda: api.get("/health/ready").is_success)
    assert api.finish(job_id) == "full:1"
    api.train(quick_body())
    assert_only_models_remain(site, 2)


def test_public_data_predicts_held_out_objects_identically_after_a_restart(local_site):
    requests = {}
    for name in ("aural_sonar", "chromosomes_1100_edit"):
        matrix, labels = shared_matrix(name)
        new = matrix.index[::5]
        known = matrix.drop(index=new, columns=new)
        body = {"dissimilarities": known.to_numpy().tolist(), "ids": list(known.index), "labels": labels.to_dict()}
        requests[name] = (
            body | ({"positive_class": "class1"} if labels.nunique() == 2 else {"validation": {"folds": 2}}),
            matrix.loc[new],
            labels[new],
        )
    vectors, labels = shared_vectors("prostate_evms_patients")
    new = vectors.index[::5]
    body = {
        "vectors": vectors.drop(index=new).to_numpy().tolist(),
        "labels": labels.drop(index=new).tolist(),
        "validation": {"folds": 2},
    }
    requests["prostate"] = body, vectors.loc[new], labels[new]

    api, asked = local_site.serve(), []
    for name, (body, new, truth) in requests.items():
        ref = api.train(body | {"name": name})
        ids = [each["id"] for each in api.ok("GET", f"/models/{ref}/prototypes")["prototypes"]]
        fields = (
            {"vectors": new.to_numpy().tolist()}
            if "vectors" in body
            else {"dissimilarities": new[ids].to_dict("records")}
        )
        asked.append((ref, fields, reply := api.predict(ref, **fields)))
        assert (truth == [each["label"] for each in reply["predictions"]]).mean() >= 0.65
    assert api.process.stop() == 0
    api = local_site.serve(workers=0)
    assert all(api.predict(ref, **fields) == reply for ref, fields, reply in asked)
