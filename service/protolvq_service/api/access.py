"""Authentication: who is calling.

Without keys that may be anyone on this machine, but never a foreign web page.
"""

import base64
import ipaddress
import re
import time
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from protolvq.errors import quoted
from starlette.requests import cookie_parser

from protolvq_service.api.threads import in_thread
from protolvq_service.errors import ForbiddenError, UnauthorizedError
from protolvq_service.store import Store
from protolvq_service.store.keys import Key, Role, digest

# For this long, a process goes by what it last read of keys and refs.
STALE_SECONDS = 1.0
ANONYMOUS = "anonymous"
SESSION_COOKIE = "protolvq-session"
# An unknown key has the keys read again sooner, so that one that was created a moment
# ago works at once.
_SECONDS_BETWEEN_MISSES = 0.05
_MOST_CACHED_HOSTS = 256
_READ_ONLY_METHODS = ("GET", "HEAD")
_DEFAULT_PORTS = {"http": 80, "https": 443}
# The parameter `host` in a Forwarded header (RFC 7239).
_FORWARDED_HOST = re.compile(r'(?:^|[;,\s])host="?([^";,\s]+)')


def is_loopback(host: str) -> bool:
    """Tell whether a name or an address means this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _secret(authorization: bytes, method: str) -> str:
    """Give the API key in an Authorization header, or an empty string."""
    scheme, _, value = authorization.decode("latin-1").partition(" ")
    scheme = scheme.lower()
    if scheme == "bearer":
        return value.strip()
    # Browsers resend Basic credentials by themselves, even for another site's form, so
    # those can only read.
    if scheme == "basic" and method in _READ_ONLY_METHODS:
        with suppress(ValueError):
            user, _, password = base64.b64decode(value).decode().partition(":")
            return password or user
    return ""


def session_token(headers: dict[bytes, bytes]) -> str:
    """Give the token of a browser that has signed in, or an empty string."""
    cookies = cookie_parser(headers.get(b"cookie", b"").decode("latin-1"))
    return cookies.get(SESSION_COOKIE, "")


def _header(headers: dict[bytes, bytes], name: bytes) -> str:
    """Give a header's value in lower case, or an empty string."""
    return headers.get(name, b"").decode("latin-1").lower()


def _origin_site(headers: dict[bytes, bytes]) -> str:
    """Give the host and port of the page that sent a request, or an empty string."""
    return _header(headers, b"origin").partition("://")[2]


def _addressed_sites(headers: dict[bytes, bytes]) -> list[str]:
    """List where a request was sent to: its Host, and those that proxies replaced.

    Another site's page cannot forge these. A form sets no header, and a script would
    need the leave of CORS, which this service never gives.
    """
    sites = [_header(headers, b"host")]
    sites += _header(headers, b"x-forwarded-host").replace(",", " ").split()
    sites += _FORWARDED_HOST.findall(_header(headers, b"forwarded"))
    return sites


