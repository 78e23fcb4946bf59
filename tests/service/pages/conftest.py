import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from tests.support.fixtures import require
from tests.support.processes import Site
from tests.support.proxy import Proxy
from tests.support.tables import record_body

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


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("hospital")) as site:
        keys = {
            role: site.key(role)["Authorization"].split()[1]
            for role in ("admin", "train", "predict")
        }
        api = site.serve_inline()
        api.headers["Authorization"] = f"Bearer {keys['admin']}"
        api.train(
            record_body(60, name="sepsis", validation={"folds": 2}, categorical=None)
        )
        api.ok(
            "POST",
            "/models/sepsis/derive",
            json={"operating_point": {"threshold": 0.3}},
        )
        with Proxy(api.port) as proxy:
            yield SimpleNamespace(
                folder=tmp_path_factory.mktemp("uploads"),
                site=site,
                api=api,
                keys=keys,
                proxy=proxy,
                url=proxy.url,
            )
        assert proxy.strays == []


@pytest.fixture
def phone(browser):
    with browser.new_context(viewport={"width": 375, "height": 700}) as context:
        faults = []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss()
        )
        yield context.new_page()
        assert faults == []
