"""The calculator, filled in and recalculated by LibreOffice."""

import shutil
import subprocess
from io import BytesIO

import openpyxl
import protolvq
import pytest
from protolvq_service.errors import NotFoundError
from protolvq_service.pages.calculator import calculator

from tests.support import cards
from tests.support.fixtures import require


def cells(book, name):
    ((sheet, address),) = book.defined_names[name].destinations
    found = book[sheet][address]
    return [row[0] for row in found] if isinstance(found, tuple) else [found]


def shown(book, name):
    return cells(book, name)[0].value


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    """Fills a model's workbook in for each of some patients, and gives the results."""
    program = require(shutil.which("soffice"), "LibreOffice")
    profile = tmp_path_factory.mktemp("profile")

    def recalculate(model, patients):
        folder = tmp_path_factory.mktemp("books")
        # openpyxl drops the stored results, so all must be calculated anew.
        book = openpyxl.load_workbook(BytesIO(calculator(model.target)))
        inputs = cells(book, "inputs")
        names = [cell.value for cell in book["Working"]["A"][1 : 1 + len(inputs)]]
        files = [f"{number}.xlsx" for number in range(len(patients))]
        for file, values in zip(files, patients, strict=True):
            for cell, name in zip(inputs, names, strict=True):
                cell.value = values.get(name)
                if cell.data_type == "f":
                    cell.data_type = "s"
            book.save(folder / file)
        command = [program, f"-env:UserInstallation={profile.as_uri()}", "--headless"]
        command += ["--convert-to", "xlsx", "--outdir", "done", *files]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        done = [folder / "done" / file for file in files]
        return [openpyxl.load_workbook(file, data_only=True) for file in done]

    return recalculate


def at_cuts(model, kind, row):
    """Give a patient's variants with every number on one of its cuts or knots."""
    listed = model.prototypes()
    entries = listed["card"]["markers"] if "card" in listed else listed["panel"]
    variants = []
    for place in (1, 2):
        variant = dict(row)
        for entry in entries:
            cuts = entry.get("cuts") or entry.get("values")
            if cuts:
                variant[entry["name"]] = cuts[place % len(cuts)]
        if kind == "abundances":
            # Whole counts of a billion, so that each share is the cut itself.
            used = {entry["name"] for entry in entries}
            variant = {name: round(variant[name] * 1e9) for name in used}
            variant["others"] = 10**9 - sum(variant.values())
        variants.append(variant)
    return variants


@pytest.mark.parametrize(
    ("kind", "algorithm", "n_classes", "impute"),
    [
        ("records", "card", 2, None),
        ("records", "panel", 2, None),
        ("records", "panel", 3, None),
        ("abundances", "card", 2, None),
        ("abundances", "panel", 2, None),
        ("vectors", "card", 2, "median"),
    ],
)
def test_it_answers_as_the_service_does(
    recalculated, kind, algorithm, n_classes, impute
):
    model = cards.trained(kind, algorithm, n_classes, impute)
    rows, _ = cards.PATIENTS[kind](100, seed=1)
    answers = model.predict(**{kind: rows})["predictions"]
    # The least certain patients are those whom a slip would turn.
    doubtful = sorted(range(100), key=lambda row: answers[row]["confidence"])[:3]
    rows = [*rows[:2], *(rows[row] for row in doubtful), *at_cuts(model, kind, rows[0])]
    if kind == "records":
        rows[0] |= {"ward": None, "stage": 9, "smoker": "daily"}
        rows[1] |= {cards.CRP: None, "smoker": 1}
    if kind == "records" and n_classes == 2:
        rows += [rows[2] | {"ward": ward} for ward in [*cards.WARDS, 389]]
    if kind == "vectors":
        rows[0]["c"] = None

    patients = [cards.values_of(kind, row) for row in rows]
    if kind == "abundances":
        patients[0] = {name: share or None for name, share in patients[0].items()}
    answers = model.predict(**{kind: rows}, explain="all")["predictions"]
    for book, answer in zip(recalculated(model, patients), answers, strict=True):
        probabilities = [cell.value for cell in cells(book, "probabilities")]
        expected = list(answer["responsibilities"].values())
        assert probabilities == pytest.approx(expected, abs=1e-9)
        assert shown(book, "label") == answer["label"]
        is_unsure = answer["confidence"] < 0.6
        assert shown(book, "unclassified") == ("yes" if is_unsure else "no")
        assert shown(book, "answer") == (
            "unclassified" if is_unsure else answer["label"]
        )
        if algorithm == "card":
            assert shown(book, "points") == answer["points"]
            points = [cell.offset(0, 2).value for cell in cells(book, "inputs")]
            explained = [term["points"] for term in answer["explanation"]["features"]]
            assert sorted(points) == sorted(explained)


