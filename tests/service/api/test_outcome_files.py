"""Files of outcomes and of labels keep their first row where they have no header."""

import pytest
from protolvq.errors import InvalidInputError
from protolvq.formats import read_metadata
from protolvq_service.store.audit import Caller
from protolvq_service.store.tables import outcomes

from tests.support.in_use import NEW, copy_of

CONTROLS = {f"v{number}": "control" for number in range(2, 14)}
REST = "".join(f"{key},control\n" for key in CONTROLS)
FIRST_IS_CASE = {"v1": "case", **CONTROLS}


@pytest.fixture
def send(api):
    """Send a file to a new model, and give what it then holds and the receipt."""
    name = copy_of(api)
    store = api.process.store
    store.log.switch(name, 400, Caller("test", "test"))

    ids = [*FIRST_IS_CASE, "v0", "V7", "first", "ab", "cd", "1", "2", "4", "17"]
    api.predict(name, vectors=NEW["vectors"][: len(ids)], ids=ids)

    def send(text):
        reply = api.post(f"/models/{name}/outcomes", files={"labels": text.encode()})
        with store.database.read() as connection:
            rows = connection.execute(outcomes.select().where(outcomes.c.name == name))
            return {row.object_id: row.label for row in rows}, reply.json()

    return send


@pytest.mark.parametrize(
    ("text", "kept", "n_pending"),
    [
        ("v1,case\n" + REST, FIRST_IS_CASE, 0),
        ("v1,CASE\n" + REST, FIRST_IS_CASE, 0),
        ("first,Case\n" + REST, {"first": "case", **CONTROLS}, 0),
        ("Outcomes of May\n\nv1,case\n" + REST, FIRST_IS_CASE, 0),
        ("v1,pending\n" + REST, CONTROLS, 1),
        ("first,NA\n" + REST, CONTROLS, 1),
        ("v0,\nv1,\n" + REST, CONTROLS, 2),
        ("v1,case", {"v1": "case"}, 0),
        ("v1\tcase\t2024-05-01", {"v1": "case"}, 0),
        ("v1,case\n" + REST.replace("\n", ",by phone\n"), FIRST_IS_CASE, 0),
        ("v1,case,late\n" + REST, FIRST_IS_CASE, 0),
        ("ab,2024-05-01,case\ncd,2024-05-02,", {"ab": "case"}, 1),
        ("17,case\n4,control", {"17": "case", "4": "control"}, 0),
        ("id;dx\n1;case\n2;control", {"1": "case", "2": "control"}, 0),
        ("case,v1\ncontrol,v2", {"v1": "case", "v2": "control"}, 0),
        ("visit,truth\nv1,case\n" + REST, FIRST_IS_CASE, 0),
        ("truth,visit\ncase,v1", {"v1": "case"}, 0),
        ("MRN,case\nv1,case\n" + REST, FIRST_IS_CASE, 0),
        ("V1,V2\nV7,case", {"V7": "case"}, 0),
        ("0,1\nv1,case", {"v1": "case"}, 0),
    ],
)
def test_every_outcome_is_kept_with_or_without_a_header(send, text, kept, n_pending):
    found, receipt = send(text)
    assert found == kept, receipt
    assert receipt["pending"] == n_pending
    assert receipt["unmatched"] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v1,csae\n" + REST, "'csae' is not among the classes"),
        ("v1,csae", "'csae' is not among the classes"),
        ("v1,case,control\nv2,case,case", "Which column holds the labels"),
        ("1,17,case\n2,4,case\n3,9,case\n4,1,case\n5,2,case", "no column of ids"),
        ("1;case\n2;control", "only number the rows"),
        (",dx\n17,case\n4,control", "only number the rows"),
        ('"","dx"\n"1","case"\n"2","control"', "only number the rows"),
        ("index,dx\n2,case", "only number the rows"),
        ("id,dx\n0,case\n1,control\n2,case", "only number the rows"),
        ("id,dx\nv1,case\n,control", "has no id"),
        (",case\n" + REST, "has no id"),
    ],
)
def test_a_doubtful_file_is_refused_and_nothing_is_kept(send, text, message):
    found, receipt = send(text)
    assert message in receipt["detail"]
    assert found == {}


@pytest.mark.parametrize("known_ids", [[], list(CONTROLS), list(FIRST_IS_CASE)])
@pytest.mark.parametrize("label", ["case", "Control", "NA", ""])
@pytest.mark.parametrize("third", ["", ",north"])
def test_a_labels_file_keeps_its_first_row(tmp_path, known_ids, label, third):
    path = tmp_path / "labels.csv"
    path.write_text(f"v1,{label}\n{REST}".replace("\n", f"{third}\n"))
    table = read_metadata(path, {"label": "2"}, known_ids=known_ids)
    assert table.ids == list(FIRST_IS_CASE)
    assert table.text["label"] == [label, *CONTROLS.values()]


def test_a_heading_may_be_one_of_the_classes(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("Visit,Control\n" + REST)
    assert read_metadata(path, known_ids=CONTROLS).ids == list(CONTROLS)


def test_classes_that_are_numbers_do_not_pick_one_of_several_columns(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("1,1,yes\n2,0,no\n3,1,unsure\n4,1,no\n")
    with pytest.raises(InvalidInputError, match="Which column"):
        read_metadata(path, classes=["0", "1"])
    table = read_metadata(path, {"label": "2"}, known_ids=["1", "2", "3", "4"])
    assert (table.ids, table.text["label"]) == (list("1234"), list("1011"))


def test_the_classes_tell_a_lone_first_label_from_a_heading(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("case\n" + "control\n" * 12)
    table = read_metadata(path, count=13, classes=["case", "control"])
    assert table.text["label"] == ["case"] + ["control"] * 12
