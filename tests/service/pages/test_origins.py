"""Which pages may frame the site or send its forms, also behind a proxy.

A browser sends Sec-Fetch-Site to 127.0.0.1 as it does over HTTPS. It does not to the
names under .test, which stand for an intranet's plain HTTP.
"""

import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.processes import Site
from tests.support.proxy import Proxy

NAME = "lvq.hospital.test"
X_FORWARDED = {"X-Forwarded-Host": "{host}"}
FORWARDED = {"Forwarded": 'for=127.0.0.1;host="{host}";proto=http'}


@pytest.fixture(scope="module")
def intranet(browser):
    """A browser to which names under .test are this machine, and no other resolves."""
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    rules = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    launched = browser.browser_type.launch(
        executable_path=program, args=[f"--host-resolver-rules={rules}"]
    )
    yield launched
    launched.close()


@pytest.fixture
def tab(intranet):
    with intranet.new_context() as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("keyed")) as site:
        key = site.key("admin")["Authorization"].split()[1]
        yield SimpleNamespace(site=site, key=key, api=site.serve_inline(workers=0))


@contextmanager
def other_site(html):
    """Serve one page, and give the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def press(tab, button):
    """Send a form, and give the reply."""
    with tab.expect_response(lambda reply: reply.request.method == "POST") as sent:
        tab.get_by_role("button", name=button).click()
    return sent.value


def sign_in(tab, url, key):
    tab.goto(url)
    tab.locator("[name=key]").fill(key)
    return press(tab, "Sign in")


def post_with_cookie(tab):
    """Give the status of a change that only the session authorises."""
    return tab.evaluate(
        "fetch('jobs/absent/cancel', {method: 'POST'}).then(reply => reply.status)"
    )


@pytest.mark.parametrize(
    ("host", "added"), [("127.0.0.1", {}), (NAME, X_FORWARDED), (NAME, FORWARDED)]
)
def test_forms_pass_a_proxy_that_replaces_host_and_other_sites_forms_do_not(
    tab, keyed, host, added
):
    with Proxy(keyed.api.port, added) as proxy:
        url = proxy.url.replace("127.0.0.1", host)
        assert sign_in(tab, url, keyed.key).status == 303
        expect(tab.locator(".site")).to_contain_text("Signed in as")
        assert post_with_cookie(tab) == 404

        form = f'<form method="post" action="{url}sign-out"><button>Go</button></form>'
        with other_site(form) as port:
            # The first two are the same site, so the browser sends them the cookie.
            for other in (host, "wiki.hospital.test", "elsewhere.test"):
                tab.goto(f"http://{other}:{port}/")
                assert press(tab, "Go").status == 403
                expect(tab.locator("main")).to_contain_text("other sites")

        tab.goto(url)
        assert press(tab, "Sign out").status == 303


def test_the_refusal_behind_a_silent_proxy_names_a_cure_that_works(tab, keyed):
    with Proxy(keyed.api.port) as proxy:
        url = proxy.url.replace("127.0.0.1", NAME)
        site = f"{NAME}:{proxy.server_port}"
        assert sign_in(tab, url, keyed.key).status == 403
        for words in (site, "X-Forwarded-Host", "PROTOLVQ_ALLOWED_HOSTS"):
            expect(tab.locator("main")).to_contain_text(words)

        proxy.port = keyed.site.serve_inline(workers=0, allowed_hosts=site).port
        assert sign_in(tab, url, keyed.key).status == 303
        expect(tab.locator(".site")).to_contain_text("Signed in as")
        assert post_with_cookie(tab) == 404


@pytest.mark.parametrize(
    ("origin", "headers", "status"),
    [
        ("http://a.test", {"X-Forwarded-Host": "A.test:80, inner.test"}, 303),
        ("https://a.test", {"Host": "a.test:443"}, 303),
        ("http://a.test", {"Forwarded": "for=x;Host=a.test, host=inner.test"}, 303),
        ("http://[::1]:81", {"Forwarded": 'host="[::1]:81"'}, 303),
        ("http://a.test", {"X-Forwarded-Host": "a.test:443"}, 403),
        ("http://a.test:81", {"X-Forwarded-Host": "a.test"}, 403),
        ("http://a.test", {"Forwarded": "for=a.test;xhost=a.test"}, 403),
        ("http://a.test", {"Host": "a.test", "Sec-Fetch-Site": "cross-site"}, 403),
        ("null", {"X-Forwarded-Host": "null"}, 403),
    ],
)
def test_an_origin_must_match_in_host_and_port(keyed, origin, headers, status):
    reply = keyed.api.post("/sign-out", headers=headers | {"Origin": origin})
    assert reply.status_code == status


def test_a_hidden_origin_is_refused_with_its_cause(keyed):
    reply = keyed.api.post("/sign-out", headers={"Origin": "null"})
    assert (reply.status_code, "Referrer-Policy" in reply.text) == (403, True)


def test_without_a_key_a_forwarded_name_must_be_allowed(local_site):
    api = local_site.serve_inline(workers=0, allowed_hosts="a.test, b.test:81")

    def ask(site, header="X-Forwarded-Host"):
        return api.get("/models", headers={"Origin": f"http://{site}", header: site})

    assert ask("a.test:81").status_code == 200
    assert ask("b.test:81").status_code == ask("b.test:81", "Host").status_code == 200
    rebound = ask("rebound.test")
    assert (rebound.status_code, "ALLOWED_HOSTS" in rebound.text) == (403, True)


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/docs",
        "/docs/oauth2-redirect",
        "/sign-in",
        "/train.html",
        "/absent",
        "/models/vectors/report.html",
        "/models/vectors/predict.html",
    ],
)
def test_every_page_forbids_foreign_frames(api, path):
    reply = api.get(path, headers={"Accept": "text/html"})
    assert reply.headers["content-type"].startswith("text/html")
    assert "frame-ancestors 'self'" in reply.headers.get_list("content-security-policy")


def test_a_report_shows_in_the_sites_own_frame_only(api, tab):
    frame = f'<iframe src="{api.url}/models/vectors/report.html"></iframe>'
    with other_site(frame) as port:
        with tab.expect_event("requestfailed") as failed:
            tab.goto(f"http://127.0.0.1:{port}/")
        assert failed.value.failure == "net::ERR_BLOCKED_BY_RESPONSE"
    tab.goto(f"{api.url}/health/live")
    tab.set_content(frame)
    expect(tab.frame_locator("iframe").locator("h1")).to_contain_text("vectors")
