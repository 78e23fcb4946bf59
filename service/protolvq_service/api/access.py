"""Who is calling. Without keys that is anyone on this machine, but never a foreign web page."""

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

STALE_SECONDS = 1.0
ANONYMOUS = "anonymous"
SESSION_COOKIE = "protolvq-session"
_SECONDS_BETWEEN_MISSES = 0.05


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _secret(authorization: bytes, method: str) -> str:
    scheme, _, value = authorization.decode("latin-1").partition(" ")
    if scheme.lower() == "basic" and method in ("GET", "HEAD"):
        # Browsers resend these by themselves, even for another site's form, so they can only read.
        with suppress(ValueError):
            user, _, password = base64.b64decode(value).decode().partition(":")
            return password or user
    return value.strip() if scheme.lower() == "bearer" else ""


def session_token(headers: dict[bytes, bytes]) -> str:
    """Give the token of a browser that has signed in, or else nothing."""
    return cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(
        SESSION_COOKIE, ""
    )


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: dict[str, Key] = {}
        self._read_at = -float("inf")
        self._check_host = lru_cache(256)(self._check_host_uncached)
        self._allowed = store.settings.allowed_hosts.lower().replace(",", " ").split()

    async def _refresh(self) -> None:
        started = time.monotonic()
        keys = await in_thread(self._store.keys.all)
        if started > self._read_at:
            self._keys, self._read_at = {key.sha256: key for key in keys}, started

    def _check_host_uncached(self, host: bytes) -> None:
        """A page can reach a local port through a name of its own (DNS rebinding)."""
        settings, site = self._store.settings, host.decode("latin-1").lower()
        name, is_address = "", False
        with suppress(ValueError):
            name = urlsplit(f"//{site}").hostname or ""
            is_address = bool(ipaddress.ip_address(name))
        if not (
            is_loopback(name)
            or name in self._allowed
            or (is_address and settings.allow_unauthenticated)
        ):
            raise ForbiddenError(
                f"Host: {quoted(site)} is foreign, and this service has no API key. Create one with "
                "`protolvq keys create`, or list the name in PROTOLVQ_ALLOWED_HOSTS."
            )

    def check_origin(self, headers: dict[bytes, bytes], *, required: bool) -> None:
        """Refuse what a page of another site had the browser send. Only a browser sets these headers."""
        origin, said = headers.get(b"origin"), headers.get(b"sec-fetch-site")
        if said == b"same-origin" or (origin is None and not required):
            return
        # Browsers leave out Sec-Fetch-Site over plain HTTP, and a proxy may have replaced Host.
        site, host = (
            each.decode("latin-1").lower()
            for each in (
                (origin or b"").partition(b"://")[2],
                headers.get(b"host", b""),
            )
        )
        if said is not None or not site or (site != host and site not in self._allowed):
            raise ForbiddenError(
                "Origin: pages from other sites may not call this service, unless they send an API key."
            )

    async def key(self, hashed: str) -> Key | None:
        """Give the key with this digest, unless it is unknown or revoked."""
        # A key that was created a moment ago should work at once.
        patience = (
            _SECONDS_BETWEEN_MISSES
            if hashed and hashed not in self._keys
            else STALE_SECONDS
        )
        if time.monotonic() - self._read_at > patience:
            await self._refresh()
        key = self._keys.get(hashed)
        return key if key and key.revoked_at is None else None

    async def identify(
        self, headers: dict[bytes, bytes], method: str
    ) -> tuple[str, Role]:
        secret = (
            _secret(headers[b"authorization"], method)
            if b"authorization" in headers
            else ""
        )
        token = session_token(headers) if not secret and b"cookie" in headers else ""
        hashed = (
            digest(secret)
            if secret
            else await in_thread(self._store.keys.signed_in, token)
            if token
            else ""
        )
        key = await self.key(hashed)
        if not self._keys:
            self._check_host(headers.get(b"host", b""))
            self.check_origin(headers, required=False)
            return ANONYMOUS, Role.ADMIN
        if key is None:
            problem = (
                "This API key is unknown or revoked"
                if hashed
                else "This service needs an API key"
            )
            raise UnauthorizedError(
                f"{problem}. Send a valid one as `Authorization: Bearer KEY`."
            )
        if token and method not in ("GET", "HEAD"):
            self.check_origin(headers, required=True)
        return key.name, key.role