class Access:
    """Identifies callers, from a cached copy of the keys."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: dict[str, Key] = {}
        self._read_at = -float("inf")
        self._check_host = lru_cache(_MOST_CACHED_HOSTS)(self._check_host_uncached)
        allowed_hosts = store.settings.allowed_hosts.lower()
        self._allowed_hosts = allowed_hosts.replace(",", " ").split()

    async def _refresh(self) -> None:
        """Read the keys again, and keep them unless a later read has finished first."""
        started = time.monotonic()
        keys = await in_thread(self._store.keys.all)
        if started > self._read_at:
            self._keys = {key.sha256: key for key in keys}
            self._read_at = started

    def _check_host_uncached(self, site: str) -> None:
        """Refuse a foreign host.

        A page can reach a local port through a name of its own (DNS rebinding).
        """
        name = ""
        is_address = False
        with suppress(ValueError):
            name = urlsplit(f"//{site}").hostname or ""
            is_address = bool(ipaddress.ip_address(name))
        is_allowed = name in self._allowed_hosts or site in self._allowed_hosts
        if is_loopback(name) or is_allowed:
            return
        if is_address and self._store.settings.allow_unauthenticated:
            return
        raise ForbiddenError(
            f"Host: {quoted(site)} is foreign, and this service has no API key. "
            "Create one with `protolvq keys create`, or list the name in "
            "PROTOLVQ_ALLOWED_HOSTS."
        )

    def _is_own_origin(self, headers: dict[bytes, bytes]) -> bool:
        """Tell whether the Origin header names this service.

        The port counts, since another port of the same host is another application.
        """
        scheme, _, site = _header(headers, b"origin").partition("://")
        if not site or scheme not in _DEFAULT_PORTS:
            return False
        # A browser leaves out the default port, and a proxy may add it.
        spellings = {site, f"{site}:{_DEFAULT_PORTS[scheme]}"}
        own_sites = _addressed_sites(headers) + self._allowed_hosts
        return not spellings.isdisjoint(own_sites)

    def check_origin(self, headers: dict[bytes, bytes], *, required: bool) -> None:
        """Refuse what a page of another site had the browser send.

        Only a browser sets these headers, so unless they are `required`, a request
        without Origin passes.
        """
        fetch_site = headers.get(b"sec-fetch-site")
        if fetch_site == b"same-origin" or (b"origin" not in headers and not required):
            return
        # Browsers send Sec-Fetch-Site only over HTTPS, and to this machine.
        if fetch_site is None and self._is_own_origin(headers):
            return

        refusal = (
            "Origin: pages from other sites may not call this service, unless they "
            "send an API key. Use the form on the service's own page."
        )
        site = _origin_site(headers)
        if fetch_site is None and site:
            refusal += (
                f" If {quoted(site)} is this service behind a proxy, have the proxy "
                "send that as X-Forwarded-Host, or list it in PROTOLVQ_ALLOWED_HOSTS."
            )
        elif fetch_site is None:
            refusal += (
                " If you did, a proxy is hiding the Origin header: it must pass that "
                "on, and must not set Referrer-Policy to no-referrer."
            )
        raise ForbiddenError(refusal)

    def _check_anonymous(self, headers: dict[bytes, bytes]) -> None:
        """Keep foreign pages out of a service that has no key."""
        self._check_host(_header(headers, b"host"))
        self.check_origin(headers, required=False)
        # Where a proxy has replaced Host, a name that was rebound to the proxy shows in
        # Origin. Over HTTPS the certificate rules that out.
        if b"origin" in headers and b"sec-fetch-site" not in headers:
            self._check_host(_origin_site(headers))

    async def key(self, key_digest: str) -> Key | None:
        """Give the key with this digest, unless it is unknown or revoked."""
        is_miss = key_digest and key_digest not in self._keys
        max_age = _SECONDS_BETWEEN_MISSES if is_miss else STALE_SECONDS
        if time.monotonic() - self._read_at > max_age:
            await self._refresh()
        key = self._keys.get(key_digest)
        return key if key and key.revoked_at is None else None

    async def identify(
        self, headers: dict[bytes, bytes], method: str
    ) -> tuple[str, Role]:
        """Give the caller's name and role, from an API key or else a session cookie."""
        secret = ""
        if b"authorization" in headers:
            secret = _secret(headers[b"authorization"], method)
        token = ""
        if not secret and b"cookie" in headers:
            token = session_token(headers)

        if secret:
            key_digest = digest(secret)
        elif token:
            key_digest = await in_thread(self._store.keys.digest_of_session, token)
        else:
            key_digest = ""
        # Even without a digest, this brings the copy of the keys up to date.
        key = await self.key(key_digest)

        if not self._keys:
            self._check_anonymous(headers)
            return ANONYMOUS, Role.ADMIN
        if key is None:
            if key_digest:
                problem = "This API key is unknown or revoked"
            else:
                problem = "This service needs an API key"
            raise UnauthorizedError(
                f"{problem}. Send a valid one as `Authorization: Bearer KEY`."
            )
        if token and method not in _READ_ONLY_METHODS:
            self.check_origin(headers, required=True)
        return key.name, key.role
