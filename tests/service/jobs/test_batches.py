import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from protolvq.io import pieces
from protolvq.workflows import batches

from tests.support.data import quick_body, vector_body
from tests.support.fixtures import on_both_databases
from tests.support.processes import Site, until

TABLE = pd.DataFrame(vector_body(900, seed=1)["vectors"], columns=list("abcd"))
NAMED = TABLE.set_index(
    pd.Index(
        [f'p"{row}\nx' if row % 97 == 0 else f"p{row}" for row in range(900)], name="id"
    )
)


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


FILES = {
    "csv": NAMED.to_csv().encode(),
    "no ids": TABLE.to_csv(index=False).encode(),
    "row numbers": NAMED.reset_index().to_csv().encode(),
    "title, semicolons, gaps": (
        "Export\r\n\r\n"
        + NAMED.to_csv(sep=";", decimal=",", lineterminator="\r\n").replace(
            "p500;", "\r\np500;"
        )
    ).encode(),
    "gzip": gzip.compress(NAMED.to_csv().encode()),
    "utf-16": NAMED.to_csv().encode("utf-16"),
    "npy": saved(lambda file: np.save(file, TABLE.to_numpy())),
    "parquet": saved(NAMED.to_parquet),
    "parquet without ids": saved(TABLE.to_parquet),
}


def result(api, job, **params):
    api.finish(job["id"])
    return api.get(f"/jobs/{job['id']}/result", params=params)


@pytest.mark.parametrize("form", FILES)
def test_a_file_in_pieces_gives_exactly_predicts_reply(api, form, monkeypatch):
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 12_000)
    upload = {
        "files": {"vectors": FILES[form]},
        "data": {"options": json.dumps({"model": "vectors"})},
    }
    job = api.ok("POST", "/batches", **upload)
    assert result(api, job).json() == api.ok("POST", "/predict", **upload)
    assert (api.process.store.jobs.parts_done(job["id"])[0] > 2) == (form != "utf-16")


def test_an_id_that_comes_again_in_a_later_piece_fails_the_batch_as_it_would_predict(
    api, monkeypatch
):
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 12_000)
    content = FILES["csv"].replace(b"p800,", b"p300,")
    upload = {
        "files": {"vectors": content},
        "data": {"options": json.dumps({"model": "vectors"})},
    }
    assert "duplicate 'p300'" in api.post("/predict", **upload).json()["detail"]
    assert "duplicate 'p300'" in str(
        api.job(api.ok("POST", "/batches", **upload)["id"], wait=200)["error"]
    )


@on_both_databases
def test_groups_explanations_and_csv(api):
    body = {
        "model": "vectors",
        "vectors": TABLE[:300].to_numpy().tolist(),
        "groups": [row % 7 for row in range(300)],
        "explain": 2,
    }
    job, expected = (
        api.ok("POST", "/batches", json=body),
        api.ok("POST", "/predict", json=body),
    )
    assert result(api, job).json() == expected
    table = pd.read_csv(
        io.StringIO(result(api, job, format="csv").text), float_precision="round_trip"
    )
    assert table["p_case"].tolist() == [
        each["responsibilities"]["case"] for each in expected["predictions"]
    ]


def test_a_batch_is_pinned_belongs_to_its_key_and_expires(local_site):
    admin, own, other = (
        local_site.key("admin"),
        local_site.key("predict", "own"),
        local_site.key("predict", "other"),
    )
    api, body = local_site.serve_inline(max_result_seconds=2), quick_body(name="m")
    api.headers.update(admin)
    api.train(body)
    with api.process.paused():
        training, batch = (
            api.submit(body),
            {
                "model": "m",
                "dissimilarities": body["dissimilarities"],
                "columns": body["ids"],
            },
        )
        job, unwanted = (
            api.ok("POST", "/batches", json=batch, headers=own)["id"] for _ in range(2)
        )
        assert (
            api.post("/batches", json=batch | {"dissimilarities": [[1]]}).status_code
            == 422
        )
        assert api.get(f"/jobs/{job}/result", headers=own).status_code == 409
        for method, path in (
            ("GET", job),
            ("GET", f"{job}/result"),
            ("POST", f"{job}/cancel"),
            ("GET", training),
        ):
            assert (
                api.request(method, f"/jobs/{path}", headers=other).status_code == 403
            )
        assert (
            api.ok("POST", f"/jobs/{unwanted}/cancel", headers=own)["status"]
            == "cancelled"
        )
    assert (api.finish(training), api.finish(job)) == ("m:2", "m:1")
    assert api.ok("GET", f"/jobs/{job}/result", headers=own)["model"] == "m:1"
    until(lambda: api.get(f"/jobs/{job}/result").status_code == 410)
    local_site.assert_only_models_remain(api)


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    """A service whose results may take 100 kB, which is about 300 answers."""
    with Site(tmp_path_factory.mktemp("limited")) as site:
        api = site.serve_inline(max_result_bytes=100_000)
        api.train(vector_body(name="m", algorithm="median-glvq"))
        api.ok("PUT", "/models/m/logging", json={"keep_days": 1})
        yield site, api


