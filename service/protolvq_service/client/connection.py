"""HTTP for the client: the key, multipart bodies, and retries."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Self, TypeVar
from urllib.parse import quote

import httpx

from protolvq_service.client.bodies import Request, as_json
from protolvq_service.client.errors import ServiceError
from protolvq_service.schemas.replies import Page

DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 10
# The statuses of a service that is busy, or briefly out of a proxy's reach.
_TRY_AGAIN = (429, 502, 503, 504)
# The pause before a retry doubles each time, unless the service advises one.
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 30
_PAGE_SIZE = 200

QueryValue = str | float | bool | None
SomePage = TypeVar("SomePage", bound=Page)


def _refusal(response: httpx.Response) -> ServiceError:
    """Make the error for a reply that is no success, in the service's words if any."""
    content_type = response.headers.get("content-type", "")
    if content_type.startswith("application/problem+json"):
        problem = response.json()
        questions = problem.get("questions", ())
        return ServiceError(problem["detail"], response.status_code, questions)
    if content_type.startswith("application/fhir+json"):
        detail = response.json()["issue"][0]["diagnostics"]
    else:
        status = f"{response.status_code} {response.reason_phrase}"
        detail = f"{response.url} answered {status}."
    return ServiceError(detail, response.status_code)


def segment(text: str) -> str:
    """Escape a name, so that it is not read as more path, or as a query."""
    escaped = quote(text, safe=":@")
    is_only_dots = text.strip(".") == ""
    return escaped.replace(".", "%2E") if is_only_dots else escaped


def _multipart(
    body: Request, opened: ExitStack
) -> dict[str, tuple[str, IO[bytes] | bytes]]:
    """Give each part's file name and content. The fields are the part `options`."""
    sources = {**body.files, "options": as_json(body.fields)}
    parts: dict[str, tuple[str, IO[bytes] | bytes]] = {}
    for name, source in sources.items():
        if isinstance(source, Path):
            parts[name] = (source.name, opened.enter_context(source.open("rb")))
        else:
            parts[name] = (name, source)
    return parts


def _may_retry_after(cause: httpx.TransportError, *, repeatable: bool) -> bool:
    """Tell whether a request that got no reply may be sent again."""
    if isinstance(cause, httpx.ConnectError):
        # It never reached the service.
        return True
    return repeatable and not isinstance(cause, httpx.UnsupportedProtocol)


class Connection:
    """Sends the requests of every group of the client's methods.

    Only what is safe to repeat is retried.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 900,
        retries: int = 4,
    ) -> None:
        self.url = (url or os.environ.get("PROTOLVQ_URL") or DEFAULT_URL).rstrip("/")
        api_key = api_key or os.environ.get("PROTOLVQ_API_KEY")
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._http = httpx.Client(
            base_url=self.url,
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
        )
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. Leaving a `with` block does the same.

        Examples
        --------
        >>> Client().close()
        """
        self._http.close()

    def _send(
        self,
        method: str,
        path: str,
        body: Request | None,
        headers: dict[str, str],
        query: dict[str, QueryValue],
    ) -> httpx.Response:
        """Send a request once: as multipart if it has files, and else as JSON."""
        content = None
        files = None
        with ExitStack() as opened:
            if body is not None and body.files:
                files = _multipart(body, opened)
            elif body is not None:
                content = as_json(body.fields)
                headers = headers | {"Content-Type": "application/json"}
            return self._http.request(
                method,
                path,
                content=content,
                files=files,
                headers=headers,
                params=query,
            )

    def _call(
        self,
        method: str,
        path: str,
        body: Request | None = None,
        *,
        repeatable: bool = True,
        key: str | None = None,
        accept: str = "*/*",
        **query: QueryValue,
    ) -> httpx.Response:
        """Send a request, with retries, and raise `ServiceError` unless it succeeds.

        `repeatable` says that sending it twice does no harm. `key` is its idempotency
        key. Values of `query` that are None are left out.
        """
        headers = {"Accept": accept}
        if key:
            headers["Idempotency-Key"] = key
        query = {name: value for name, value in query.items() if value is not None}

        attempt = 0
        while True:
            pause = _FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self._send(method, path, body, headers, query)
            except httpx.TransportError as cause:
                error = ServiceError(
                    f"The service at {self.url} cannot be reached ({cause}). "
                    "Is `protolvq serve` running?"
                )
                may_retry = _may_retry_after(cause, repeatable=repeatable)
            else:
                if response.is_success:
                    return response
                error = _refusal(response)
                may_retry = repeatable and response.status_code in _TRY_AGAIN
                advised = response.headers.get("Retry-After", "")
                if advised.isdecimal():
                    pause = float(advised)
            if not may_retry or attempt == self._retries:
                raise error
            attempt += 1
            time.sleep(min(pause, _LONGEST_PAUSE_SECONDS))

    def _download(self, path: str, file: IO[bytes], **query: QueryValue) -> None:
        """Write a reply to a file as it arrives. That is never retried."""
        try:
            with self._http.stream("GET", path, params=query) as response:
                if not response.is_success:
                    response.read()
                    raise _refusal(response)
                file.writelines(response.iter_bytes())
        except httpx.TransportError as cause:
            raise ServiceError(
                f"The service at {self.url} cannot be reached, or broke off ({cause})."
            ) from None

    def _pages(
        self,
        page_type: type[SomePage],
        path: str,
        *,
        status: str | None = None,
        name: str | None = None,
    ) -> Iterator[SomePage]:
        """Fetch the pages of a list, each only when it is needed."""
        offset = 0
        while True:
            response = self._call(
                "GET", path, limit=_PAGE_SIZE, offset=offset, status=status, name=name
            )
            page = page_type.model_validate_json(response.content)
            yield page
            offset += _PAGE_SIZE
            if offset >= page.total:
                return
