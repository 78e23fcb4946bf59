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
_TRY_AGAIN = (429, 502, 503, 504)
_LONGEST_PAUSE_SECONDS = 30
_PAGE = 200

QueryValue = str | float | bool | None
SomePage = TypeVar("SomePage", bound=Page)


def _refusal(response: httpx.Response) -> ServiceError:
    detail = f"{response.url} answered {response.status_code} {response.reason_phrase}."
    if (kind := response.headers.get("content-type", "")).startswith(
        "application/problem+json"
    ):
        detail = response.json()["detail"]
    elif kind.startswith("application/fhir+json"):
        detail = response.json()["issue"][0]["diagnostics"]
    return ServiceError(detail, response.status_code)


def segment(text: str) -> str:
    """Keep a name from being read as more path, or as a query."""
    return (
        quote(text, safe=":@").replace(".", "%2E")
        if text.strip(".") == ""
        else quote(text, safe=":@")
    )


class Connection:
    """What every group of the client's methods stands on. Only what is safe to repeat is retried."""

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
            timeout=httpx.Timeout(timeout, connect=10),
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
        content, files = None, None
        with ExitStack() as opened:
            if body is not None and body.files:
                files = {
                    name: (
                        source.name if isinstance(source, Path) else name,
                        opened.enter_context(source.open("rb"))
                        if isinstance(source, Path)
                        else source,
                    )
                    for name, source in {
                        **body.files,
                        "options": as_json(body.fields),
                    }.items()
                }
            elif body is not None:
                content, headers = (
                    as_json(body.fields),
                    headers | {"Content-Type": "application/json"},
                )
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
        headers = {"Accept": accept} | ({"Idempotency-Key": key} if key else {})
        query = {name: value for name, value in query.items() if value is not None}
        attempt = 0
        while True:
            pause = 0.25 * 2**attempt
            try:
                response = self._send(method, path, body, headers, query)
                if response.is_success:
                    return response
                error, may_retry = (
                    _refusal(response),
                    repeatable and response.status_code in _TRY_AGAIN,
                )
                if (advised := response.headers.get("Retry-After", "")).isdecimal():
                    pause = float(advised)
            except httpx.TransportError as cause:
                error = ServiceError(
                    f"The service at {self.url} cannot be reached ({cause}). Is `protolvq serve` running?"
                )
                may_retry = isinstance(cause, httpx.ConnectError) or (
                    repeatable and not isinstance(cause, httpx.UnsupportedProtocol)
                )
            if not may_retry or attempt == self._retries:
                raise error
            attempt += 1
            time.sleep(min(pause, _LONGEST_PAUSE_SECONDS))

    def _download(self, path: str, file: IO[bytes], **query: QueryValue) -> None:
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
        kind: type[SomePage],
        path: str,
        *,
        status: str | None = None,
        name: str | None = None,
    ) -> Iterator[SomePage]:
        offset, total = 0, 1
        while offset < total:
            response = self._call(
                "GET", path, limit=_PAGE, offset=offset, status=status, name=name
            )
            page = kind.model_validate_json(response.content)
            offset, total = offset + _PAGE, page.total
            yield page
