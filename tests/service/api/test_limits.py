"""Requests that need much memory or time."""

import io
import resource

import numpy as np
import orjson
import pandas as pd
import pytest

from tests.support.data import quick_body, slow_body, vector_body
from tests.support.processes import HELPER, PREDICTOR, TRAINER, kill_and_wait

pytestmark = pytest.mark.faults


def cap_memory(process, more):
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + more,) * 2)


def peak_memory(process):
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(
            int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM")
        )


def line_of_points(size):
    """An upload of a matrix in single precision."""
    line = np.arange(size, dtype=np.float32)
    np.save(matrix := io.BytesIO(), np.abs(line[:, None] - line))
    return {
        "dissimilarities": matrix.getvalue(),
        "options": orjson.dumps({"labels": [0, 1] * (size // 2)}),
    }


@pytest.mark.parametrize("megabytes", [30, 200])
def test_json_past_the_memory_cap_is_refused_for_good(real_api, megabytes):
    real_api.ok("POST", "/train?dry_run=true", json=quick_body())
    for helper in (helpers := real_api.process.members(HELPER)):
        # With backtraces on, the parser can hang where it should abort.
        assert helper.environ()["RUST_BACKTRACE"] == "0"
        cap_memory(helper, megabytes << 20)
    row = b"[" + b"0.5," * 1999 + b"0.5]"
    refused = real_api.post(
        "/train?dry_run=true", content=b'{"vectors":[' + b",".join([row] * 2000) + b"]}"
    )
    for helper in helpers:
        kill_and_wait(helper)
    assert (refused.status_code, "MAX_MEMORY_BYTES" in refused.text) == (413, True), (
        refused.text
    )
    assert ("again" in refused.text, "retry-after" in refused.headers) == (False, False)


def test_a_small_requests_large_answer_is_made_outside_the_api_in_little_memory(
    real_api,
):
    api = real_api
    rng, labels = np.random.default_rng(0), np.arange(400) % 200
    body = {
        "vectors": (labels[:, None] + rng.normal(0, 0.1, (400, 1))).tolist(),
        "labels": labels.tolist(),
    }
    params = {"prototypes_per_class": 1, "epochs": 1}
    ref = api.train(
        body | {"algorithm": "fsnpc", "params": params, "validation": {"folds": 0}}
    )
    rows = rng.uniform(0, 200, (5000, 1)).round(1).tolist()
    few = api.predict(ref, vectors=rows[:3])["predictions"]
    api.predict(ref, vectors=rows[:500])
    processes = [api.process.member(word) for word in ("serve", PREDICTOR)]
    before = [peak_memory(process) for process in processes]
    reply = api.post("/predict", json={"model": ref, "vectors": rows})
    assert all(
        peak_memory(each) - old < len(reply.content)
        for each, old in zip(processes, before, strict=True)
    )
    answers = orjson.loads(reply.content)["predictions"]
    assert (answers[:3], [each["id"] for each in answers]) == (
        few,
        list(map(str, range(5000))),
    )


def test_requests_and_jobs_past_their_memory_or_time_fail_plainly_and_the_next_runs(
    local_site,
):
    hasty = local_site.serve(workers=0, max_parse_seconds=1e-6)
    refused = hasty.post("/train", json=quick_body())
    assert (
        refused.status_code,
        "MAX_PARSE_SECONDS" in refused.text,
        local_site.files(),
    ) == (413, True, [])
    hasty.process.stop()

    api = local_site.serve(max_job_seconds=8)
    api.train(quick_body())
    cap_memory(api.process.member(TRAINER), 30 << 20)
    # 64 MB of input, so that the job meets the cap at once, long before its time limit.
    files = line_of_points(4000)
    assert (
        "out of memory"
        in api.job(api.ok("POST", "/train", files=files)["id"], wait=200)["error"]
    )
    kill_and_wait(api.process.member(TRAINER))
    assert (
        "time limit of 8 seconds" in api.job(api.submit(slow_body()), wait=200)["error"]
    )
    api.train(quick_body())


def test_the_memory_limit_counts_what_is_used_and_not_what_is_reserved(local_site):
    """Arrow reserves a gibibyte to read any table, and each thread its stack."""
    api = local_site.serve(max_memory_bytes=600 << 20, job_threads=64)
    body = vector_body(name="m", algorithm="median-glvq")
    table = pd.DataFrame(body["vectors"], columns=body["feature_names"])
    upload = {"vectors": table.to_parquet(), "options": orjson.dumps({"model": "m"})}

    api.train(body)
    api.finish(api.ok("POST", "/batches", files=upload)["id"])
    assert len(api.ok("POST", "/predict", files=upload)["predictions"]) == 60
    assert api.train(body) == "m:2"
    for word in (TRAINER, HELPER):
        assert peak_memory(api.process.member(word)) < 600 << 20

    # As Python's objects, these 40 MB take more than the limit.
    empty_rows = b'{"vectors":[' + b"[]," * 13_000_000 + b"[]]}"
    refused = api.post("/train", content=empty_rows)
    assert (refused.status_code, "MAX_MEMORY_BYTES" in refused.text) == (413, True)
    assert api.train(body) == "m:3"


def test_a_job_that_really_passes_the_memory_limit_fails_and_the_next_runs(local_site):
    api = local_site.serve(workers=0)
    local_site.start("worker", max_memory_bytes=350 << 20)
    # 256 MB, beside some 180 MB of an idle trainer.
    files = line_of_points(8000)
    job = api.job(api.ok("POST", "/train", files=files)["id"], wait=200)
    assert "PROTOLVQ_MAX_MEMORY_BYTES" in job["error"]
    api.train(quick_body())
