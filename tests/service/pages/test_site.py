"""The site's flows in a real browser: behind a prefix, at a phone's width, and with an
accessibility checker.
"""

import re

import pandas as pd
import protolvq
import pytest
from playwright.sync_api import expect
from protolvq_service.store.audit import Caller

from tests.support.browsing import EVIL, check, press, sign_in, table, upload
from tests.support.data import quick_body, slow_body
from tests.support.follow_up import HORIZON, simulated
from tests.support.processes import until
from tests.support.tables import records


def test_signing_in_and_out(phone, hospital):
    phone.goto(hospital.url + "models/sepsis:1")
    phone.get_by_label("API key").fill("wrong")
    phone.keyboard.press("Enter")
    expect(phone.get_by_role("alert")).to_contain_text("unknown or revoked")
    check(phone)
    phone.get_by_label("API key").fill(hospital.keys["predict"])
    phone.keyboard.press("Enter")
    phone.wait_for_url(hospital.url + "models/sepsis:1")
    assert phone.locator(".actions b").all_inner_texts() == [
        "Predict",
        "Report",
        "Panel",
    ]
    (cookie,) = phone.context.cookies()
    assert (
        cookie["path"],
        cookie["httpOnly"],
        hospital.keys["predict"] in cookie["value"],
    ) == ("/lvq", True, False)
    press(phone, "Sign out")
    expect(phone.get_by_label("API key")).to_be_visible()
    stolen = {"Cookie": f"{cookie['name']}={cookie['value']}", "Authorization": ""}
    assert hospital.api.get("/models", headers=stolen).status_code == 401


def test_another_sites_form_changes_nothing(phone, hospital):
    sign_in(phone, hospital, "admin")
    (cookie,) = phone.context.cookies()
    for sent in (
        {},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": hospital.api.url, "Sec-Fetch-Site": "same-site"},
    ):
        headers = sent | {
            "Cookie": f"{cookie['name']}={cookie['value']}",
            "Authorization": "",
        }
        for path in (
            "/models/sepsis:1/promote.html",
            "/sign-out",
            "/sign-in",
            "/train.html",
            "/log/forget",
        ):
            assert (
                hospital.api.post(
                    path, data={"alias": "forged"}, headers=headers
                ).status_code
                == 403
            )
    for address in ("//other.example", "https://other.example", "a/../../x"):
        reply = hospital.api.post(
            "/sign-in",
            data={"key": hospital.keys["train"], "next": address},
            headers={"Origin": hospital.api.url},
        )
        assert reply.headers["location"].startswith("./")
        assert ".." not in reply.headers["location"]
    hospital.api.cookies.clear()


def test_from_files_to_a_report_by_keyboard(phone, hospital):
    sign_in(phone, hospital, "train")
    press(phone, "Train")
    phone.get_by_label("Data file", exact=False).first.set_input_files(
        upload(table(40, 0))
    )
    press(phone, "kind", "Space")
    for _ in range(3):
        phone.keyboard.press("ArrowDown")
    press(phone, "Read the files")
    expect(phone.get_by_role("alert")).to_contain_text("label")
    press(phone, "label_column", "d")
    press(phone, "name", None)
    phone.keyboard.type("my model")
    press(phone, "Read the files again")
    expect(phone.get_by_role("alert")).to_contain_text("without spaces")
    expect(phone.locator("[name=name]")).to_have_value("my model")
    phone.locator("[name=name]").fill("my-model")
    press(phone, "Read the files again")
    expect(phone.locator(".question")).to_contain_text("'site' seems to name 2 sites")
    check(phone)
    press(phone, "answer:1", "Space")
    press(phone, "positive_class", "c")
    press(phone, "Read the files again")
    expect(phone.locator("#reading")).to_contain_text("case (20)")
    with hospital.api.process.paused():
        press(phone, "Train")
        expect(phone.get_by_role("heading", level=1)).to_contain_text("queued")
        check(phone)
    phone.wait_for_url(hospital.url + "models/my-model:1/report.html", timeout=200_000)
    check(phone)


def test_a_file_gives_a_table_to_sort_and_download_and_each_patients_page(
    phone, hospital
):
    sign_in(phone, hospital, "predict", "models/sepsis:1/predict.html")
    phone.locator("[name=data]").set_input_files(upload(table(12, 1)))
    press(phone, "Predict")
    expect(phone.locator("#predictions tbody tr")).to_have_count(12)
    check(phone)
    expected = hospital.api.predict("sepsis:1", records=records(12, 1))["predictions"]
    risks = [each["responsibilities"]["case"] for each in expected]
    press(phone, "Probability of case")
    shown = phone.locator("#predictions td[data-value]").evaluate_all(
        "cells => cells.map(cell => +cell.dataset.value)"
    )
    assert shown == sorted(
        -1 if each["reason"] == "outlier" else risk
        for each, risk in zip(expected, risks, strict=True)
    )
    with phone.expect_download() as download:
        phone.get_by_text("Download as CSV").click()
    saved = pd.read_csv(download.value.path())
    assert saved["p_case"].fillna(-1).tolist() == pytest.approx(shown)
    with phone.context.expect_page() as opened:
        press(phone, EVIL)
    expect(opened.value.get_by_role("heading", level=1)).to_have_text(f"Patient {EVIL}")
    expect(opened.value.locator("#probabilities")).to_contain_text(f"{risks[0]:.1%}")
    assert "nearest of" not in opened.value.content()
    check(opened.value)


