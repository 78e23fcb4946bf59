import json
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from protolvq.model.document import _checksum
from protolvq_service.store import Store
from protolvq_service.store.registry import Ref
from protolvq_service.store.tables import metadata

from tests.support.data import keyed_rows, matrix_body, quick_body, vector_body
from tests.support.fixtures import on_both_databases


@on_both_databases
def test_versions_aliases_and_deletion(api):
    rows = keyed_rows(quick_body())
    for version in (1, 2):
        api.train(quick_body(name="cycle"))
        assert api.predict("cycle", dissimilarities=rows)["model"] == f"cycle:{version}"
    api.ok("PUT", "/models/cycle/aliases/production", json={"version": 1})
    assert api.predict("cycle@production", dissimilarities=rows)["model"] == "cycle:1"
    assert api.ok("GET", "/models/cycle:1")["aliases"] == ["production"]
    assert (
        api.put("/models/cycle/aliases/production", json={"version": 7}).status_code
        == 404
    )
    statuses = [
        api.delete(f"/models/{ref}").status_code
        for ref in ("cycle", "cycle@production", "cycle:1", "cycle:2", "cycle:2")
    ]
    assert statuses == [422, 422, 409, 204, 404]
    assert api.predict("cycle", dissimilarities=rows)["model"] == "cycle:1"
    assert api.train(quick_body(name="cycle")) == "cycle:3"
    page = api.ok("GET", "/models", params={"name": "cycle", "limit": 1, "offset": 1})
    assert (page["total"], [each["model"] for each in page["models"]]) == (
        2,
        ["cycle:1"],
    )


@on_both_databases
def test_deleting_an_alias_frees_its_version(api):
    ref, alias = api.train(quick_body(name="aliased")), "/models/aliased/aliases/live"
    body = {"model": "aliased@live", "dissimilarities": keyed_rows(quick_body())}
    api.ok("PUT", alias, json={"version": 1})
    assert api.ok("POST", "/predict", json=body)["model"] == ref
    assert [api.delete(alias).status_code for _ in range(2)] == [204, 404]
    assert api.post("/predict", json=body).status_code == 404
    entries = api.ok("GET", "/audit?action=delete-alias")["entries"]
    assert (ref, "ok", "alias live") in [
        (each["model"], each["outcome"], each["detail"]) for each in entries
    ]
    api.ok("DELETE", f"/models/{ref}")


def test_an_alias_answers_while_it_moves_and_its_old_versions_are_deleted(
    api, strict_api
):
    exported = api.get(f"/models/{api.train(quick_body(name='moving'))}/export").content
    for _ in range(11):
        api.ok("POST", "/models/import", content=exported)
    api.ok("PUT", "/models/moving/aliases/live", json={"version": 1})

    def move():
        for version in range(2, 13):
            api.ok("PUT", "/models/moving/aliases/live", json={"version": version})
            api.ok("DELETE", f"/models/moving:{version - 1}")

    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(move)
        while not moving.done():
            strict_api.predict("moving@live", dissimilarities=keyed_rows(quick_body()))
            strict_api.ok("GET", "/models/moving@live/prototypes")
        moving.result()


@on_both_databases
def test_a_ref_whose_version_is_deleted_between_finding_and_reading_it_means_the_next(
    api, shared_site
):
    for _ in range(2):
        api.train(quick_body(name="raced"))
    api.ok("PUT", "/models/raced/aliases/live", json={"version": 1})
    store = Store(shared_site.settings())
    read = store.storage.get

    def read_too_late(key):
        api.ok("PUT", "/models/raced/aliases/live", json={"version": 2})
        api.delete("/models/raced:1")
        return read(key)

    store.storage.get = read_too_late
    assert store.models.find(Ref.parse("raced@live"))[0].ref == "raced:2"


@pytest.mark.parametrize("algorithm", ["mroc-lvq", "soft-median", "fsnpc-r"])
def test_an_imported_model_gives_identical_answers_and_evidence(api, algorithm):
    body = vector_body(
        algorithm=algorithm,
        operating_point={"min_specificity": 0.9},
        groups=list(range(30)) * 2,
    )
    ref = api.train(body)
    reformatted = json.dumps(
        api.ok("GET", f"/models/{ref}/export"), indent=1, sort_keys=True
    ).replace(".0,", ",")
    copy = api.ok("POST", "/models/import?name=copy", content=reformatted)["model"]
    for ask in (
        lambda each: api.predict(each, vectors=body["vectors"], explain=True),
        lambda each: api.ok("GET", f"/models/{each}/report"),
    ):
        assert ask(copy) | {"model": ref} == ask(ref)


