"""An outcome joins the last answer before it, and stays there."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from protolvq_service.store.tables import outcomes

from tests.support.fixtures import on_both_databases
from tests.support.in_use import age, copy_of, logged

FIRST = {"p": "case", "q": "control", "r": "case", "s": "control"}


class Clinic:
    """Each visit brings a sample that no other has."""

    def __init__(self, api, name):
        self.api = api
        self.name = name
        self._samples = ([50 + number / 100, 50, 50, 50] for number in count())

    def visit(self, ids, versions=("",)):
        rows = [next(self._samples) for _ in ids]
        for version in versions:
            self.api.predict(self.name + version, vectors=rows, ids=list(ids))
        return rows

    def post(self, labels, **fields):
        body = {"labels": labels} | fields
        return self.api.post(f"/models/{self.name}/outcomes", json=body)

    def send(self, labels, **fields):
        reply = self.post(labels, **fields)
        assert reply.is_success, reply.text
        return reply.json()

    def outcomes(self, patient):
        """Those of a patient's answers, oldest first."""
        entries = logged(self.api, self.name, id=patient)
        return [entry["outcome"] for entry in reversed(entries)]


@pytest.fixture
def clinic(api, name):
    return Clinic(api, name)


@pytest.fixture
def returned(clinic):
    """Four patients have an outcome, and p has come again."""
    clinic.visit(FIRST)
    clinic.send(FIRST)
    clinic.visit("p")
    return clinic


@on_both_databases
def test_each_visit_is_scored_in_its_own_period(api, name, clinic):
    clinic.visit("pq")
    clinic.visit("p")
    clinic.send({"p": "case", "q": "case"})
    age(api, name, 62)
    clinic.visit("pq")
    clinic.send({"p": "control"})
    assert clinic.outcomes("p") == [None, "case", "control"]
    assert clinic.outcomes("q") == ["case", None]
    monitor = api.ok("GET", f"/models/{name}/monitor")
    counts = [period["outcomes"]["count"] for period in monitor["periods"]]
    assert (counts[0], counts[-1], monitor["outcomes"]["count"]) == (2, 1, 3)
    assert monitor["outcomes"]["report"]["groups"] == 2


@on_both_databases
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (FIRST, ["case", None]),
        (FIRST | {"q": "case"}, ["case", None]),
        (FIRST | {"new": "case"}, ["case", None]),
        ({"p": "case", "q": "control"}, ["case", None]),
        (FIRST | {"p": "control"}, ["control", None]),
        ({"p": None}, [None, None]),
        ({"p": "control"}, ["case", "control"]),
        ({"p": "case", "new": "case"}, ["case", "case"]),
    ],
)
def test_an_upload_shows_which_visit_it_means(returned, labels, expected):
    returned.visit(["new"])
    for _ in range(2):
        returned.send(labels)
        assert returned.outcomes("p") == expected


def test_an_old_file_leaves_a_later_outcome_alone(returned):
    returned.send({"p": "control"})
    receipt = returned.send(FIRST)
    assert (receipt["corrected"], receipt["earlier"]) == (0, 1)
    assert returned.outcomes("p") == ["case", "control"]
    for _ in range(2):
        returned.send({"p": None})
        assert returned.outcomes("p") == ["case", None]


@pytest.mark.parametrize(
    ("returning", "of_p", "of_q"),
    [
        ("earlier", ["control", None], ["control", None]),
        ("latest", ["case", "control"], ["control", "control"]),
        ("latest-if-changed", ["case", "control"], ["control", None]),
    ],
)
def test_a_follow_up_that_looks_like_a_correction_is_asked_about(
    returned, returning, of_p, of_q
):
    returned.visit("qrs")
    labels = FIRST | {"p": "control"}
    (question,) = returned.post(labels).json()["questions"]
    assert {"returning": returning} in [each["options"] for each in question["choices"]]
    assert returned.outcomes("p") == ["case", None]
    returned.send(labels, returning=returning)
    assert (returned.outcomes("p"), returned.outcomes("q")) == (of_p, of_q)