def test_a_typed_patient_gets_a_page_that_prints_on_one_sheet(phone, hospital):
    sign_in(phone, hospital, "train", "models/sepsis:1/predict.html")
    phone.get_by_label("crp").fill("12 mg/l")
    press(phone, "Show the answer")
    expect(phone.get_by_role("alert")).to_contain_text("without a unit")
    expect(phone.get_by_label("crp")).to_have_value("12 mg/l")
    phone.get_by_label("crp").fill("40")
    phone.get_by_label("ward").select_option("north")
    press(phone, "Show the answer")
    expect(phone.locator("#verdict strong")).to_have_text("case")
    expect(
        phone.locator("#markers tr", has_text="crp").locator("td").first
    ).to_have_text("40")
    assert "nearest of case" in phone.content()
    check(phone)
    assert len(re.findall(rb"/Type\s*/Page\b", phone.pdf(format="A4"))) == 1


def test_a_models_home_leads_to_evaluate_compare_promote_export_and_monitor(
    phone, hospital
):
    home, cohort = hospital.url + "models/sepsis:1", table(40, 2)
    cohort.loc[cohort["site"] == "south", "crp"] = 1e12
    sign_in(phone, hospital, "admin", "models/sepsis:1")
    check(phone)
    press(phone, "Point the alias at version 1")
    expect(phone.get_by_role("heading", level=1)).to_contain_text("@production")
    press(phone, "Turn the log on")
    expect(phone.locator(".actions")).to_contain_text("the log is on")
    with phone.expect_download() as download:
        press(phone, "Export")
    assert protolvq.load(download.value.path()).ref == "sepsis:1"
    press(phone, "Evaluate")
    phone.locator("[name=data]").set_input_files(upload(cohort, "second site.csv"))
    check(phone)
    press(phone, "Evaluate")
    phone.locator("select[name=label_column]").select_option("dx")
    phone.locator("[name=subgroup_column]").select_option("site")
    press(phone, "Evaluate")
    expect(phone.locator("#subgroups")).to_contain_text("No answers")
    for words in ("second site.csv", "south: 100% of these objects are outliers"):
        expect(phone.locator("main")).to_contain_text(words)
    check(phone)

    phone.goto(home)
    phone.locator(".actions").get_by_text("Compare").click()
    phone.get_by_label("sepsis:2").check()
    phone.locator("[name=data]").set_input_files(upload(cohort))
    for name, text in (
        ("label_column", "dx"),
        ("subgroup_column", "site"),
        ("prevalence", "0.05"),
    ):
        phone.locator(f"[name={name}]").fill(text)
    check(phone)
    phone.keyboard.press("Enter")
    expect(phone.locator("#summary")).to_contain_text(
        "sepsis:2 is not shown to rank better or worse than sepsis:1"
    )
    assert [
        phone.locator(f"#{name} tbody tr").count()
        for name in ("prevalence", "subgroups")
    ] == [2, 4]
    check(phone)

    hospital.api.predict("sepsis", records=records(40, 2), ids=cohort["id"].tolist())
    phone.goto(home)
    press(phone, "Monitor")
    expect(phone.locator("main")).to_contain_text("It assumes that the probabilities")
    press(phone, "Add outcomes")
    phone.locator("[name=labels]").set_input_files(upload(cohort[["id", "dx"]]))
    press(phone, "Add the outcomes")
    expect(phone.locator("#answer")).to_contain_text("40 outcomes matched")
    check(phone)
    press(phone, "See the monitor")
    expect(phone.locator("#figures")).to_contain_text("In validation")
    check(phone)
    phone.goto(home + "/panel.html")
    check(phone)


