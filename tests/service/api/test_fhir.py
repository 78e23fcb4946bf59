"""A FHIR server files each answer once, and under the right patient."""

import json
import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pandas as pd
import pytest
from fhir.resources.R4B.operationoutcome import OperationOutcome
from protolvq_service import Client, ServiceError
from protolvq_service.intake import answers

from tests.support.fhir_server import RejectedError, Server
from tests.support.in_use import NEW, logged

ACCEPT = {"Accept": "application/fhir+json"}
MRN = "https://hospital.example/mrn"
LAB = "urn:oid:1.2.3"
SYSTEMS = {"patient_system": MRN, "specimen_system": LAB}
ROWS = NEW["vectors"]
OUTLIER = [50, 50, 50, 9000]
MORNING = datetime(2027, 3, 1, 9, tzinfo=UTC)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The time that Bundles bear, so that no test runs over midnight."""
    clock = SimpleNamespace(time=MORNING)
    monkeypatch.setattr(answers, "datetime", SimpleNamespace(now=lambda _: clock.time))
    return clock


@pytest.fixture
def server():
    return Server()


def ask(api, rows, **fields):
    body = {"model": "vectors", "vectors": rows, "fhir": SYSTEMS} | fields
    return api.post("/predict", json=body, headers=ACCEPT)


def bundle(api, rows, **fields):
    reply = ask(api, rows, **fields)
    assert reply.status_code == 200, reply.text
    assert reply.headers["content-type"] == ACCEPT["Accept"]
    return reply.json()


def refusal(reply):
    assert reply.status_code == 422
    return OperationOutcome.model_validate_json(reply.content).issue[0].diagnostics


def shares(assessment):
    # RiskAssessment.prediction.probability[x]: "Decimal values are expressed as
    # percentages".
    return {
        each["outcome"]["text"]: each["probabilityDecimal"] / 100
        for each in assessment["prediction"]
    }


def as_in(answer):
    return pytest.approx(answer["responsibilities"], abs=1e-9)


def notes(assessment):
    """The notes as a reader of Markdown sees them."""
    return " ".join(each["text"] for each in assessment["note"]).replace("\\", "")


def test_each_patient_gets_the_answer_and_an_outlier_only_its_reason(api, server):
    rows, ids = [ROWS[1], OUTLIER], ["a b", "[x](y)"]
    patients = [server.admit(MRN, name) for name in ids]
    namesake = server.admit("https://elsewhere.example/mrn", "a b")
    server.process(bundle(api, rows, ids=ids))

    plain = api.predict("vectors", vectors=rows)["predictions"]
    (usual,), (outlier,) = map(server.assessments, patients)
    assert server.assessments(namesake) == []
    assert usual["subject"]["identifier"] == {"system": MRN, "value": "a b"}
    assert (usual["status"], outlier["status"]) == ("final", "preliminary")
    assert shares(usual) == as_in(plain[0])
    assert "basis" not in usual
    assert "prediction" not in outlier
    assert plain[1]["reason_detail"] in notes(outlier)


def test_a_bundle_or_a_request_that_is_sent_twice_is_filed_once(api, server, clock):
    for name in "ab":
        server.admit(MRN, name)
    first = bundle(api, ROWS[:2], ids=["a", "b"])
    server.process(first)
    filed = dict(server.resources)
    server.process(first)
    assert server.resources == filed
    clock.time += timedelta(hours=1)
    server.process(bundle(api, ROWS[1::-1], ids=["b", "a"]))
    assert len(server.assessments()) == 2


def test_an_answer_is_filed_once_whoever_else_is_in_the_request(api, server, clock):
    patient = server.admit(MRN, "a")
    server.admit(MRN, "b")
    fields = {"ids": ["s1", "s2", "s3"], "groups": ["a", "a", "b"]}
    server.process(bundle(api, [ROWS[0], ROWS[1], OUTLIER], **fields))
    server.process(bundle(api, ROWS[1::-1], ids=["s2", "s1"], groups=["a", "a"]))
    assert len(server.assessments(patient)) == 1


def test_a_samples_number_is_not_filed_as_a_patients(api, tmp_path):
    frame = pd.DataFrame(ROWS[:2], columns=list("abcd"))
    frame.insert(0, "sample_id", [4711, 5820])
    frame.insert(1, "mrn", [900123, 900456])
    path = tmp_path / "new.csv"
    frame.to_csv(path, index=False)
    with Client(api.url) as client:

        def patients(**options):
            sent = client.predict_fhir("vectors", vectors=path, fhir=SYSTEMS, **options)
            subjects = [each["resource"]["subject"] for each in sent["entry"]]
            return [subject["identifier"]["value"] for subject in subjects]

        with pytest.raises(ServiceError, match=r"'mrn' \(group_column"):
            patients()
        assert patients(group_column="mrn") == ["900123", "900456"]
        assert patients(id_column="mrn") == ["900123", "900456"]


def test_a_later_answer_is_never_lost_and_is_the_latest(api, server, clock):
    patient = server.admit(MRN, "a")
    plain = api.predict("vectors", vectors=ROWS[:2])["predictions"]
    # The right sample, a wrong one, the right one again, and its like a day later.
    for row, hours, n_filed in [(0, 0, 1), (1, 1, 2), (0, 2, 2), (0, 24, 3)]:
        clock.time = MORNING + timedelta(hours=hours)
        server.process(bundle(api, [ROWS[row]], ids=["a"]))
        filed = server.assessments(patient)
        latest = max(filed, key=lambda each: each["occurrenceDateTime"])
        assert (len(filed), shares(latest)) == (n_filed, as_in(plain[row]))


def test_groups_give_one_assessment_each_with_its_samples(api, server):
    rows = [ROWS[0], ROWS[1], OUTLIER, ROWS[2], OUTLIER]
    fields = {"ids": ["s1", "s2", "s3", "s4", "s5"], "groups": list("babbc")}
    patients = [server.admit(MRN, name) for name in "bac"]
    server.process(bundle(api, rows, **fields))

    plain = api.predict("vectors", vectors=rows, **fields)
    (b,), (a,), (c,) = map(server.assessments, patients)
    assert b["basis"] == [
        {"type": "Specimen", "identifier": {"system": LAB, "value": name}}
        for name in ("s1", "s3", "s4")
    ]
    assert [shares(b), shares(a)] == [as_in(each) for each in plain["groups"][:2]]
    assert "'s3' is an outlier" in notes(b)
    assert "prediction" not in c
    assert plain["predictions"][4]["reason_detail"] in notes(c)


@pytest.mark.parametrize("seed", range(5))
def test_no_id_finds_another_patient(api, server, seed):
    rng = random.Random(seed)
    pieces = [*"ab\\,|$&=?#%+/é", "a b", "%2C", "\\,", "&identifier="]
    made_up = ("".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(60))
    ids = list(dict.fromkeys(["a", "b", "a,b", *made_up]))
    system = "urn:x:" + "".join(rng.sample("\\,|$&#%+", 8))
    patients = [server.admit(system, name) for name in ids]
    # With equal answers, only the ids keep the patients apart.
    sent = bundle(api, [ROWS[0]] * len(ids), ids=ids, fhir={"patient_system": system})
    server.process(sent)
    server.process(sent)
    for name, patient in zip(ids, patients, strict=True):
        (filed,) = server.assessments(patient)
        assert filed["subject"]["identifier"]["value"] == name


def test_an_unknown_patient_stops_the_whole_transaction(api, server):
    server.admit(MRN, "a")
    with pytest.raises(RejectedError, match="0 matches"):
        server.process(bundle(api, ROWS[:2], ids=["a", "mistyped"]))
    assert len(server.resources) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "have no ids"),
        ({"ids": [0, 1]}, "only be places"),
        ({"ids": [1, 2]}, "set row_numbers to false"),
        ({"ids": ["plate#1", "plate#2"]}, "only be places"),
        ({"ids": ["a", "b"], "row_numbers": True}, "only be places"),
        ({"ids": ["a", "b"], "groups": [1, 2]}, "set row_numbers to false"),
        ({"ids": ["a", "b"], "groups": [0, 0], "row_numbers": False}, "only be places"),
        ({"ids": ["a", "a "]}, "Correct 'a '"),
        ({"ids": ["a b", "a\tb"]}, "control character"),
        ({"fhir": {"patient_system": "1.2.3"}}, "fhir.patient_system: give a whole"),
        ({"fhir": {"specimen_system": "urn:a b"}}, "give a whole URI"),
        ({"fhir": {"system": MRN}}, "unknown field"),
    ],
)
def test_what_could_be_misfiled_is_refused_and_not_logged(api, name, fields, cause):
    assert cause in refusal(ask(api, ROWS[:2], model=name, **fields))
    assert logged(api, name) == []


@pytest.mark.parametrize("field", ["ids", "groups"])
def test_numbers_are_patients_once_the_sender_says_so(api, server, field):
    patients = [server.admit(MRN, name) for name in "12"]
    server.process(bundle(api, ROWS[:2], row_numbers=False, **{field: [1, 2]}))
    assert [len(server.assessments(each)) for each in patients] == [1, 1]


@pytest.mark.parametrize("ids", [None, [1, 2]])
def test_rows_are_no_specimens(api, ids):
    (entry,) = bundle(api, ROWS[:2], ids=ids, groups=["a", "a"])["entry"]
    assert len(entry["resource"]["basis"]) == 2
    assert LAB not in json.dumps(entry)


@pytest.mark.parametrize("ids", [None, [1]])
def test_the_first_rows_of_two_requests_are_not_merged(api, server, ids):
    patient = server.admit(MRN, "1")
    for _ in range(2):
        sent = bundle(api, ROWS[:1], ids=ids, fhir=None)
        server.process(sent)
        server.process(sent)
    first, _ = server.assessments()
    assert "linked to no patient" in notes(first)
    assert server.assessments(patient) == []


def test_a_warning_names_no_other_patient(api, monkeypatch):
    warning = "Check 'anna' and 'ben' in the column 'crp'."
    monkeypatch.setattr("protolvq.answering.answers.Answers.warnings", [warning])
    anna, ben = bundle(api, ROWS[:2], ids=["anna", "ben"])["entry"]
    assert "Check 'anna' and (another) in the column 'crp'." in notes(anna["resource"])
    assert "anna" not in json.dumps(ben)


def test_the_option_is_never_ignored_and_a_refusal_is_fhir(api):
    body = {"model": "vectors", "vectors": ROWS[:1], "fhir": SYSTEMS}
    assert "needs the header" in api.post("/predict", json=body).json()["detail"]
    assert "fhir: unknown field" in api.post("/batches", json=body).json()["detail"]
    missing = ask(api, ROWS[:1], model="nobody").content
    assert OperationOutcome.model_validate_json(missing).issue[0].code == "not-found"


def test_json_uploads_the_client_and_the_command_agree(api, shared_site, tmp_path):
    frame = pd.DataFrame(ROWS[:3], ["s1", "s2", "s3"], list("abcd")).rename_axis("id")
    groups = ["P1", "P2", "P1"]
    path = tmp_path / "new.csv"
    frame.assign(patient=groups).to_csv(path)
    with Client(api.url) as client:
        from_client = client.predict_fhir(
            "vectors", vectors=frame, groups=groups, fhir=SYSTEMS
        )
        uploaded = client.predict_fhir(
            "vectors", vectors=path, group_column="patient", fhir=SYSTEMS
        )
        filtered = frame.reset_index(drop=True).iloc[1:]
        with pytest.raises(ServiceError, match="only be places"):
            client.predict_fhir("vectors", vectors=filtered, fhir=SYSTEMS)

    def run(*flags):
        arguments = ["predict", "vectors", path, "--group-column", "patient", *flags]
        return shared_site.run(*arguments, url=api.url)

    def essence(sent):
        names = ("subject", "basis", "prediction")
        return [[each["resource"][name] for name in names] for each in sent["entry"]]

    printed = json.loads(run("--patient-system", MRN, "--specimen-system", LAB).stdout)
    expected = essence(bundle(api, ROWS[:3], ids=list(frame.index), groups=groups))
    assert list(map(essence, [from_client, uploaded, printed])) == [expected] * 3
    assert "no patient" in run("--fhir").stderr
    assert "--fhir gives JSON" in run("--fhir", "--format", "csv").stderr
