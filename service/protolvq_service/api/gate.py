"""What every request passes through: its id, its caller, its errors, its metrics and its log line."""

import random
import re
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from protolvq_service.api.context import Services, Visit
from protolvq_service.api.problems import problem_response
from protolvq_service.errors import UnavailableError
from protolvq_service.logs import log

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
# As nginx logs it. Nobody receives it.
_CALLER_GONE = 499
_SAFE_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


async def refuse(request: Request, error: Exception) -> Response:
    visit: Visit = request.scope["visit"]
    is_gone = isinstance(error, ClientDisconnect)
    response = (
        Response(None, _CALLER_GONE)
        if is_gone
        else problem_response(error, request.scope, visit.request_id)
    )
    if visit.action is not None and not isinstance(error, UnavailableError):
        with suppress(UnavailableError):
            event = visit.caller.did(
                visit.action, visit.model, "refused", f"status {response.status_code}"
            )
            await visit.services.store.audit.append(event)
    return response


class Gate:
    """Middleware around the whole application, so that unknown routes and /docs pass through it too."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        method, path = scope["method"], scope["path"].removeprefix(scope["root_path"])
        headers = dict(scope["headers"])
        offered = headers.get(b"x-request-id")
        request_id = (
            offered.decode()
            if offered and _REQUEST_ID.fullmatch(offered)
            else random.randbytes(16).hex()
        )
        visit = scope["visit"] = Visit(self._services, request_id, receive)

        root = scope["root_path"].encode()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *(
                        (
                            name,
                            root + value
                            if name == b"location" and value[:1] == b"/"
                            else value,
                        )
                        for name, value in message["headers"]
                    ),
                    (b"x-request-id", request_id.encode()),
                    *_SAFE_HEADERS,
                ]
            await send(message)

        try:
            if path not in _OPEN_PATHS:
                visit.actor, visit.role = await self._services.access.identify(
                    headers, method
                )
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            if not status:
                await (await refuse(Request(scope), error))(
                    scope, receive, send_with_id
                )
        # The route's pattern, not the path: paths are unbounded, and a caller chooses what is in them.
        route = getattr(scope.get("route"), "path", "other")
        method, seconds = (
            method if method in _METHODS else "other",
            time.perf_counter() - started,
        )
        self._services.metrics.count_request(method, route, status, seconds)
        if "/health" not in route or status != 200:
            log(
                "request",
                request_id=request_id,
                actor=visit.actor,
                method=method,
                route=route,
                status=status,
                ms=round(1000 * seconds, 2),
            )
