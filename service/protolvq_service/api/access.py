"""Who is calling. Without keys that is anyone on this machine, but never a foreign web page."""

import base64
import ipaddress
import time
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from protolvq.errors import quoted

from protolvq_service.api.threads import in_thread
from protolvq_service.errors import ForbiddenError, UnauthorizedError
from protolvq_service.store import Store
from protolvq_service.store.keys import Key, Role, digest

STALE_SECONDS = 1.0
ANONYMOUS = "anonymous"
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


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: dict[str, Key] = {}
        self._read_at = -float("inf")
        self._check_site = lru_cache(256)(self._check_site_uncached)

    async def _refresh(self) -> None:
        started = time.monotonic()
        keys = await in_thread(self._store.keys.all)
        if started > self._read_at:
            self._keys, self._read_at = {key.sha256: key for key in keys}, started

    def _check_site_uncached(self, host: bytes, origin: bytes | None) -> None:
        """A page can reach a local port through a name of its own (DNS rebinding), or by posting across sites."""
        settings, site = self._store.settings, host.decode("latin-1").lower()
        name, is_address = "", False
        with suppress(ValueError):
            name = urlsplit(f"//{site}").hostname or ""
            is_address = bool(ipaddress.ip_address(name))
        allowed = settings.allowed_hosts.lower().replace(",", " ").split()
        if not (is_loopback(name) or name in allowed or (is_address and settings.allow_unauthenticated)):
            raise ForbiddenError(
                f"Host: {quoted(site)} is foreign, and this service has no API key. Create one with "
                "`protolvq keys create`, or list the name in PROTOLVQ_ALLOWED_HOSTS."
            )
        if origin is not None and origin.decode("latin-1").lower().partition("://")[2] != site:
            raise ForbiddenError("Origin: pages from other sites may not call a service that has no API key.")

    async def identify(self, headers: dict[bytes, bytes], method: str) -> tuple[str, Role]:
        secret = _secret(headers[b"authorization"], method) if b"authorization" in headers else ""
        hashed = digest(secret) if secret else ""
        # A key that was created a moment ago should work at once.
        patience = _SECONDS_BETWEEN_MISSES if secret and hashed not in self._keys else STALE_SECONDS
        if time.monotonic() - self._read_at > patience:
            await self._refresh()
        if not self._keys:
            self._check_site(headers.get(b"host", b""), headers.get(b"origin"))
            return ANONYMOUS, Role.ADMIN
        key = self._keys.get(hashed)
        if key is None or key.revoked_at is not None:
            problem = "This API key is unknown or revoked" if secret else "This service needs an API key"
            raise UnauthorizedError(f"{problem}. Send a valid one as `Authorization: Bearer KEY`.")
        return key.name, key.role