def test_a_label_by_itself_is_about_the_last_visit(clinic):
    for _ in range(2):
        clinic.visit("p")
        assert clinic.send({"p": "case"})["earlier"] == 0
    assert clinic.outcomes("p") == ["case", "case"]
    assert clinic.send({"p": "control"})["corrected"] == 1
    assert clinic.outcomes("p") == ["case", "control"]


@on_both_databases
def test_a_late_outcome_finds_its_visit_by_a_date(api, name, clinic):
    clinic.visit("p")
    age(api, name, 10)
    clinic.visit("pq")
    clinic.send({"p": "control"})
    last_week = f"{datetime.now(UTC) - timedelta(days=7):%Y%m%d}"
    for _ in range(2):
        receipt = clinic.send({"p": "case", "q": "case"}, answered_before=last_week)
        assert (receipt["unmatched_ids"], receipt["corrected"]) == (["q"], 0)
    assert clinic.outcomes("p") == ["case", "control"]
    for unclear in ({"answered_before": 2027}, {"returning": "earlier"}):
        fields = {"answered_before": last_week} | unclear
        assert clinic.post({"p": "case"}, **fields).status_code == 422


@on_both_databases
def test_forgetting_erases_the_outcomes_of_all_visits_and_versions(api, name, clinic):
    copy_of(api, name=name)
    patient = f"patient-of-{name}"
    for label in ("case", "control", "case"):
        clinic.visit([patient], [":1", ":2"])
        clinic.send({patient: label})
    clinic.send({patient: None})
    erased = api.ok("POST", "/log/forget", json={"ids": [patient]})
    assert (erased["entries"], erased["outcomes"]) == (6, 2)
    with api.process.store.database.read() as connection:
        left = connection.execute(outcomes.select().where(outcomes.c.name == name))
        assert left.all() == []


def test_the_same_sample_sent_twice_is_one_visit(api, name, clinic):
    rows = clinic.visit("p")
    clinic.send({"p": "case"})
    api.predict(name, vectors=rows, ids=["p"])
    assert clinic.send({"p": "control"})["corrected"] == 1
    assert clinic.outcomes("p") == ["control", None]


@on_both_databases
def test_versions_share_an_outcome_only_for_the_same_sample(api, name, clinic):
    copy_of(api, name=name)
    clinic.visit("p", [":1"])
    clinic.visit("p", [":2"])
    clinic.visit("q", [":1", ":2"])
    rows = clinic.visit("r", [":1"])
    labels = dict.fromkeys("pqr", "case")
    clinic.send(labels)
    api.predict(f"{name}:2", vectors=rows, ids=["r"])
    clinic.send(labels)
    assert clinic.outcomes("p") == [None, "case"]
    assert clinic.outcomes("q") == ["case", "case"]
    assert clinic.outcomes("r") == ["case", None]
    clinic.send(labels, returning="latest")
    assert clinic.outcomes("r") == ["case", "case"]


@on_both_databases
def test_an_erased_answers_outcome_passes_to_no_other(api, name, clinic):
    copy_of(api, name=name)
    clinic.visit("p", [":1"])
    clinic.visit("p", [":2"])
    labels = {"p": "case", "q": "control"}
    clinic.send(labels)
    api.ok("DELETE", f"/models/{name}:2")
    clinic.visit("p")
    clinic.send(labels)
    assert clinic.outcomes("p") == [None, None]


@pytest.mark.parametrize("seed", range(4))
def test_no_label_ever_rests_on_another_visit(clinic, seed):
    """Weekly files, and old ones sent again, against a ledger of the true visits."""
    rng = random.Random(seed)
    ledger = {f"p{number}": [] for number in range(15)}
    files = []
    for _ in range(8):
        patients = rng.sample(list(ledger), 6)
        clinic.visit(patients)
        labels = {patient: rng.choice(["case", "control"]) for patient in patients}
        if clinic.post(labels).status_code == 422:
            clinic.send(labels, returning="latest")
        for patient, label in labels.items():
            ledger[patient].append(label)
        files.append(labels)
        clinic.post(rng.choice(files))
    assert {patient: clinic.outcomes(patient) for patient in ledger} == ledger
