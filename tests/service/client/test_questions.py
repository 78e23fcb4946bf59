"""Questions and dictionaries, through the API, the client and the command line."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from protolvq.errors import answered
from protolvq_service import Client, ServiceError

from tests.support.clinic import patients
from tests.support.processes import until

TRAIN = ["--kind", "records", "--label-column", "outcome", "--folds", "0"]


@pytest.fixture
def table(tmp_path):
    """A file whose `ny:ha` has -9 for unknown, and whose outcome is coded 1 and 2."""
    frame = patients(60)
    frame["ny:ha"] = np.resize([1, 2, 3, 4, 2, 3, 1, 4, 2, -9], 60)
    frame["outcome"] = frame["outcome"].map({"alive": 1, "died": 2})
    frame.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "codes.csv").write_text(
        "name,role,values\noutcome,label,1=alive|2=died\n"
    )
    return tmp_path / "table.csv"


def test_a_choice_is_added_to_an_uploaded_dictionary(api, table):
    files = {
        "records": table.read_bytes(),
        "dictionary": table.with_name("codes.csv").read_bytes(),
    }

    def send(options):
        data = {"options": json.dumps(options)}
        return api.post("/train?dry_run=true", files=files, data=data)

    refusal = send({})
    assert refusal.status_code == 422
    code, positive = refusal.json()["questions"]
    assert code["choices"][0] == {
        "text": "-9 means unknown",
        "options": {"dictionary": [{"name": "ny:ha", "missing": "-9"}]},
    }
    found = send(
        code["choices"][0]["options"] | positive["choices"][1]["options"]
    ).json()
    assert found["reading"]["classes"] == {"alive": 30, "died": 30}
    entry = found["dictionary"][-1]
    assert (entry["name"], entry["range"], entry["gaps"]) == ("ny:ha", [1, 4], 6)
    assert "questions" not in api.get("/models/absent").json()


def test_the_clients_model_keeps_its_dictionary_for_outcomes_too(api, table):
    fields = {
        "records": table,
        "dictionary": table.with_name("codes.csv"),
        "positive_class": "died",
    }
    with Client(api.url) as client:
        with pytest.raises(ServiceError) as refusal:
            client.dry_run(**fields)
        fields = answered(fields, refusal.value.questions[0]["choices"][0])
        ref = client.train(name="coded", validation={"folds": 0}, **fields).model
        entries = {entry.name: entry for entry in client.dictionary(ref).dictionary}
        assert (entries["mrn"].role, entries["ny:ha"].missing) == ("id", ("-9",))

        api.ok("PUT", "/models/coded/logging", json={"keep_days": 1})
        client.predict(ref, records=table)

    def add(labels):
        return api.ok("POST", "/models/coded/outcomes", json={"labels": labels})

    until(lambda: add({"P000": "died"})["matched"])
    assert add({"P000": 2})["corrected"] == 0
    assert add({"P000": 1})["corrected"] == 1


def test_a_changed_answer_is_another_request_under_one_key(api, table):
    def submit(entry):
        options = {
            "label_column": "outcome",
            "positive_class": 2,
            "dictionary": [entry],
        }
        options["validation"] = {"folds": 0}
        return api.post(
            "/train",
            files={"records": table.read_bytes()},
            data={"options": json.dumps(options)},
            headers={"Idempotency-Key": "one-answer"},
        )

    api.finish(submit({"name": "ny:ha", "missing": -9}).json()["id"])
    assert submit({"name": "ny:ha", "minimum": -9}).status_code == 422


def test_the_printed_flags_settle_every_question(local_site, table, tmp_path):
    command = ["train", str(table), *TRAIN, "--output", str(tmp_path / "m.json")]
    asked = local_site.run(*command)
    assert asked.returncode == 2
    unknown, _, _, positive = map(
        shlex.split, re.findall(r"^ {6}(.*)", asked.stderr, re.M)
    )

    saved = tmp_path / "saved.csv"
    dry_run = [*positive, "--dry-run", "--write-dictionary", str(saved)]
    assert local_site.run(*command, *unknown, *dry_run).returncode == 0
    assert (
        local_site.run(*command, *positive, "--dictionary", str(saved)).returncode == 0
    )
    listed = local_site.run("models", "dictionary", str(tmp_path / "m.json"))
    assert re.search(r"ny:ha +feature +mostly 1 to 4 +\(-9\)", listed.stdout)


def test_a_terminal_is_asked(table, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "protolvq_service", "train", table, *TRAIN]
    command += ["--output", tmp_path / "m.json", "--dry-run", "--json"]
    # A number that is no choice is asked again.
    os.write(ours, b"7\n1\n2\n")
    done = subprocess.run(
        command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=120
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "add: --column ny:ha:missing=-9 --positive-class 2" in shown
    assert json.loads(done.stdout)["dictionary"][-1]["gaps"] == 6


def test_a_second_labels_file_is_refused(local_site, table):
    done = local_site.run(
        "train", str(table), "--labels", str(table), "--labels", str(table)
    )
    assert (done.returncode, "--labels is given 2 times" in done.stderr) == (2, True)
