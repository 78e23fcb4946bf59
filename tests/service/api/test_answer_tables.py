"""No table shows a withheld label as an answer, or an outlier's probabilities."""

import csv
import random
import re

import pandas as pd
import pytest
from protolvq_service.schemas.csv_text import answer_cell, prediction_rows

from tests.support.data import vector_body
from tests.support.in_use import IDS, NEW

ROWS = [*NEW["vectors"][:30], [50, 50, 50, 9000]]
NAMES = IDS[: len(ROWS)]
BELOW = 0.9
FIELDS = {"vectors": ROWS, "ids": NAMES, "unclassified_below": BELOW}


def answer_of(prediction):
    return "unclassified" if prediction["unclassified"] else prediction["label"]


def read_csv(text):
    return list(csv.DictReader(text.splitlines()))


def read_printed(text):
    """Cut a terminal's table at the places where its headings start."""
    header, _, *lines = text.splitlines()
    headings = list(re.finditer(r"\S+( \S+)*", header))
    ends = [heading.start() for heading in headings[1:]] + [None]
    return [
        {
            heading[0]: line[heading.start() : end].strip()
            for heading, end in zip(headings, ends, strict=True)
        }
        for line in lines
    ]


def assert_shows(rows, predictions):
    by_id = {row["id"]: row for row in rows}
    header = list(rows[0])
    assert header[header.index("id") :][:3] == ["id", "answer", "label"]
    numbers = {"score", "confidence", "p_case", "p_control"}.intersection(header)
    assert "confidence" in numbers
    for prediction in predictions:
        row = by_id[prediction["id"]]
        assert row["answer"] == answer_of(prediction)
        assert row["label"] == prediction["label"]
        is_empty = {row[name] == "" for name in numbers}
        assert is_empty == {prediction["reason"] == "outlier"}


@pytest.fixture
def run(api, shared_site):
    def run(*arguments):
        done = shared_site.run(*arguments, url=api.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def predictions(api, name):
    given = api.predict(name, **FIELDS)["predictions"]
    assert {each["reason"] for each in given} == {None, "ambiguous", "outlier"}
    # The JSON keeps all that it had.
    assert sum(given[-1]["responsibilities"].values()) == pytest.approx(1)
    return given


def test_the_log_and_a_batch(api, run, name, predictions):
    assert_shows(read_csv(api.get(f"/models/{name}/log?format=csv").text), predictions)
    assert_shows(read_csv(run("log", "show", name, "--format", "csv")), predictions)
    assert_shows(read_printed(run("log", "show", name)), predictions)
    job = api.ok("POST", "/batches", json={"model": name, **FIELDS})
    assert_shows(read_csv(run("jobs", "result", job["id"])), predictions)


def test_the_command_with_a_service_and_without(run, name, predictions, tmp_path):
    frame = pd.DataFrame(ROWS, NAMES, list("abcd")).rename_axis("id")
    frame.assign(patient=[f"of-{each}" for each in NAMES]).to_csv(tmp_path / "new.csv")
    run("models", "export", name, "--output", tmp_path / "model.json")
    flags = ["--unclassified-below", BELOW, "--group-column", "patient"]
    for model in (name, tmp_path / "model.json"):
        arguments = ["predict", model, tmp_path / "new.csv", *flags]
        assert_shows(read_csv(run(*arguments, "--format", "csv")), predictions)
    _, printed = run(*arguments).split("\n", 1)
    assert_shows(read_printed(printed), predictions)
    groups = read_printed(printed[printed.index("group ") :])
    assert [each["answer"] for each in groups] == list(map(answer_of, predictions))
    assert groups[-1]["confidence"] == ""


def test_held_out_predictions(api, run):
    body = vector_body(algorithm="fsnpc-r", keep_ids=True, unclassified_below=BELOW)
    ref = api.train(body | {"name": "held-out-answers"})
    kept = api.ok("GET", f"/models/{ref}/predictions")["predictions"]
    expected = {each["id"]: answer_of(each) for each in kept}
    assert "unclassified" in expected.values()
    table = read_csv(api.get(f"/models/{ref}/predictions?format=csv").text)
    for rows in (table, read_printed(run("models", "predictions", ref))):
        assert {row["id"]: row["answer"] for row in rows} == expected


def test_an_outlier_has_neither_points_nor_a_prediction_set(api):
    reply = api.predict("vectors", vectors=[ROWS[0], ROWS[-1]])
    for prediction in reply["predictions"]:
        prediction |= {"points": 7, "prediction_set": ["case"]}
    header, (usual, outlier) = prediction_rows(reply)
    assert header[-2:] == ["prediction_set", "points"]
    assert (usual[-2:], outlier[-2:]) == (["case", 7], ["", None])


def test_no_class_passes_for_a_withheld_answer_or_for_another_class():
    assert answer_cell("Unclassified", is_withheld=False) == "Unclassified (class)"
    assert answer_cell("unclassified AML", is_withheld=False) == "unclassified AML"
    rng = random.Random(0)
    pieces = ["unclassified", "UNCLASSIFIED", " (class)", " ", "x"]
    labels = {"".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(500)}
    cells = {answer_cell(label, is_withheld=False) for label in labels}
    assert len(cells) == len(labels)
    assert "unclassified" not in {cell.strip().lower() for cell in cells}


@pytest.mark.parametrize("command", [("log", "show"), ("jobs", "result")])
def test_a_table_for_a_file_is_refused_before_asking(
    api, shared_site, tmp_path, command
):
    flags = ["--format", "table", "-o", tmp_path / "out"]
    done = shared_site.run(*command, "nothing", *flags, url=api.url)
    assert "--output needs --format csv or json" in done.stderr
