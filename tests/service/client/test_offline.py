"""An export answers as the service does, with no service running."""

import csv
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq import DamagedModelError, InvalidInputError
from protolvq.model.document import _checksum
from protolvq_service import Client, JobFailedError, ServiceError

from tests.support.data import keyed_rows, matrix_body, vector_body

BODY, VECTORS = matrix_body(), vector_body(6, seed=3)["vectors"]
FRAME = pd.DataFrame(BODY["dissimilarities"], BODY["ids"], BODY["ids"])


@pytest.fixture
def exports(api, tmp_path):
    for name in ("matrix", "vectors"):
        (tmp_path / f"{name}.json").write_text(
            json.dumps(api.ok("GET", f"/models/{name}:1/export"))
        )
    return tmp_path


def test_the_answers_equal_the_services(api, exports):
    for name, fields in (
        ("matrix", {"dissimilarities": keyed_rows(BODY), "explain": True}),
        ("matrix", {"dissimilarities": [[1.0, None]], "partial": True}),
        ("vectors", {"vectors": VECTORS, "explain": True, "unclassified_below": 0.99}),
        ("vectors", {"vectors": VECTORS[:1], "ids": ["007"]}),
    ):
        model = protolvq.load(exports / f"{name}.json")
        assert model.predict(**fields) == api.predict(f"{name}:1", **fields)
        assert model.prototypes() == api.ok("GET", f"/models/{name}:1/prototypes")


def test_arrays_frames_and_paths_give_one_answer(exports):
    model = protolvq.load(exports / "matrix.json")
    FRAME.to_csv(exports / "new.csv")
    expected = model.predict(
        dissimilarities=FRAME.to_numpy(), columns=FRAME.columns, ids=FRAME.index
    )
    for data in (
        FRAME,
        FRAME[FRAME.columns[::-1]],
        exports / "new.csv",
        str(exports / "new.csv"),
    ):
        assert model.predict(dissimilarities=data) == expected
    assert pickle.loads(pickle.dumps(model)).predict(dissimilarities=FRAME) == expected
    with pytest.raises(InvalidInputError, match="explian: unknown field"):
        model.predict(dissimilarities=FRAME, explian=True)


def test_a_damaged_or_newer_file_is_refused_clearly(exports):
    text = (exports / "matrix.json").read_text()
    newer, altered = json.loads(text), json.loads(text)
    newer["content"]["format_version"] = 99
    newer["sha256"] = _checksum(newer["content"])
    altered["content"]["model"]["threshold"] = 0.4
    for content, message in (
        (text[:-50], "cut short"),
        ("[1]", "not an exported model"),
        (json.dumps(altered), "does not match its sha256"),
        (json.dumps(newer), "upgrade protolvq"),
    ):
        (exports / "bad.json").write_text(content)
        with pytest.raises(DamagedModelError, match=message):
            protolvq.load(exports / "bad.json")


def test_loading_imports_nothing_heavy_and_nothing_that_windows_lacks(exports):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["resource", "fcntl"]))
import protolvq
protolvq.load("vectors.json").predict(vectors={VECTORS}, explain=True)
heavy = "numba sklearn protolvq_service fastapi starlette sqlalchemy dbos httpx"
heavy += " matplotlib obstore uvicorn"
print(set(heavy.split()) & set(sys.modules))
import protolvq_service.cli
from protolvq_service import Client
"""
    assert (
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=exports, text=True
        ).strip()
        == "set()"
    )


def test_the_command_line_reads_an_export_as_it_reads_a_ref(api, shared_site, exports):
    def run(*arguments, url="http://127.0.0.1:1"):
        result = shared_site.run(*arguments, url=url)
        assert result.returncode == 0, result.stderr
        return result.stdout

    prototypes = json.loads(
        run("models", "prototypes", exports / "matrix.json", "--format", "json")
    )
    assert prototypes == api.ok("GET", "/models/matrix:1/prototypes")
    listed = list(
        csv.DictReader(
            run(
                "models", "prototypes", exports / "vectors.json", "--format", "csv"
            ).splitlines()
        )
    )
    assert (
        float(listed[0]["b"])
        == api.ok("GET", "/models/vectors:1/prototypes")["prototypes"][0]["vector"][1]
    )

    holed = FRAME[[each["id"] for each in prototypes["prototypes"]]][:4].copy()
    holed.iloc[1, 0] = holed.iloc[2, 1] = np.nan
    holed.to_csv(new := exports / "new.csv")
    printed = run(
        "predict", exports / "matrix.json", new, "--partial", "--format", "csv"
    )
    assert printed == run(
        "predict", "matrix:1", new, "--partial", "--format", "csv", url=api.url
    )
    assert [row["measured"] for row in csv.DictReader(printed.splitlines())] == [
        "2",
        "1",
        "1",
        "2",
    ]


def test_the_client_measures_only_until_settled_and_works_round_failures(api):
    body, calls = matrix_body(120, algorithm="soft-median", validation={"folds": 0}), []
    table = pd.DataFrame(body["dissimilarities"], body["ids"], body["ids"])
    with Client(api.url) as client:
        ref, names = client.train(**body).model, body["ids"][:20]
        listed = client.prototypes(ref)

        def measure(item, prototype):
            calls.append((item, prototype))
            return (
                None
                if (item, prototype) == ("s1", listed.first_prototype)
                else table.loc[item, prototype]
            )

        early = client.predict_with(
            ref, dict(zip(names, names, strict=True)), measure, early_stop=True
        ).predictions
        whole = client.predict(ref, dissimilarities=table[:20]).predictions
    assert [(each.id, each.label, each.settled) for each in early] == [
        (each.id, each.label, True) for each in whole
    ]
    assert (
        len(set(calls))
        == len(calls)
        == sum(each.measured for each in early) + 1
        < 10 * len(listed.prototypes)
    )


def test_a_dry_run_says_what_was_read_and_stores_nothing(api, shared_site):
    jobs = api.ok("GET", "/jobs")["total"]
    reply = api.post(
        "/train", params={"dry_run": True}, json=vector_body(groups=list(range(4)) * 15)
    )
    assert (reply.status_code, sorted(reply.json())) == (
        200,
        ["dictionary", "reading", "warnings"],
    )
    assert reply.json()["reading"]["classes"] == {"case": 30, "control": 30}
    assert "folds" in " ".join(reply.json()["warnings"])
    assert api.ok("GET", "/jobs")["total"] == jobs
    assert api.ok("GET", "/models/vectors:1")["reading"]["n_features"] == 4


def test_errors_survive_pickling(api):
    with Client(api.url) as client:
        job = next(client.jobs())
    failed, refused = pickle.loads(
        pickle.dumps([JobFailedError(job), ServiceError("no", 422)])
    )
    assert (failed.job, str(failed), refused.detail, refused.status) == (
        job,
        str(JobFailedError(job)),
        "no",
        422,
    )