def upload_for_m(content, **options):
    return {
        "files": {"vectors": content, "options": json.dumps({"model": "m"} | options)}
    }


def log_of_m(api):
    return api.ok("GET", "/models/m/log", params={"limit": 1000})["entries"]


@pytest.mark.parametrize("route", ["/batches", "/predict"])
@pytest.mark.parametrize("form", ["csv", "gzip", "npy", "parquet", "explained"])
def test_too_large_a_result_is_refused_before_anything_is_stored_or_logged(
    limited, route, form, monkeypatch
):
    site, api = limited
    # So that these count as large files, of which only the first rows are read.
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 12_000)
    monkeypatch.setattr(batches, "_MOST_BYTES_CHECKED_AT_ONCE", 12_000)
    if form == "explained":
        upload = upload_for_m(NAMED[:200].to_csv().encode(), explain="all")
    else:
        upload = upload_for_m(FILES[form])
    before = log_of_m(api), site.files()
    refused = api.post(route, **upload)
    assert (refused.status_code, "MAX_RESULT_BYTES" in refused.text) == (413, True)
    assert (log_of_m(api), site.files()) == before


def test_a_large_file_that_is_read_whole_fails_before_its_first_part(
    limited, monkeypatch
):
    _, api = limited
    monkeypatch.setattr(batches, "_MOST_BYTES_CHECKED_AT_ONCE", 12_000)
    monkeypatch.setattr(batches, "_LIGHT_CHUNK", 50)
    job_id = api.ok("POST", "/batches", **upload_for_m(FILES["utf-16"]))["id"]
    assert "MAX_RESULT_BYTES" in api.job(job_id, wait=200)["error"]
    assert api.process.store.jobs.parts_done(job_id)[0] == 0


def test_answers_that_grow_after_the_first_stop_at_the_limit(limited, monkeypatch):
    _, api = limited
    monkeypatch.setattr(batches, "_LIGHT_CHUNK", 50)
    ids = [f"p{row}" + "x" * 900 * (row >= 50) for row in range(200)]
    body = {"model": "m", "vectors": TABLE[:200].to_numpy().tolist(), "ids": ids}
    job_id = api.ok("POST", "/batches", json=body)["id"]
    assert "MAX_RESULT_BYTES" in api.job(job_id, wait=200)["error"]
    assert api.process.store.jobs.parts_done(job_id)[0] == 1


def test_a_result_just_within_the_limit_is_given_despite_empty_lines(
    limited, monkeypatch
):
    _, api = limited
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 12_000)
    sample = api.post("/predict", **upload_for_m(NAMED[:200].to_csv().encode()))
    n_rows = 200 * 98_000 // len(sample.content)
    content = NAMED[:n_rows].to_csv().encode() + b",,,,\n" * 2000
    reply = result(api, api.ok("POST", "/batches", **upload_for_m(content)))
    assert len(reply.json()["predictions"]) == n_rows
    assert 95_000 < len(reply.content) <= 100_000


def test_warnings_that_find_no_room_are_counted(api, monkeypatch):
    monkeypatch.setattr(batches, "_LIGHT_CHUNK", 10)
    monkeypatch.setattr(batches, "_MOST_WARNINGS", 1)
    rows = TABLE[:30].to_numpy().copy()
    # Each chunk has another feature in the wrong unit, and so a warning of its own.
    for chunk in range(3):
        rows[10 * chunk : 10 * chunk + 10, chunk] *= 1000
    job = api.ok(
        "POST", "/batches", json={"model": "vectors", "vectors": rows.tolist()}
    )
    listed, rest = result(api, job).json()["warnings"]
    assert listed.startswith("Among objects 1 to 10")
    assert "not listed: 2" in rest