def test_a_live_page_notices_jobs_keeps_the_focus_and_admits_when_it_is_cut_off(
    phone, hospital
):
    api = hospital.api
    hospital.keys["admin2"] = hospital.site.key("train", "admin2-key")[
        "Authorization"
    ].split()[1]
    sign_in(phone, hospital, "admin2")
    press(phone, "All jobs", None)
    phone.evaluate(
        "getSelection().selectAllChildren(document.querySelector('#models tbody th a'))"
    )
    selected = phone.evaluate("String(getSelection())")
    running = api.submit(slow_body(name="slow"))
    until(lambda: api.job(running)["status"] == "running")
    waiting = [api.submit(quick_body(name="waits")) for _ in range(12)]
    expect(phone.locator("#work")).to_contain_text("1 running and 12 waiting")
    expect(phone.locator("#jobs tbody tr").first).to_contain_text("slow")
    assert phone.evaluate(
        "[document.activeElement.innerText, String(getSelection())]"
    ) == ["All jobs", selected]
    check(phone)
    hospital.proxy.is_down = True
    expect(phone.get_by_role("alert")).to_contain_text("does not answer")
    expect(phone.locator("#jobs")).not_to_contain_text("running")
    hospital.proxy.is_down = False
    expect(phone.locator("#jobs")).to_contain_text("running")
    for job in waiting:
        api.ok("POST", f"/jobs/{job}/cancel")
    phone.get_by_role("link", name="slow").click()
    press(phone, "Cancel this job")
    expect(phone.get_by_role("heading", level=1)).to_contain_text("cancelled")
    phone.goto(hospital.url)
    expect(phone.locator("#jobs tbody tr").first).to_contain_text("slow")
    phone.goto(hospital.url + "jobs?limit=5")
    press(phone, "Older jobs")
    phone.wait_for_url("**/jobs?limit=5&offset=5")
    check(phone)
    api.process.store.keys.revoke("admin2-key", Caller("test", "test"))
    expect(phone.get_by_role("alert")).to_contain_text("revoked")


def test_the_training_form_asks_and_keeps_the_answers(phone, hospital):
    frame = table(40, 0).drop(columns="site").rename(columns={"dx": "label"})
    frame[EVIL] = [1, 2, 3, 4, 9] * 8
    frame["futime"] = [100 + 37 * row % 211 for row in range(40)]
    sign_in(phone, hospital, "train", "train.html")
    phone.locator("[name=data]").set_input_files(upload(frame))
    phone.locator("[name=kind][value=records]").check()
    press(phone, "Read the files")
    expect(phone.locator(".question")).to_have_count(2)
    check(phone)

    phone.get_by_label("9 means unknown").check()
    phone.locator("[name=positive_class]").select_option("case")
    press(phone, "Read the files again")
    expect(phone.locator(".question")).to_have_count(1)
    phone.get_by_label("Only afterwards").check()
    press(phone, "Read the files again")
    expect(phone.locator("#dictionary tr", has_text="onerror")).to_contain_text("8 (9)")
    expect(phone.locator("#dictionary tr", has_text="futime")).to_contain_text("ignore")
    check(phone)

    phone.get_by_label("9 means unknown").uncheck()
    press(phone, "Read the files again")
    expect(phone.locator(".question")).to_contain_text("9 in 8 rows")


def test_a_cohort_with_follow_up_goes_through_every_form(phone, hospital):
    cohort = simulated(200)[0].rename(columns={"event": "label"})
    cohort["id"] = [f"F{row}x" for row in range(200)]
    sign_in(phone, hospital, "admin", "train.html")
    phone.locator("[name=data]").set_input_files(upload(cohort))
    phone.locator("[name=kind][value=records]").check()
    press(phone, "Read the files")
    expect(phone.locator(".question")).to_contain_text("may be a time of follow-up")
    phone.locator("[name=name]").fill("relapse")
    phone.locator("[name=positive_class]").select_option("ill")
    phone.get_by_label("predict the risk within 365 days").check()
    phone.locator("[name=horizon]").fill(str(HORIZON))
    press(phone, "Read the files again")
    expect(phone.locator("#reading")).to_contain_text("within 1,000 days")
    check(phone)
    press(phone, "Train")
    phone.wait_for_url(hospital.url + "models/relapse:1/report.html", timeout=200_000)
    check(phone)

    home = hospital.url + "models/relapse:1"
    later = simulated(200, seed=1)[0].rename(columns={"event": "label"})
    later["id"] = [f"L{row}x" for row in range(200)]
    phone.goto(home)
    press(phone, "Turn the log on")
    expect(phone.locator(".actions")).to_contain_text("the log is on")
    press(phone, "Evaluate")
    phone.locator("[name=data]").set_input_files(upload(later))
    press(phone, "Evaluate")
    phone.get_by_label("as in training").check()
    press(phone, "Evaluate")
    expect(phone.locator("#risk-groups")).to_contain_text("Group 4")
    check(phone)

    fields = later.filter(like="x").to_dict("records")
    hospital.api.predict("relapse", records=fields, ids=later["id"].tolist())
    phone.goto(home)
    press(phone, "Monitor")
    phone.get_by_text("Add outcomes").click()
    phone.locator("[name=labels]").set_input_files(
        upload(later[["id", "days", "label"]])
    )
    press(phone, "Add the outcomes")
    phone.get_by_label("as in training").check()
    press(phone, "Add the outcomes")
    expect(phone.locator("#answer")).to_contain_text("200 outcomes matched")
    press(phone, "See the monitor")
    expect(phone.locator("main")).to_contain_text("observed risk within 1,000 days")
    check(phone)
    phone.goto(home + "/predict.html")
    for name in fields[0]:
        if phone.get_by_label(name).count():
            phone.get_by_label(name).fill("0.5")
    phone.keyboard.press("Enter")
    expect(phone.locator("main")).to_contain_text("within 1,000 days")
