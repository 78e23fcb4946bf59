import json
import ssl

import pytest
import trustme
from standardwebhooks import Webhook as Verifier

from tests.support.data import quick_body
from tests.support.fixtures import on_both_databases
from tests.support.processes import free_port, until
from tests.support.receiver import Receiver


@pytest.fixture
def register(api):
    yield lambda receiver, *events: api.ok(
        "POST", "/webhooks", json={"url": receiver.url, "events": list(events)}
    )
    for each in api.ok("GET", "/webhooks")["webhooks"]:
        api.ok("DELETE", f"/webhooks/{each['id']}")


@on_both_databases
def test_events_are_signed_retried_never_redirected_and_not_held_up_by_a_slow_receiver(
    api, register
):
    with Receiver(307) as receiver, Receiver() as slow:
        slow.hold.clear()
        register(slow, "job.succeeded", "alias.moved")
        secret = register(receiver, "job.succeeded")["secret"]
        model = api.train(quick_body(name="hooked"))
        api.ok("PUT", "/models/hooked/aliases/live", json={"version": 1})
        until(lambda: len(receiver.calls) == 2, 12)
        # Each process has a sender, so the slow receiver may be holding both of its
        # events by now.
        until(lambda: slow.calls)
        slow.hold.set()
        assert (
            until(lambda: slow.events("alias.moved"))[0].items()
            >= {"alias": "live", "model": "hooked:1", "previous": None}.items()
        )
    assert [path for path, *_ in receiver.calls] == ["/events"] * 2
    assert len({headers["webhook-id"] for _, headers, _ in receiver.calls}) == 1
    assert [
        Verifier(secret).verify(body, headers)["data"]["model"]
        for _, headers, body in receiver.calls
    ] == [model] * 2
    assert secret not in api.get("/webhooks").text + api.get("/audit").text


def test_a_failure_is_announced_without_its_message(api, register):
    with Receiver() as receiver:
        register(receiver, "job.failed")
        rows = "id,a,b,c,d\n" + "".join(
            f"p{row},50,50,50,{'Zelda' if row == 119_000 else 50}\n"
            for row in range(120_000)
        )
        job = api.ok(
            "POST",
            "/batches",
            files={"vectors": rows.encode()},
            data={"options": '{"model": "vectors"}'},
        )
        assert until(lambda: receiver.events("job.failed"))[0]["id"] == job["id"]
    error = api.job(job["id"])["error"]
    assert "Zelda" in error
    assert "line 119002" in error
    assert "Zelda" not in json.dumps(receiver.events("job.failed"))


@pytest.mark.parametrize(
    "body",
    [
        {"url": "ftp://localhost/x"},
        {"url": "nonsense"},
        {"url": "http://localhost/", "events": ["job.begun"]},
    ],
)
def test_a_bad_receiver_is_refused(api, body):
    assert api.post("/webhooks", json=body).status_code == 422


def test_the_admin_sees_that_and_why_a_receiver_stopped_or_paused(local_site, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    api = local_site.serve_inline(webhook_ca_file=tmp_path / "ca.pem")

    def listed():
        return api.ok("GET", "/webhooks")["webhooks"]

    with Receiver(410, tls=tls) as gone, Receiver((429, "3600")) as busy:
        for receiver in (gone, busy):
            api.ok("POST", "/webhooks", json={"url": receiver.url})
        api.train(quick_body())
        until(lambda: listed()[0]["stopped_at"] and listed()[1]["paused_until"])
    printed = local_site.run("webhooks", "--url", api.url).stdout
    for words in ("stopped at", "410 (Gone)", "paused until", "429"):
        assert words in printed
    entries = api.ok("GET", "/audit")["entries"]
    assert [each["detail"] for each in entries if each["action"] == "stop-webhook"] == [
        f"{listed()[0]['id']} answered 410; events dropped: 1"
    ]


@pytest.mark.parametrize("command", ["serve", "worker"])
@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), ("", "PEM"), ("not a certificate", "PEM")],
)
def test_a_bad_file_of_authorities_stops_the_start(
    local_site, tmp_path, command, content, words
):
    file = tmp_path / "ca.pem"
    if content is not None:
        file.write_text(content)
    result = local_site.run(command, port=free_port(), webhook_ca_file=file)
    assert result.returncode == 2
    for expected in ("PROTOLVQ_WEBHOOK_CA_FILE", str(file), words):
        assert expected in result.stderr
