"""Row numbers never join an outcome to an answer. Patients' numbers do."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest
from protolvq.errors import InvalidInputError
from protolvq.io.id_column import are_row_numbers
from protolvq_service.client import Client

from tests.support.data import matrix_body, shared
from tests.support.fixtures import on_both_databases
from tests.support.in_use import NEW, copy_of, logged, start_log

FRAME = pd.DataFrame(NEW["vectors"][:12], columns=list("abcd"))
LABELS = NEW["labels"][:12]
FROM_ONE = FRAME.set_axis(range(1, 13))
FILTERED = FRAME.iloc[[7, 3, 11]]
ONE_TO_TWELVE = [str(number) for number in range(1, 13)]


def logged_ids(api, name):
    return [entry["id"] for entry in reversed(logged(api, name))]


def send(api, route, name, content, kind="vectors", **options):
    """Predict a file, and give the reply."""
    if isinstance(content, str):
        content = content.encode()
    data = {"options": json.dumps({"model": name} | options)}
    reply = api.ok("POST", route, files={kind: content}, data=data)
    if route == "/batches":
        api.finish(reply["id"])
        reply = api.ok("GET", f"/jobs/{reply['id']}/result")
    return reply


@pytest.mark.parametrize("route", ["/predict", "/batches"])
@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(),
        FROM_ONE.to_csv(quoting=2),
        FROM_ONE.to_csv(index_label=False, sep="\t"),
        FILTERED.to_csv(),
        FILTERED.to_csv(index_label="Unnamed: 0"),
        FILTERED.to_csv(index_label="index"),
        FILTERED.to_parquet(),
        FRAME.iloc[5:].to_parquet(),
    ],
    ids=["pandas", "R", "R table", "filtered", "reread", "index", "Parquet", "cut"],
)
def test_a_files_row_numbers_are_answered_but_not_logged(api, name, route, content):
    reply = send(api, route, name, content)
    assert "only number the rows" in reply["warnings"][-1]
    assert logged_ids(api, name) == [None] * len(reply["predictions"])


@pytest.mark.parametrize("route", ["/predict", "/batches"])
@pytest.mark.parametrize(
    ("heading", "options"),
    [("id", {}), ("patient_id", {}), ("MRN", {}), ("tube", {"id_column": "tube"})],
)
def test_small_numbers_in_a_column_of_ids_join(api, name, route, heading, options):
    reply = send(api, route, name, FROM_ONE.to_csv(index_label=heading), **options)
    assert reply["warnings"] == []
    assert logged_ids(api, name) == ONE_TO_TWELVE
    table = pd.Series(LABELS, FROM_ONE.index, name="dx").to_csv(index_label="id")
    receipt = api.ok("POST", f"/models/{name}/outcomes", files={"labels": table})
    assert receipt["matched"] == 12


def test_a_batch_in_pieces_logs_no_row_number_of_any_piece(api, name, monkeypatch):
    monkeypatch.setattr("protolvq.io.pieces._PIECE_BYTES", 4000)
    long = pd.concat([FRAME] * 40, ignore_index=True)
    send(api, "/batches", name, long.to_csv(), id_column="1")
    assert logged_ids(api, name) == [None] * len(long)


@pytest.mark.parametrize(("corner", "kept"), [("", False), ("id", True)])
def test_a_matrix_goes_by_the_heading_of_its_rows(api, corner, kept):
    name = start_log(api, copy_of(api, "matrix"))
    body = matrix_body()
    rows = pd.DataFrame(body["dissimilarities"][:3], [1, 2, 3], body["ids"])
    send(api, "/predict", name, rows.to_csv(index_label=corner), "dissimilarities")
    assert logged_ids(api, name) == (["1", "2", "3"] if kept else [None] * 3)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"ids": [0, 1, 2]}, [None] * 3),
        ({"ids": ["3", "1", "2"]}, ["3", "1", "2"]),
        ({"ids": [1, 2, 3], "row_numbers": True}, [None] * 3),
        ({"ids": [1, 2, 3], "row_numbers": False}, ["1", "2", "3"]),
        ({"ids": [1, 2, 7]}, ["1", "2", "7"]),
    ],
)
def test_listed_ids_are_row_numbers_where_they_count_from_zero(
    api, name, fields, expected
):
    body = {"model": name, "vectors": NEW["vectors"][:3]} | fields
    accept = {"Accept": "application/fhir+json"}
    bundle = api.ok("POST", "/predict", json=body, headers=accept)
    assert logged_ids(api, name) == expected
    subjects = [entry["resource"]["subject"] for entry in bundle["entry"]]
    assert [each.get("identifier", {}).get("value") for each in subjects] == expected


@on_both_databases
@pytest.mark.parametrize("route", ["/predict", "/batches"])
@pytest.mark.parametrize("ids", [[1, 2, 3], [1], ["plate#1", "plate#2"]])
def test_counted_ids_join_until_they_stand_for_other_samples(api, name, route, ids):
    def predict(first_row):
        rows = NEW["vectors"][first_row:][: len(ids)]
        reply = api.ok("POST", route, json={"model": name, "vectors": rows, "ids": ids})
        if route == "/batches":
            api.finish(reply["id"])

    def post(label, **fields):
        body = {"labels": dict.fromkeys(ids, label)} | fields
        return api.post(f"/models/{name}/outcomes", json=body)

    predict(0)
    assert post("case").json()["matched"] == len(ids)
    between = datetime.now(UTC).isoformat()
    predict(10)
    assert "may only number the rows" in post("control").json()["detail"]
    assert post("control", answered_before=between).json()["corrected"] == len(ids)
    outcomes = [entry["outcome"] for entry in logged(api, name)]
    assert outcomes == [None] * len(ids) + ["control"] * len(ids)


def test_an_index_of_texts_holds_ids(api, name):
    patients = FILTERED.set_axis(["1001", "1002", "1003"])
    with Client(api.url) as client:
        client.predict(name, vectors=patients)
        assert client.add_outcomes(name, pd.Series("case", patients.index)).matched == 3


def test_the_client_goes_by_the_name_of_an_index(api, name):
    with Client(api.url) as client:
        reply = client.predict(name, vectors=FILTERED)
        assert [each.id for each in reply.predictions] == ["7", "3", "11"]
        client.predict(name, vectors=FROM_ONE.rename_axis("patient"))
        assert logged_ids(api, name) == [None] * 3 + ONE_TO_TWELVE

        outcomes = pd.Series("case", FILTERED.index)
        with pytest.raises(InvalidInputError, match="only numbers the rows"):
            client.add_outcomes(name, outcomes)
        assert client.add_outcomes(name, outcomes.rename_axis("id")).matched == 3
        with pytest.raises(InvalidInputError, match="more than once"):
            client.add_outcomes(name, pd.Series(["case", "control"], ["p", "p"]))


@pytest.mark.parametrize("ids", [["0042", "0043"], ["20270001", "20270002"], ["s1"]])
def test_a_nameless_column_may_still_hold_ids(ids):
    assert not are_row_numbers(ids, "")


def test_next_weeks_file_takes_no_outcome_of_this_week(api):
    def case(file):
        return shared(f"cases/row-numbers-in-log/{file}.csv").read_bytes()

    options = {"name": "rows", "label_column": "outcome", "positive_class": "died"}
    options |= {"validation": {"folds": 0}}
    data = {"options": json.dumps(options)}
    api.finish(api.ok("POST", "/train", files={"records": case("t")}, data=data)["id"])
    start_log(api, "rows")
    for week in ("week1", "week2"):
        send(api, "/predict", "rows", case(week), "records")
        files = {"labels": case("week1_outcomes")}
        refusal = api.post("/models/rows/outcomes", files=files)
        assert "only number the rows" in refusal.json()["detail"]
    monitor = api.ok("GET", "/models/rows/monitor")
    assert (monitor["predictions"], monitor["outcomes"]["report"]) == (80, None)