def assert_refused(book, words):
    assert shown(book, "answer") == "No answer"
    assert not shown(book, "label")
    assert not any(cell.value for cell in cells(book, "probabilities"))
    checks = [cell.offset(0, 3).value or "" for cell in cells(book, "inputs")]
    assert words in " ".join([shown(book, "message"), *checks])


@pytest.mark.parametrize("algorithm", ["card", "panel"])
def test_a_faulty_record_gets_a_message_and_no_answer(recalculated, algorithm):
    row = cards.records(1, seed=1)[0][0]
    faults = [
        ({cards.CRP: "12 mg"}, "Give a number"),
        ({cards.CRP: "12"}, "Give a number"),
        ({cards.CRP: "#N/A"}, "Give a number"),
        ({cards.CRP: 1e6}, "Implausible: above"),
        ({"fever": 2}, "Implausible: above 1."),
        ({"ward": "a*"}, "Choose a category"),
        ({"ward": 3}, "Choose a category"),
        (dict.fromkeys(row) | {"stage": 9}, "Enter the patient's values"),
    ]
    model = cards.trained("records", algorithm)
    books = recalculated(model, [row | fault for fault, _ in faults])
    for book, (_, words) in zip(books, faults, strict=True):
        assert_refused(book, words)


def test_impossible_shares_and_a_needed_value_get_a_message(recalculated):
    shares = [dict.fromkeys(cards.TAXA, share) for share in (-0.01, 5, 0.6)]
    books = recalculated(cards.trained("abundances", "card"), shares)
    for book, words in zip(books, ["below 0%", "above 100%", "add up"], strict=True):
        assert_refused(book, words)
    assert cells(books[2], "inputs")[0].offset(0, 1).value.startswith("read as 60% ")
    (book,) = recalculated(cards.trained("vectors", "card"), [{"a": 1, "b": 1}])
    assert_refused(book, "This value is needed")


@pytest.mark.parametrize(
    ("kind", "algorithm"),
    [("records", "card"), ("abundances", "panel"), ("spectra", "card")],
)
def test_the_stored_results_are_those_of_the_empty_form(recalculated, kind, algorithm):
    model = cards.trained(kind, algorithm)
    stored = openpyxl.load_workbook(BytesIO(calculator(model.target)), data_only=True)
    (fresh,) = recalculated(model, [{}])
    assert_refused(stored, "Enter the patient's values")
    for name in ("Calculator", "Working"):
        for row in stored[name].iter_rows():
            for cell in row:
                calculated = fresh[name][cell.coordinate].value
                assert (cell.value or 0) == (calculated or 0), cell


def test_users_text_is_in_no_formula_and_no_link():
    content = calculator(cards.trained("records", "card").target)
    book = openpyxl.load_workbook(BytesIO(content))
    found = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    texts = {cell.value for cell in found if cell.data_type == "s"}
    assert {cards.CRP, cards.LINK, "+ill", *cards.WARDS} <= texts
    formulas = " ".join(cell.value for cell in found if cell.data_type == "f")
    assert not any(name in formulas for name in ("cmd", "example.org", "+ill", "say"))
    assert not any(cell.hyperlink for cell in found)


def test_a_panel_with_covariates_has_none():
    ages = [{"age": 30 + row % 50} for row in range(240)]
    model = protolvq.train(**cards.body("vectors", "panel", covariates=ages))
    with pytest.raises(NotFoundError, match="covariates"):
        calculator(model.target)


def test_a_predict_key_gets_a_cards_and_not_a_panels(local_site):
    trainer = local_site.key("train")
    reader = local_site.key("predict")
    api = local_site.serve_inline()
    api.headers.update(trainer)
    for algorithm, status in (("card", 200), ("panel", 403)):
        api.train(cards.body("vectors", algorithm, name=algorithm))
        path = f"/models/{algorithm}/calculator.xlsx"
        assert api.get(path, headers=reader).status_code == status
        disposition = api.get(path).headers["content-disposition"]
        assert disposition == f'attachment; filename="{algorithm}-1.xlsx"'
    assert api.get("/models/card/card.html", headers=reader).status_code == 200
