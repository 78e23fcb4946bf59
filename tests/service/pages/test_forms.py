"""No form loses what was entered: not by a mistake, Back, or a sign-in that ran out."""

import hashlib
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import EVIL, check, sign_in, table, upload
from tests.support.tables import labels, record_body

PREDICT = "models/units:1/predict.html"
QUICK = {"algorithm": "mroc-lvq", "validation": {"folds": 2}}
DICTIONARY = [
    {"name": "crp", "unit": "mg/L", "minimum": 0, "maximum": 500},
    {"name": "age", "unit": "years"},
]
ENTERED = """form => [...new FormData(form)].map(
    ([name, value]) => [name, value.name ?? value]).filter(([, value]) => value)"""


@pytest.fixture(scope="module", autouse=True)
def _models(hospital):
    hospital.api.train(record_body(60, name="units", dictionary=DICTIONARY, **QUICK))
    hospital.api.ok("PUT", "/models/sepsis/logging", json={"keep_days": 9})


def vectors(size=40):
    values = np.random.default_rng(0).normal(size=(size, 3)).round(4)
    values[::2] += 2
    frame = pd.DataFrame(values, columns=["a", "b", "c"])
    frame.insert(0, "id", [f"V{row}x" for row in range(size)])
    return frame


def field(page, name):
    return page.locator(f'[name="{name}"]:not([type=hidden])')


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator("form[aria-busy]")).to_have_count(0)


def entered(page, button):
    """All that the form with this button would send, in any order."""
    control = page.get_by_role("button", name=button, exact=True)
    return sorted(page.locator("form", has=control).evaluate(ENTERED))


def fill_train(page):
    page.locator("[name=kind][value=vectors]").check()
    click(page, "Read the files")
    field(page, "positive_class").select_option("case")
    page.get_by_text("Covariates", exact=True).click()
    page.get_by_role("checkbox", name="bmi").check()
    field(page, "name").fill("with-bmi")
    field(page, "intended_use").fill(EVIL)


def fill_cohort(page):
    field(page, "label_column").fill("dx")
    field(page, "subgroup_column").fill("site")


def fill_comparison(page):
    page.get_by_label("sepsis:2").check()
    fill_cohort(page)


def fill_patient(page):
    field(page, "id").fill("P7")
    field(page, "value:age").fill("61")
    field(page, "value:ward").select_option("north")
    field(page, "value:crp").fill("12,5")


class Form(NamedTuple):
    """A form, a sign that it went through, and a mistake in it with its refusal."""

    address: str
    files: dict
    fill: Callable
    button: str
    done: str
    mistake: tuple = ()
    refusal: str = ""


FACTS = vectors()[["id"]].assign(label=labels(40), bmi=[20, 21, 25, 30] * 10)
COHORT = {"data": upload(table(40, 2))}
FORMS = {
    "train": Form(
        "train.html",
        {"data": upload(vectors()), "labels": upload(FACTS, "facts.csv")},
        fill_train,
        "Train",
        "h1:has-text('with-bmi')",
        ("min_sensitivity", "90%"),
        "Least sensitivity: '90%' is not a plain number. Write it like 0.9",
    ),
    "evaluate": Form(
        "models/sepsis:1/evaluate.html",
        COHORT,
        fill_cohort,
        "Evaluate",
        "#subgroups",
        ("prevalence", "5"),
        "Prevalence: it should be less than 1",
    ),
    "compare": Form(
        "compare.html?model=sepsis:1",
        COHORT,
        fill_comparison,
        "Compare",
        "#summary",
        ("prevalence", "5 %"),
        "Prevalence: '5 %' is not a plain number",
    ),
    "outcomes": Form(
        "models/sepsis:1/outcomes.html",
        {"labels": upload(table(12, 3)[["id", "dx", "site"]])},
        lambda page: field(page, "label_column").fill("dx"),
        "Add the outcomes",
        "text=outcomes matched",
        ("answered_before", "last week"),
        "Answered before: ",
    ),
    "file": Form(PREDICT, COHORT, lambda _: None, "Predict", "#predictions"),
    "patient": Form(
        PREDICT,
        {},
        fill_patient,
        "Show the answer",
        "#verdict",
        ("value:crp", "1.2 mg/dL"),
        "The model takes it in mg/L",
    ),
    "alias": Form(
        "models/sepsis:2",
        {},
        lambda page: field(page, "alias").fill("staging"),
        "Point the alias at version 2",
        "h1:has-text('@staging')",
        ("alias", "my alias"),
        "Alias: ",
    ),
}


