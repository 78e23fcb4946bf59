"""Answers for a person at a browser."""

import secrets
from urllib.parse import parse_qsl

from fastapi import Request, Response
from starlette.responses import HTMLResponse
from starlette.types import Scope

from protolvq_service.api.access import ANONYMOUS
from protolvq_service.pages.render import render
from protolvq_service.store.keys import Role

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'"
SITE_HEADER = "<!--site-->"
# Java's HttpURLConnection sends this unless told otherwise, and is no browser.
_JAVA_DEFAULT = b"text/html, image/gif, image/jpeg"


def wants_page(scope: Scope) -> bool:
    """Tell a browser that opens an address or sends a form: it names HTML first among the types that it accepts."""
    headers: dict[bytes, bytes] = dict(scope["headers"])
    accept, is_visit = (
        headers.get(b"accept", b"").lower(),
        scope["method"] == "GET" or b"origin" in headers,
    )
    return (
        is_visit
        and accept.startswith(b"text/html")
        and not accept.startswith(_JAVA_DEFAULT)
    )


def home_from(scope: Scope) -> str:
    """Give the address of `/` relative to this request's, so that links hold under any prefix of a proxy."""
    path: bytes = scope["raw_path"].removeprefix(scope.get("root_path", "").encode())
    return "../" * (path.count(b"/") - 1) or "./"


def address_of(scope: Scope) -> str:
    """Give this request's address relative to `/`, to come back to after signing in."""
    path: bytes = scope["raw_path"].removeprefix(scope.get("root_path", "").encode())[
        1:
    ]
    query = b"?" + scope["query_string"] if scope["query_string"] else b""
    return (path + query).decode("latin-1") if scope["method"] == "GET" else ""


def see_other(scope: Scope, address: str) -> Response:
    """Send the browser on to an address that is relative to `/`."""
    return Response(status_code=303, headers={"Location": home_from(scope) + address})


def _visitor(scope: Scope) -> dict[str, object]:
    visit = scope["visit"]
    is_known, is_admin = (
        visit.role is not None and visit.actor != ANONYMOUS,
        visit.role is Role.ADMIN,
    )
    return {
        "home": home_from(scope),
        "role": visit.role,
        "actor": visit.actor if is_known else None,
        "may_train": visit.may_train,
        "is_admin": is_admin,
    }


def still_page(scope: Scope, content: str, policy: str = _POLICY) -> HTMLResponse:
    """Send a finished page, in which no script may run. Its visitor's own header is put in here."""
    content = content.replace(SITE_HEADER, render("site.html", **_visitor(scope)), 1)
    return HTMLResponse(content, headers={"Content-Security-Policy": policy})


def page(
    scope: Scope, template: str, status_code: int = 200, **values: object
) -> HTMLResponse:
    """Fill a template and send it. It may run its own script, and no other site may frame it."""
    nonce = secrets.token_urlsafe()
    policy = f"{_POLICY}; script-src 'nonce-{nonce}'; connect-src 'self'; frame-ancestors 'self'"
    response = still_page(
        scope, render(template, nonce=nonce, **_visitor(scope), **values), policy
    )
    response.status_code = status_code
    return response


async def small_form(request: Request) -> dict[str, str]:
    """Read a form that has no files."""
    return dict(
        parse_qsl(
            (await request.scope["visit"].services.bodies.small(request)).decode(
                errors="replace"
            )
        )
    )
