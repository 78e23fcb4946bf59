import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.fixtures import require

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="package")
def browser():
    # The whole browser spends a second on each new window's own interface.
    program = require(
        shutil.which("chromium-headless-shell") or shutil.which("chromium"), "Chromium"
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