def on_disk(hospital, file):
    """Save a file once, so that a browser sees the same time of change again."""
    folder = hospital.folder / hashlib.sha256(file["buffer"]).hexdigest()
    path = folder / file["name"]
    if not path.exists():
        folder.mkdir(exist_ok=True)
        path.write_bytes(file["buffer"])
    return path


def open_form(page, hospital, name):
    form = FORMS[name]
    sign_in(page, hospital, "admin", form.address)
    for part, file in form.files.items():
        field(page, part).set_input_files(on_disk(hospital, file))
    form.fill(page)
    return form


@pytest.mark.parametrize("name", [name for name in FORMS if FORMS[name].mistake])
def test_a_mistake_and_then_an_expired_sign_in_lose_nothing(phone, hospital, name):
    form = open_form(phone, hospital, name)
    wrong, text = form.mistake
    right = field(phone, wrong).input_value()
    field(phone, wrong).fill(text)
    before = entered(phone, form.button)
    click(phone, form.button)
    expect(phone.locator(".problem")).to_contain_text(form.refusal)
    assert entered(phone, form.button) == before
    check(phone)

    field(phone, wrong).fill(right)
    phone.context.clear_cookies()
    phone.get_by_role("button", name=form.button, exact=True).click()
    dialog = phone.get_by_role("dialog")
    dialog.get_by_label("API key").fill("wrong")
    phone.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("unknown or revoked")
    check(phone)
    dialog.get_by_label("API key").fill(hospital.keys["admin"])
    phone.keyboard.press("Enter")
    expect(phone.locator(form.done)).to_be_visible()
    if name == "train":
        phone.wait_for_url("**/report.html", timeout=200_000)
        assert hospital.api.ok("GET", "/models/with-bmi")["covariates"] == ["bmi"]


def choose_again(page, hospital, files):
    """Give the form the files that it asks for, which a browser has forgotten."""
    for name, file in files.items():
        expect(page.get_by_text(f"Choose {file['name']} again")).to_be_visible()
        expect(page.locator(f"[name={name}]:invalid")).to_have_count(1)
        field(page, name).set_input_files(on_disk(hospital, file))


@pytest.mark.parametrize("name", [name for name in FORMS if name != "alias"])
def test_back_brings_the_form_as_it_was(phone, hospital, name):
    form = open_form(phone, hospital, name)
    before = entered(phone, form.button)
    phone.get_by_role("link", name="Home").click()
    expect(phone.locator("h1")).to_have_text("protolvq")
    phone.go_back()
    choose_again(phone, hospital, form.files)
    assert entered(phone, form.button) == before

    phone.get_by_role("button", name=form.button, exact=True).click()
    expect(phone.locator(form.done)).to_be_visible()
    if name not in ("outcomes", "file"):
        phone.go_back()
    # These two go on to a page that has an address of its own.
    if name in ("train", "evaluate"):
        choose_again(phone, hospital, form.files)
    assert entered(phone, form.button) == before


def test_back_after_the_sign_in_ran_out_serves_only_the_same_key(phone, hospital):
    form = open_form(phone, hospital, "patient")
    before = entered(phone, form.button)
    for role, is_kept in (("admin", True), ("predict", False)):
        phone.get_by_role("link", name="Home").click()
        phone.get_by_role("button", name="Sign out").click()
        expect(phone.get_by_label("API key")).to_be_visible()
        phone.go_back()
        phone.go_back()
        phone.wait_for_url(hospital.url + PREDICT)
        phone.get_by_label("API key").fill(hospital.keys[role])
        phone.keyboard.press("Enter")
        expect(field(phone, "id")).to_have_value("P7" if is_kept else "")
        assert (entered(phone, form.button) == before) == is_kept


