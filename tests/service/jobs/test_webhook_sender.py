"""What the sender makes of replies, names and certificates.

Every address that is registered or resolved here is a loopback server of the test's
own. One of them stands in for a metadata service, so a broken guard reaches only that.
"""

import os
import socket
import ssl
import time
from email.utils import formatdate
from ipaddress import ip_network
from types import SimpleNamespace

import pytest
import trustme
from protolvq_service.jobs import webhook_sender
from protolvq_service.schemas import addresses
from protolvq_service.schemas.in_use import WebhookRequest
from protolvq_service.store import Store, webhooks
from protolvq_service.store.audit import Caller
from pydantic import ValidationError

from tests.support.fixtures import DATABASES, new_site
from tests.support.processes import free_port
from tests.support.receiver import Receiver

NAME = "lims.hospital.test"
FORBIDDEN = "127.0.0.2"
HOUR = 3600
# 2030-01-01, at midnight in UTC.
START = 1_893_456_000


class Hooks:
    """One receiver's records and a sender, on a clock that only the test moves."""

    def __init__(self, site):
        self.now = START
        self.store = Store(site.settings())
        self.store.database.migrate()
        self.records = self.store.webhooks

    def register(self, url, events=1):
        request = WebhookRequest(url=url)
        self.id = self.records.create(request, Caller("test", "test")).id
        for _ in range(events):
            self.announce()

    def announce(self):
        with self.store.database.write() as connection:
            webhooks.announce(connection, "alias.moved", {})

    def send(self, after=0, ca_file=None):
        """Send what is due so many seconds later, and give the receiver as listed."""
        self.now += after
        webhook_sender.WebhookSender(self.records, ca_file).send_due(self.id)
        return self.records.all().webhooks[-1]


@pytest.fixture
def hooks(request, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with new_site(request, getattr(request, "param", "sqlite"), tmp_path) as site:
        made = Hooks(site)
        clock = SimpleNamespace(time=lambda: made.now)
        monkeypatch.setattr(webhooks, "time", clock)
        monkeypatch.setattr(webhook_sender, "time", clock)
        yield made
        made.store.database.engine.dispose()


on_both_databases = pytest.mark.parametrize("hooks", DATABASES, indirect=True)


@pytest.fixture
def answers(monkeypatch):
    """What the next lookups of NAME give, each a list of addresses. Then it fails."""
    queued = []
    real = socket.getaddrinfo

    def getaddrinfo(host, port, *arguments, **options):
        if host not in (NAME, NAME.encode()):
            return real(host, port, *arguments, **options)
        if not queued:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [
            (socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port or 0))
            for address in queued.pop(0)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return queued


@pytest.fixture
def twins(monkeypatch):
    """A receiver, and on the same port of a forbidden address one that is never due."""
    monkeypatch.setattr(addresses, "_FORBIDDEN_NETWORKS", [ip_network(FORBIDDEN)])
    port = free_port()
    with (
        Receiver(address=("127.0.0.1", port)) as receiver,
        Receiver(address=(FORBIDDEN, port)) as forbidden,
    ):
        yield receiver, forbidden


def by_name(receiver):
    return receiver.url.replace("127.0.0.1", NAME)


@on_both_databases
def test_a_410_stops_a_receiver_for_good(hooks):
    with Receiver(410) as receiver:
        hooks.register(receiver.url, events=3)
        # Another process has an attempt under way, which will succeed.
        late = hooks.records.claim(hooks.id)
        hooks.send()
        hooks.records.settle(late, None)
        hooks.announce()
        listed = hooks.send(after=100 * HOUR)
    assert len(receiver.calls) == 1
    assert (listed.stopped_at.timestamp(), listed.waiting) == (START, 0)
    assert "410" in listed.last_error


@on_both_databases
def test_a_429_holds_back_all_events_and_a_shorter_one_does_not_undo_that(hooks):
    with Receiver((429, "600")) as receiver:
        hooks.register(receiver.url, events=2)
        late = hooks.records.claim(hooks.id)
        hooks.send()
        hooks.records.settle(late, webhooks.Failure("It answered 429.", 429, 5))
        hooks.announce()
        assert hooks.send(after=599).waiting == 3
        assert (len(receiver.calls), hooks.records.due()) == (1, [])
        listed = hooks.send(after=1)
    assert len(receiver.calls) == 4
    assert (listed.waiting, listed.paused_until, listed.last_error) == (0, None, None)


@pytest.fixture
def far_from_greenwich(monkeypatch):
    with monkeypatch.context() as changes:
        changes.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("far_from_greenwich")
@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ((429, "120"), 120),
        ((503, "120"), 120),
        ((429, formatdate(START + 900, usegmt=True)), 900),
        ((429, "Tuesday, 01-Jan-30 00:15:00 GMT"), 900),
        ((429, "Tue Jan  1 00:15:00 2030"), 900),
        ((429, "9" * 5000), 6 * HOUR),
        ((429, "Fri, 31 Dec 9999 23:59:59 GMT"), 6 * HOUR),
        # Without a usable time, it is the first pause between attempts.
        ((429, formatdate(START - 900, usegmt=True)), 1),
        ((429, "Tue, 01 Jan 99999999999999999999 00:15:00 GMT"), 1),
        ((429, "-5"), 1),
        ((429, "0"), 1),
        ((429, "nan"), 1),
        (429, 1),
        (502, 1),
        (503, 1),
        (504, 1),
    ],
)
def test_an_overloaded_receiver_is_paused(hooks, monkeypatch, reply, seconds):
    monkeypatch.setattr(webhooks, "_MOST_JITTER", 1)
    with Receiver(reply) as receiver:
        hooks.register(receiver.url, events=2)
        listed = hooks.send()
    assert (len(receiver.calls), listed.waiting) == (1, 2)
    assert listed.paused_until.timestamp() == START + seconds


