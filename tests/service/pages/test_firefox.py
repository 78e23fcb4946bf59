"""The main path in Firefox, whose forms, history and downloads are not Chromium's."""

import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.support.fixtures import require
from tests.support.processes import until
from tests.support.tables import labels, records

_QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.trr.mode": 5,
}


def _dead_end(port):
    """Send whatever is still meant for another machine to a closed port of this one."""
    return {
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": port,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
    }


def _firefox_program():
    """conda-forge's `firefox` is a script, which geckodriver cannot identify or end."""
    found = Path(require(shutil.which("firefox"), "Firefox"))
    wrapped = found.parent / "FirefoxApp" / "firefox"
    return wrapped if wrapped.exists() else found


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(_firefox_program())
    options.add_argument("-headless")
    geckodriver = require(shutil.which("geckodriver"), "geckodriver")
    downloads = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
        "browser.download.alwaysOpenPanel": False,
    }
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        preferences = _QUIET | _dead_end(closed.getsockname()[1]) | downloads
        for name, value in preferences.items():
            options.set_preference(name, value)
        service = webdriver.FirefoxService(executable_path=geckodriver)
        with webdriver.Firefox(options, service) as driver:
            yield Person(driver)


class Person:
    """Finds fields by name and buttons by their text, and waits for them."""

    def __init__(self, driver):
        self.driver = driver

    def wait(self, condition):
        ignored = [StaleElementReferenceException]
        waiting = WebDriverWait(self.driver, 180, 0.1, ignored)
        return waiting.until(lambda _: condition())

    def find(self, selector):
        return self.wait(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def field(self, name):
        return self.find(f'[name="{name}"]')

    def press(self, text):
        path = f'//main//*[self::button or self::a][normalize-space()="{text}"]'
        self.wait(lambda: self.driver.find_element(By.XPATH, path)).click()

    def sees(self, words, within="main"):
        self.wait(lambda: words in self.find(within).text)

    def ids(self):
        cells = self.driver.find_elements(By.NAME, "patient")
        return [cell.get_attribute("value") for cell in cells]


def shown_risk(answer):
    """An outlier shows no probability, and sorts first."""
    return -1 if answer["reason"] == "outlier" else answer["responsibilities"]["case"]


def shown_answer(answer):
    return "unclassified" if answer["unclassified"] else answer["label"]


def test_from_a_file_to_a_patients_answer(firefox, local_site, tmp_path):
    header = local_site.key("train")
    api = local_site.serve_inline()
    api.headers.update(header)
    driver = firefox.driver
    training = pd.DataFrame(records(60)).assign(label=labels(60))
    training.insert(0, "id", [f"T{row}x" for row in range(60)])
    training.to_csv(tmp_path / "training.csv", index=False)
    new = pd.DataFrame(records(8, seed=1))
    new.insert(0, "id", [f"N{row}x" for row in range(8)])
    new.to_csv(tmp_path / "new.csv", index=False)

    driver.get(f"{api.url}/train.html")
    firefox.field("key").send_keys(header["Authorization"].split()[1])
    firefox.press("Sign in")
    firefox.field("data").send_keys(str(tmp_path / "training.csv"))
    firefox.find("[name=kind][value=records]").click()
    firefox.press("Read the files")
    Select(firefox.field("positive_class")).select_by_value("case")
    firefox.field("name").clear()
    firefox.field("name").send_keys("sepsis")
    firefox.press("Train")
    firefox.wait(lambda: driver.current_url.endswith("/models/sepsis:1/report.html"))
    firefox.sees("AUROC")

    driver.get(f"{api.url}/models/sepsis:1/predict.html")
    firefox.field("data").send_keys(str(tmp_path / "new.csv"))
    firefox.press("Predict")
    assert firefox.wait(firefox.ids) == new["id"].tolist()
    reply = api.predict("sepsis", records=records(8, seed=1), ids=new["id"].tolist())
    expected = {each["id"]: each for each in reply["predictions"]}

    firefox.press("Probability of case")
    shown = firefox.ids()
    assert shown != new["id"].tolist()
    assert shown == sorted(expected, key=lambda name: shown_risk(expected[name]))

    firefox.press("Download as CSV")
    file = tmp_path / "sepsis-1-predictions.csv"
    # Firefox first makes an empty file, and then moves the whole one into its place.
    until(lambda: file.exists() and file.stat().st_size)
    downloaded = pd.read_csv(file)
    assert downloaded["id"].tolist() == shown
    assert downloaded["answer"].tolist() == [
        shown_answer(expected[name]) for name in shown
    ]

    table_tab = driver.current_window_handle
    firefox.press(shown[-1])
    (patient_tab,) = firefox.wait(lambda: set(driver.window_handles) - {table_tab})
    driver.switch_to.window(patient_tab)
    firefox.sees(shown[-1], within="h1")
    firefox.sees(expected[shown[-1]]["label"], within="#verdict")
    driver.close()
    driver.switch_to.window(table_tab)

    typed = {"age": "61", "crp": "12,5", "clinic": "20", "ward": "north"}
    firefox.field("id").send_keys("Q7x")
    for name, text in typed.items():
        firefox.field(f"value:{name}").send_keys(text)
    firefox.press("Show the answer")
    firefox.sees("Q7x", within="h1")
    record = {"age": 61, "crp": 12.5, "clinic": 20, "ward": "north", "smoker": None}
    (answer,) = api.predict("sepsis", records=[record])["predictions"]
    firefox.sees(answer["label"], within="#verdict")
    firefox.sees("12.5")

    driver.back()
    for name, text in typed.items():
        assert firefox.field(f"value:{name}").get_attribute("value") == text
    assert firefox.field("id").get_attribute("value") == "Q7x"
    assert firefox.ids() == shown