def test_a_value_in_the_wrong_unit_is_corrected_and_the_next_patient_starts_blank(
    phone, hospital
):
    open_form(phone, hospital, "patient")
    label = phone.locator("label", has=field(phone, "value:crp"))
    expect(label).to_contain_text(re.compile(r"in mg/L; possible: 0 to 500; mostly \d"))
    field(phone, "value:crp").fill("12500")
    click(phone, "Show the answer")
    expect(phone.locator("#verdict")).to_contain_text("No answer")
    click(phone, "Back to what you entered")
    expect(field(phone, "value:age")).to_have_value("61")

    field(phone, "value:crp").fill("12,5")
    click(phone, "Show the answer")
    patient = {"age": 61, "ward": "north", "crp": 12.5, "smoker": None, "clinic": None}
    (answer,) = hospital.api.predict("units", records=[patient])["predictions"]
    risk = answer["responsibilities"]["case"]
    expect(phone.locator("#probabilities")).to_contain_text(f"{risk:.1%}")
    check(phone)
    phone.get_by_role("link", name="Another patient").click()
    expect(field(phone, "value:age")).to_have_value("")


def test_a_download_has_the_rows_answers_and_order_that_the_page_shows(phone, hospital):
    patients = table(12, 1)
    patients.loc[1:3, "id"] = ['say "when"', "Müller, 東", "a;b"]
    patients.loc[5, "crp"] = 9000
    sign_in(phone, hospital, "predict", PREDICT)
    field(phone, "data").set_input_files(upload(patients))
    click(phone, "Predict")
    orders = set()
    for heading in ("Patient", "Probability of case", "Probability of case", "Answer"):
        click_heading = phone.locator("#predictions th button", has_text=heading).first
        click_heading.click()
        with phone.expect_download() as download:
            phone.get_by_text("Download as CSV").click()
        saved = pd.read_csv(download.value.path())
        ids = phone.locator("#predictions tbody button").all_text_contents()
        shown = phone.locator("#predictions td:not(.number)").all_inner_texts()
        assert saved["id"].tolist() == ids
        assert saved["answer"].tolist() == [text.split()[0].lower() for text in shown]
        orders.add(tuple(ids))
    assert len(orders) >= 3
    assert saved.set_index("id").loc[patients.loc[5, "id"], "answer"] == "unclassified"


def test_a_blank_name_is_caught_before_anything_is_sent(phone, hospital):
    open_form(phone, hospital, "train")
    n_jobs = hospital.api.ok("GET", "/jobs")["total"]
    field(phone, "name").fill("")
    click(phone, "Train")
    expect(phone.locator("[name=name]:invalid")).to_be_focused()
    field(phone, "name").fill("  ")
    click(phone, "Train")
    expect(phone.get_by_role("alert")).to_have_text("Name: give the model a name.")
    assert hospital.api.ok("GET", "/jobs")["total"] == n_jobs


def test_the_columns_of_a_file_without_a_header_go_by_number(phone, hospital):
    text = vectors().assign(dx=labels(40)).to_csv(index=False, header=False)
    sign_in(phone, hospital, "train", "train.html")
    file = {"name": "bare.csv", "mimeType": "text/csv", "buffer": text.encode()}
    field(phone, "data").set_input_files(file)
    phone.locator("[name=kind][value=vectors]").check()
    click(phone, "Read the files")
    field(phone, "label_column").select_option(label="column 5 (case, ...)")
    field(phone, "id_column").select_option(label="column 1 (V0x, ...)")
    click(phone, "Read the files again")
    field(phone, "positive_class").select_option("case")
    click(phone, "Read the files again")
    expect(phone.locator("#reading")).to_contain_text("case (20), control (20)")