@pytest.mark.parametrize("status", [404, 500])
def test_another_failure_holds_back_only_its_own_event(hooks, status):
    with Receiver(status) as receiver:
        hooks.register(receiver.url, events=2)
        listed = hooks.send()
    assert (listed.waiting, listed.paused_until, listed.stopped_at) == (1, None, None)


def test_an_event_that_always_overloads_is_dropped_and_stops_nothing(hooks):
    with Receiver(*[502] * 40) as receiver:
        hooks.register(receiver.url)
        for _ in range(27):
            listed = hooks.send(after=8 * HOUR)
            assert listed.paused_until.timestamp() <= hooks.now + 60
    assert (len(receiver.calls), listed.waiting, listed.stopped_at) == (27, 0, None)


@pytest.mark.parametrize(
    "host",
    [
        "169.254.169.254",
        "2852039166",
        "[::ffff:169.254.0.1]",
        "[fe80::1]",
        "[fd00:ec2::254]",
        "[fd20:ce::254]",
        "[fd00:c1::a9fe:a9fe]",
        "100.100.100.200",
        "168.63.129.16",
    ],
)
def test_the_schema_refuses_a_metadata_address(host):
    with pytest.raises(ValidationError, match="link-local or metadata"):
        WebhookRequest(url=f"http://{host}/")


def test_private_addresses_are_allowed_and_a_zone_hides_nothing():
    private = ["10.1.2.3", "172.16.0.9", "192.168.1.1", "100.64.0.1", "fd12::1", "::1"]
    assert list(filter(addresses.is_forbidden, private)) == []
    assert addresses.is_forbidden("fe80::1%eth0")


def test_a_name_is_checked_at_each_sending(hooks, answers, twins):
    receiver, forbidden = twins
    hooks.register(by_name(receiver))
    answers += [["127.0.0.1"], [FORBIDDEN]]
    assert hooks.send().waiting == 0
    hooks.announce()
    listed = hooks.send()
    assert (len(receiver.calls), forbidden.calls, listed.waiting) == (1, [], 1)
    assert f"resolves to {FORBIDDEN}" in listed.last_error
    assert hooks.send(after=HOUR).last_error == "Its name cannot be resolved."


def test_the_connection_goes_to_an_address_that_was_checked(hooks, answers, twins):
    receiver, forbidden = twins
    hooks.register(by_name(receiver).replace("//", "//user:word@") + "?ward=3")
    # The first allowed address takes no connection, though the test holds its port.
    with socket.socket() as closed:
        closed.bind(("127.0.0.3", receiver.server_port))
        answers += [[FORBIDDEN, "127.0.0.3", "127.0.0.1"], [FORBIDDEN]]
        assert hooks.send().last_error is None
    assert (forbidden.calls, answers) == ([], [[FORBIDDEN]])
    ((path, headers, _),) = receiver.calls
    headers = {name.lower(): value for name, value in headers.items()}
    assert path == "/events?ward=3"
    assert headers["host"] == f"{NAME}:{receiver.server_port}"
    assert headers["authorization"] == "Basic dXNlcjp3b3Jk"


def test_a_proxy_gets_the_name_unless_it_is_forbidden_or_exempt(
    hooks, answers, twins, monkeypatch
):
    receiver, _ = twins
    with Receiver() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{proxy.server_port}")
        hooks.register(by_name(receiver))
        answers.append([FORBIDDEN])
        assert f"resolves to {FORBIDDEN}" in hooks.send().last_error
        # Now only the proxy knows the name.
        assert hooks.send(after=HOUR).waiting == 0

        monkeypatch.setenv("NO_PROXY", ".hospital.test")
        answers.append(["127.0.0.1"])
        hooks.announce()
        hooks.send()
    assert [path for path, *_ in proxy.calls] == [by_name(receiver)]
    assert len(receiver.calls) == 1


@pytest.fixture
def authority(tmp_path):
    made = trustme.CA()
    made.cert_pem.write_to_path(tmp_path / "ca.pem")

    def certify(name):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        made.issue_cert(name).configure_cert(context)
        return context

    return SimpleNamespace(file=tmp_path / "ca.pem", certify=certify)


def test_the_hospitals_authority_is_trusted_once_it_is_named(hooks, answers, authority):
    tls = authority.certify(NAME)
    asked_for = []
    tls.sni_callback = lambda _, name, __: asked_for.append(name)
    answers += [["127.0.0.1"]] * 2
    with Receiver(tls=tls) as receiver:
        hooks.register(by_name(receiver))
        assert "PROTOLVQ_WEBHOOK_CA_FILE" in hooks.send().last_error
        assert receiver.calls == []
        assert hooks.send(after=HOUR, ca_file=authority.file).waiting == 0
    assert asked_for == [NAME] * 2


def test_a_certificate_must_be_for_the_name_not_the_address(hooks, answers, authority):
    answers.append(["127.0.0.1"])
    with Receiver(tls=authority.certify("127.0.0.1")) as receiver:
        hooks.register(by_name(receiver))
        assert "mismatch" in hooks.send(ca_file=authority.file).last_error
    assert receiver.calls == []


def test_the_usual_authorities_stay_trusted(hooks, authority, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    own = tmp_path / "own.pem"
    trustme.CA().cert_pem.write_to_path(own)
    with Receiver(tls=authority.certify("127.0.0.1")) as receiver:
        hooks.register(receiver.url)
        assert hooks.send(ca_file=own).waiting == 0
        own.unlink()
        hooks.announce()
        assert "can no longer be read" in hooks.send(ca_file=own).last_error
