import gzip
import io
import resource
import socket

import numpy as np
import pytest

from tests.support.data import keyed_rows, matrix_body, quick_body, vector_body
from tests.support.processes import bytes_of, free_port, until

PREDICT = {"model": "m", "dissimilarities": keyed_rows(quick_body())}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "attacker.example"}, 403),
        ({"Host": "127.0.0.1.attacker.example"}, 403),
        ({"Host": "[bad"}, 403),
        ({"Origin": "http://attacker.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ],
)
def test_without_a_key_foreign_hosts_and_origins_are_refused(api, headers, status):
    assert api.get("/models", headers=headers).status_code == status


@pytest.mark.faults
def test_the_service_refuses_to_start_in_the_open_or_with_bad_settings(local_site):
    exposed = local_site.run("serve", "--host", "0.0.0.0", "--port", free_port())
    assert (exposed.returncode, "loopback" in exposed.stderr) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "Cannot listen"
            in local_site.run(
                "serve", "--workers", 0, "--port", taken.getsockname()[1]
            ).stderr
        )
    assert "PROTOLVQ_MAX_OBJECTS" in local_site.run("serve", max_objects="many").stderr


def test_keys_roles_revocation_and_the_audit_log(site, capfd):
    api = site.serve_inline()
    keys = {
        role: site.run("keys", "create", f"{role}-key", "--role", role).stdout
        for role in ("predict", "train", "admin")
    }
    assert all(len(printed.split()) == 1 for printed in keys.values())
    keys = {role: printed.strip() for role, printed in keys.items()}
    until(lambda: api.get("/models").status_code == 401, 5)
    for path, operations in api.ok(
        "GET", "/openapi.json", headers=bearer(keys["predict"])
    )["paths"].items():
        for method in operations:
            assert api.request(method, path, headers=bearer("wrong")).status_code == (
                200 if "/health/" in path else 401
            )
    assert {api.get(path).status_code for path in ("/", "/docs", "/openapi.json")} == {
        401
    }

    api.headers.update(bearer(keys["train"]))
    api.train(quick_body(name="m"))
    api.train(quick_body(name="m"))
    calls = [
        ("predict", "POST", "/predict", PREDICT),
        ("train", "GET", "/jobs", None),
        ("train", "POST", "/train", quick_body(name="other")),
        ("admin", "PUT", "/models/m/aliases/live", {"version": 2}),
        ("admin", "GET", "/models/m/export", None),
        ("admin", "DELETE", "/models/m:1", None),
        ("admin", "GET", "/audit", None),
    ]
    for needed, method, path, body in calls:
        for role in keys:
            response = api.request(method, path, json=body, headers=bearer(keys[role]))
            assert (
                response.is_success if role == needed else response.status_code == 403
            )
            if role == needed:
                break
    entries = api.ok("GET", "/audit", headers=bearer(keys["admin"]))["entries"]
    assert {
        (each["actor"], each["action"], each["model"], each["outcome"])
        for each in entries
    } >= {
        ("train-key", "train", "m:1", "succeeded"),
        ("predict-key", "train", None, "refused"),
        ("predict-key", "predict", "m:2", "ok"),
        ("admin-key", "promote", "m:2", "ok"),
        ("admin-key", "export", "m:2", "ok"),
        ("admin-key", "delete", "m:1", "ok"),
    }

    assert api.get("/", auth=("anyone", keys["predict"])).is_success
    assert (
        api.post("/predict", json=PREDICT, auth=("anyone", keys["predict"])).status_code
        == 401
    )
    stored = (
        b"".join(bytes_of(path) for path in site.data.glob("*.db*"))
        + capfd.readouterr().err.encode()
    )
    assert not any(key.encode() in stored for key in keys.values())
    for role in keys:
        assert site.run("keys", "revoke", f"{role}-key").returncode == 0
    until(
        lambda: api.get("/models", headers=bearer(keys["admin"])).status_code == 401, 5
    )
    del api.headers["Authorization"]
    assert api.get("/models").status_code == 401
    assert "admin-key" in site.run("keys", "list").stdout


@pytest.mark.faults
def test_every_limit_refuses_clearly_under_a_cap_on_memory_and_time(local_site):
    limits = {
        "max_objects": 50,
        "max_features": 3,
        "max_classes": 2,
        "max_batch_rows": 2,
        "max_queued_jobs": 1,
    }
    api, worker = (
        local_site.serve(workers=0, max_upload_bytes=2_000_000, **limits),
        local_site.start("worker"),
    )
    api.train(quick_body(name="m"))
    worker.stop()
    for process in (api.process, *api.process.children()):
        process.rlimit(
            resource.RLIMIT_DATA, (process.memory_info().data + (200 << 20),) * 2
        )
    bomb = gzip.compress(b"0," * 5_000_000) * 100
    np.save(tall := io.BytesIO(), np.zeros((51, 2)))
    refusals = {
        "MAX_UPLOAD_BYTES": [
            {"content": bytes(2_000_001)},
            {"content": (bytes(100_000) for _ in range(30))},
            {"url": "/predict", "content": (bytes(100_000) for _ in range(30))},
        ],
        "unpacked": [{"files": {"dissimilarities": bomb}}],
        "limit of 50": [
            {"json": matrix_body(51)},
            {"files": {"vectors": tall.getvalue()}},
        ],
        "MAX_FEATURES": [{"json": vector_body(10)}],
        "MAX_CLASSES": [{"json": matrix_body(9, 3)}],
        "MAX_BATCH_ROWS": [{"url": "/predict", "json": PREDICT}],
    }
    for words, requests in refusals.items():
        for request in requests:
            response = api.post(**({"url": "/train", "timeout": 20} | request))
            assert (response.status_code, words in response.text) == (413, True), (
                response.text
            )
    api.submit(quick_body())
    full = api.post("/train", json=quick_body())
    assert (full.status_code, int(full.headers["retry-after"]) > 0) == (429, True)
    assert not any(path.startswith("uploads") for path in local_site.files())