def test_a_refusal_brings_the_field_that_it_speaks_of(phone, hospital):
    frame = vectors().assign(label=labels(40)).astype({"c": str})
    frame.loc[3, "c"] = "<LOD"
    sign_in(phone, hospital, "train", "train.html")
    field(phone, "data").set_input_files(upload(frame))
    phone.locator("[name=kind][value=vectors]").check()
    click(phone, "Read the files")
    expect(phone.get_by_role("alert")).to_contain_text("name those in “Columns to use”")
    phone.get_by_label("Columns to use").fill("a\nb")
    click(phone, "Read the files again")
    field(phone, "positive_class").select_option("case")
    click(phone, "Read the files again")
    features = phone.locator("#dictionary tr", has_text="feature").locator("th")
    expect(features).to_have_text(["a", "b"])


def test_a_file_that_the_model_cannot_read_is_refused_in_the_form(phone, hospital):
    sign_in(phone, hospital, "predict", PREDICT)
    field(phone, "data").set_input_files(upload(table(12, 1).drop(columns="crp")))
    click(phone, "Predict")
    expect(phone.get_by_role("alert")).to_contain_text("Data file: there is no column")
    check(phone)
    field(phone, "data").set_input_files(upload(table(12, 1)))
    click(phone, "Predict")
    expect(phone.locator("#predictions tbody tr")).to_have_count(12)
    expect(phone.get_by_role("alert")).to_have_count(0)


def test_a_reload_keeps_the_last_keystroke_but_nothing_of_another_version(
    phone, hospital
):
    sign_in(phone, hospital, "predict", "models/units/predict.html")
    field(phone, "value:crp").press_sequentially("38")
    phone.reload()
    expect(field(phone, "value:crp")).to_have_value("38")

    dictionary = [{"name": "crp", "unit": "mg/dL"}]
    hospital.api.train(record_body(60, name="units", dictionary=dictionary, **QUICK))
    phone.reload()
    expect(phone.locator("main")).to_contain_text("in mg/dL")
    expect(field(phone, "value:crp")).to_have_value("")


def test_nothing_can_be_changed_while_the_reply_is_awaited(phone, hospital):
    open_form(phone, hospital, "file")
    held = []
    phone.route("**/predict.html", lambda route: held.append(route))
    with phone.expect_request("**/predict.html"):
        phone.get_by_role("button", name="Predict", exact=True).click()
    expect(phone.locator("[inert] [name=data]")).to_have_count(1)
    held[0].continue_()
    expect(phone.locator("#predictions")).to_be_visible()
    expect(phone.locator("[inert]")).to_have_count(0)


def test_what_was_said_of_one_file_does_not_hold_for_the_next(phone, hospital):
    sign_in(phone, hospital, "train", "train.html")
    field(phone, "data").set_input_files(upload(vectors().drop(columns="id")))
    field(phone, "labels").set_input_files(upload(FACTS, "facts.csv"))
    phone.locator("[name=kind][value=vectors]").check()
    click(phone, "Read the files")
    field(phone, "in_order").check()
    field(phone, "labels").set_input_files(upload(FACTS[::-1], "reversed.csv"))
    expect(field(phone, "in_order")).not_to_be_checked()

    # Its name and size are the same, but it was saved since.
    field(phone, "in_order").check()
    phone.reload()
    field(phone, "labels").set_input_files(upload(FACTS, "reversed.csv"))
    expect(field(phone, "in_order")).not_to_be_checked()

    phone.reload()
    click(phone, "or leave it out")
    expect(phone.locator("[name=labels]:invalid")).to_have_count(0)
    expect(phone.locator("[name=data]:invalid")).to_have_count(1)


def test_grouped_samples_keep_their_patient(phone, hospital):
    patients = ["M7", "M7", "M3", "M9"]
    sign_in(phone, hospital, "predict", PREDICT)
    field(phone, "data").set_input_files(upload(table(4, 1).assign(id=patients)))
    click(phone, "Predict")
    phone.get_by_label("group them").check()
    click(phone, "Predict")
    expect(phone.locator("#predictions tbody th + td")).to_have_text(patients)
    check(phone)
    with phone.expect_download() as download:
        phone.get_by_text("Download as CSV").click()
    assert pd.read_csv(download.value.path())["group"].tolist() == patients
    with phone.context.expect_page() as opened:
        phone.get_by_role("button", name="2", exact=True).click()
    expect(opened.value.locator("h1")).to_have_text("Patient M3, sample 2")
