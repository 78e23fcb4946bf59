"""Answers for a person at a browser."""

import secrets
from urllib.parse import parse_qsl

from fastapi import Request, Response
from protolvq.dataset.keys import check_given_once
from starlette.responses import HTMLResponse
from starlette.types import Scope

from protolvq_service.api.access import ANONYMOUS
from protolvq_service.pages.render import render
from protolvq_service.store.keys import Role

# The Content-Security-Policy of a page in which no script may run.
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'self'"
)
# The place in a page at which the site's header goes, which differs by caller.
_SITE_HEADER = "<!--site-->"
# Java's HttpURLConnection sends this unless told otherwise, and is no browser.
_JAVA_DEFAULT_ACCEPT = b"text/html, image/gif, image/jpeg"


def wants_page(scope: Scope) -> bool:
    """Tell whether this is a browser that opens an address or sends a form.

    A browser names HTML first among the types that it accepts.
    """
    headers: dict[bytes, bytes] = dict(scope["headers"])
    accept = headers.get(b"accept", b"").lower()
    is_navigation = scope["method"] == "GET" or b"origin" in headers
    return (
        is_navigation
        and accept.startswith(b"text/html")
        and not accept.startswith(_JAVA_DEFAULT_ACCEPT)
    )


def _path_within_site(scope: Scope) -> bytes:
    """Give the request's path as it was sent, without the root path."""
    raw_path: bytes = scope["raw_path"]
    return raw_path.removeprefix(scope.get("root_path", "").encode())


def home_from(scope: Scope) -> str:
    """Give the address of `/` relative to this request's.

    Links that start from it hold under any prefix of a proxy.
    """
    depth = _path_within_site(scope).count(b"/") - 1
    return "../" * depth if depth > 0 else "./"


def address_of(scope: Scope) -> str:
    """Give a GET's address relative to `/`, to come back to after signing in."""
    if scope["method"] != "GET":
        return ""
    address = _path_within_site(scope)[1:]
    if scope["query_string"]:
        address += b"?" + scope["query_string"]
    return address.decode("latin-1")


def see_other(scope: Scope, address: str) -> Response:
    """Send the browser on to an address that is relative to `/`."""
    return Response(status_code=303, headers={"Location": home_from(scope) + address})


def _caller_values(scope: Scope) -> dict[str, object]:
    """Give what every template knows of the caller."""
    context = scope["context"]
    is_signed_in = context.role is not None and context.actor != ANONYMOUS
    return {
        "home": home_from(scope),
        "role": context.role,
        "actor": context.actor if is_signed_in else None,
        "may_train": context.may_train,
        "is_admin": context.role is Role.ADMIN,
    }


def static_page(scope: Scope, content: str, policy: str = _POLICY) -> HTMLResponse:
    """Send a finished page, with the site's header for this caller put in.

    Under the default policy no script may run in it.
    """
    header = render("site.html", **_caller_values(scope))
    content = content.replace(_SITE_HEADER, header, 1)
    return HTMLResponse(content, headers={"Content-Security-Policy": policy})


def page(
    scope: Scope, template: str, status_code: int = 200, **values: object
) -> HTMLResponse:
    """Fill a template and send it. It may run its own script."""
    nonce = secrets.token_urlsafe()
    policy = f"{_POLICY}; script-src 'nonce-{nonce}'; connect-src 'self'"
    content = render(template, nonce=nonce, **_caller_values(scope), **values)
    response = static_page(scope, content, policy)
    response.status_code = status_code
    return response


async def small_form(request: Request) -> dict[str, str]:
    """Read a form that has no files."""
    body = await request.scope["context"].services.bodies.small(request)
    pairs = parse_qsl(body.decode(errors="replace"))
    check_given_once((name for name, _ in pairs), "form")
    return dict(pairs)
