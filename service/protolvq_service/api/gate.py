"""The middleware that every request passes through.

It gives the request an id, identifies its caller, answers its errors, and counts and
logs it.
"""

import random
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import parse_qsl

from protolvq.dataset.keys import check_given_once
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from protolvq_service.api.context import RequestContext, Services, context_of
from protolvq_service.api.problems import problem_response
from protolvq_service.errors import UnavailableError
from protolvq_service.logs import log

# These need no key.
_OPEN_PATHS = frozenset(
    (
        "/health",
        "/health/live",
        "/health/ready",
        "/v2/health/live",
        "/v2/health/ready",
        "/sign-in",
        "/sign-out",
    )
)
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE"))
_REQUEST_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")
_REQUEST_ID_BYTES = 16
# The status for a caller who has hung up, as nginx logs it. Nobody receives it.
_CALLER_GONE = 499
_SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    # No other site may frame a reply. This holds beside a page's own policy.
    (b"content-security-policy", b"frame-ancestors 'self'"),
]


async def refuse(request: Request, error: Exception) -> Response:
    """Give the response for an error, and record the refusal in the audit log."""
    context = context_of(request)
    if isinstance(error, ClientDisconnect):
        response = Response(None, _CALLER_GONE)
    else:
        response = problem_response(error, request.scope, context.request_id)
    if context.action is not None and not isinstance(error, UnavailableError):
        detail = f"status {response.status_code}"
        event = context.caller.event(context.action, context.model, "refused", detail)
        with suppress(UnavailableError):
            await context.store.audit.append(event)
    return response


def _request_id(offered: bytes | None) -> str:
    """Take the caller's own id if it is well-formed, or else make one."""
    if offered and _REQUEST_ID.fullmatch(offered):
        return offered.decode()
    return random.randbytes(_REQUEST_ID_BYTES).hex()


def _check_query(query: bytes) -> None:
    """Refuse a parameter that is given twice. No route takes a list."""
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    check_given_once((name for name, _ in pairs), "query")


def _final_headers(
    headers: Iterable[tuple[bytes, bytes]], root_path: bytes, request_id: str
) -> list[tuple[bytes, bytes]]:
    """Put the root path before an absolute Location, and add the common headers."""
    final = []
    for name, value in headers:
        if name == b"location" and value.startswith(b"/"):
            value = root_path + value
        final.append((name, value))
    final.append((b"x-request-id", request_id.encode()))
    return final + _SECURITY_HEADERS


class Gate:
    """Wraps the whole application, so that unknown routes and /docs pass it too."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        path = scope["path"].removeprefix(scope["root_path"])
        root_path = scope["root_path"].encode()
        method = scope["method"]
        headers = dict(scope["headers"])
        request_id = _request_id(headers.get(b"x-request-id"))
        context = RequestContext(self._services, request_id, receive)
        scope["context"] = context
        # It stays 0 until the response has begun.
        status = 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = _final_headers(
                    message["headers"], root_path, request_id
                )
            await send(message)

        try:
            if path not in _OPEN_PATHS:
                access = self._services.access
                context.actor, context.role = await access.identify(headers, method)
            if scope["query_string"]:
                _check_query(scope["query_string"])
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            if not status:
                response = await refuse(Request(scope), error)
                await response(scope, receive, send_with_headers)

        seconds = time.perf_counter() - started
        # The route's pattern, not the path: paths are unbounded, and a caller chooses
        # what is in them.
        route = getattr(scope.get("route"), "path", "other")
        if method not in _METHODS:
            method = "other"
        self._services.metrics.count_request(method, route, status, seconds)
        if "/health" not in route or status != 200:
            log(
                "request",
                request_id=request_id,
                actor=context.actor,
                method=method,
                route=route,
                status=status,
                ms=round(1000 * seconds, 2),
            )