def paths(value, path=()):
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:1])
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def test_a_damaged_export_is_refused_whatever_field_is_hit(api):
    text = api.get("/models/vectors/export").text
    altered = json.loads(text)
    altered["content"]["model"]["calibration"]["gamma"] *= 2
    assert "sha256" in api.post("/models/import", json=altered).json()["detail"]
    assert api.post("/models/import", content=text[:-40]).status_code == 422
    for path in paths(altered["content"]):
        if {"provenance", "params", "warnings"}.isdisjoint(path):
            exported = json.loads(text)
            parent = exported["content"]
            for key in path[:-1]:
                parent = parent[key]
            parent[path[-1]] = [[-1e200], {}]
            response = api.post(
                "/models/import",
                json=exported | {"sha256": _checksum(exported["content"])},
            )
            assert response.status_code == 422, path


def test_model_files_hold_only_arrays_and_built_in_values(api, shared_site):
    def check(value):
        assert type(value) in (
            dict,
            list,
            tuple,
            str,
            int,
            float,
            bool,
            type(None),
            np.ndarray,
        )
        assert not isinstance(value, np.ndarray) or value.dtype != object
        for child in (
            value.values()
            if isinstance(value, dict)
            else value
            if isinstance(value, list | tuple)
            else ()
        ):
            check(child)

    documents = [joblib.load(path) for path in shared_site.data.rglob("*.joblib")]
    assert {document["format_version"] for document in documents} == {4}
    check(documents)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-10], lambda data: b"cos\n_exit\n(I1\ntR."]
)
def test_an_altered_model_file_is_refused_before_it_is_unpickled(
    api, shared_site, damage
):
    before = set(shared_site.data.rglob("*.joblib"))
    ref = api.train(quick_body())
    (path,) = set(shared_site.data.rglob("*.joblib")) - before
    path.write_bytes(damage(path.read_bytes()))
    response = api.post("/predict", json={"model": ref, "dissimilarities": [[1, 2]]})
    assert (response.status_code, "altered or truncated" in response.text) == (
        503,
        True,
    )
    api.ok("DELETE", f"/models/{ref}")
    assert not path.parent.exists()


@on_both_databases
def test_the_migrations_build_the_tables_that_the_code_expects(api, shared_site):
    with shared_site.database().read() as connection:
        options = {
            "include_name": lambda name, kind, _: (
                kind != "table" or name in metadata.tables
            )
        }
        assert (
            compare_metadata(
                MigrationContext.configure(connection, opts=options), metadata
            )
            == []
        )


@pytest.mark.parametrize(
    "statement", ["UPDATE audit_log SET actor = 'x'", "DELETE FROM audit_log"]
)
@on_both_databases
def test_the_audit_log_is_append_only(api, shared_site, statement):
    with (
        pytest.raises(sa.exc.DBAPIError, match="append-only"),
        shared_site.database().engine.begin() as connection,
    ):
        connection.exec_driver_sql(statement)


@on_both_databases
def test_metrics_and_logs_count_predictions_and_hold_no_patient_values(api, capfd):
    ref = api.train(matrix_body(name="counted"))
    (usual,) = keyed_rows(matrix_body(), 1)
    rows = [usual, dict.fromkeys(usual, 901.23456)]
    body = {
        "model": ref,
        "ids": ["patient-zq1", "patient-zq2"],
        "dissimilarities": rows,
    }
    assert (
        api.post("/predict", json=body, headers={"X-Request-ID": "trace-1"}).headers[
            "x-request-id"
        ]
        == "trace-1"
    )
    api.post("/predict", json=body | {"dissimilarities": [[-1.23456, 4], [1, 1]]})
    metrics = api.get("/metrics").text
    for line in (
        'protolvq_predictions_total{model="counted:1"} 2.0',
        'protolvq_unclassified_total{model="counted:1",reason="outlier"} 1.0',
        'protolvq_requests_total{method="POST",route="/predict",status="200"}',
        'protolvq_request_duration_seconds_count{route="/jobs/{id}"}',
        "protolvq_queue_length 0.0",
        "protolvq_job_duration_seconds_count",
    ):
        assert line in metrics
    logs = capfd.readouterr().err
    assert any(
        json.loads(line).get("request_id") == "trace-1" for line in logs.splitlines()
    )
    (entry,) = api.ok("GET", "/audit?request_id=trace-1")["entries"]
    assert (entry["action"], entry["model"], entry["outcome"]) == (
        "predict",
        "counted:1",
        "ok",
    )
    assert not any(
        value in text
        for value in ("patient-zq", "1.23456")
        for text in (logs, api.get("/audit").text)
    )
