"""Authentication: who is calling.

Without keys that may be anyone on this machine, but never a foreign web page.
"""

import base64
import ipaddress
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

    def _check_host_uncached(self, host: bytes) -> None:
        """Refuse a foreign Host header.

        A page can reach a local port through a name of its own (DNS rebinding).
        """
        site = host.decode("latin-1").lower()
        name = ""
        is_address = False
        with suppress(ValueError):
            name = urlsplit(f"//{site}").hostname or ""
            is_address = bool(ipaddress.ip_address(name))
        if is_loopback(name) or name in self._allowed_hosts:
            return
        if is_address and self._store.settings.allow_unauthenticated:
            return
        raise ForbiddenError(
            f"Host: {quoted(site)} is foreign, and this service has no API key. "
            "Create one with `protolvq keys create`, or list the name in "
            "PROTOLVQ_ALLOWED_HOSTS."
        )

    def _is_own_origin(self, origin: bytes, host: bytes) -> bool:
        """Tell whether an Origin header names this service.

        It may also be an allowed host, since a proxy may have replaced Host.
        """
        site = origin.partition(b"://")[2].decode("latin-1").lower()
        if not site:
            return False
        return site == host.decode("latin-1").lower() or site in self._allowed_hosts

    def check_origin(self, headers: dict[bytes, bytes], *, required: bool) -> None:
        """Refuse what a page of another site had the browser send.

        Only a browser sets these headers, so unless they are `required`, a request
        without Origin passes.
        """
        origin = headers.get(b"origin")
        fetch_site = headers.get(b"sec-fetch-site")
        if fetch_site == b"same-origin" or (origin is None and not required):
            return
        # Browsers leave out Sec-Fetch-Site over plain HTTP.
        host = headers.get(b"host", b"")
        if fetch_site is None and self._is_own_origin(origin or b"", host):
            return
        raise ForbiddenError(
            "Origin: pages from other sites may not call this service, unless they "
            "send an API key."
        )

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
            self._check_host(headers.get(b"host", b""))
            self.check_origin(headers, required=False)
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
