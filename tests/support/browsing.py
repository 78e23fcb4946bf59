"""What a person does at the site, and the checks of every page."""

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.tables import labels, records

EVIL = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=120_000)


def table(size, seed):
    ids = [EVIL, *(f"P{seed}x{row}y" for row in range(1, size))]
    return pd.DataFrame(records(size, seed)).assign(
        id=ids, dx=labels(size), site=["north", "north", "south", "south"] * (size // 4)
    )


def upload(frame, name="patients.csv"):
    return {
        "name": name,
        "mimeType": "text/csv",
        "buffer": frame.to_csv(index=False).encode(),
    }


def check(page):
    """Nothing is cut off or inaccessible, and no user's text has become an element."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("img[src=x]").count() == 0
    assert [
        (each["id"], each["nodes"][0]["html"])
        for each in Axe().run(page).response["violations"]
    ] == []


def press(page, name, key="Enter"):
    """Reach a control with the Tab key alone, and press a key on it."""
    for _ in range(120):
        page.keyboard.press("Tab")
        if page.evaluate(
            "name => [document.activeElement.name, "
            "document.activeElement.innerText].includes(name)",
            name,
        ):
            return key and page.keyboard.press(key)
    pytest.fail(f"{name} cannot be reached by keyboard")


def sign_in(page, hospital, role, address=""):
    page.goto(hospital.url + address)
    page.get_by_label("API key").fill(hospital.keys[role])
    page.keyboard.press("Enter")
    expect(page.locator(".site")).to_contain_text(f"Signed in as {role}-key")
