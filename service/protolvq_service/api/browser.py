"""Answers for a person at a browser."""

import secrets

from starlette.responses import HTMLResponse
from starlette.types import Scope

from protolvq_service.pages.render import render

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# Java's HttpURLConnection sends this unless told otherwise, and is no browser.
_JAVA_DEFAULT = b"text/html, image/gif, image/jpeg"


def wants_page(scope: Scope) -> bool:
    """Say whether this is a browser opening an address: it names HTML first among the types that it accepts."""
    accept: bytes = dict(scope["headers"]).get(b"accept", b"").lower()
    return scope["method"] == "GET" and accept.startswith(b"text/html") and not accept.startswith(_JAVA_DEFAULT)


def home_from(scope: Scope) -> str:
    """Give the address of `/` relative to this request's, so that links hold under any prefix of a proxy."""
    path: bytes = scope["raw_path"].removeprefix(scope.get("root_path", "").encode())
    return "../" * (path.count(b"/") - 1) or "./"


def still_page(content: str) -> HTMLResponse:
    """Send a finished page, in which no script may run."""
    return HTMLResponse(content, headers={"Content-Security-Policy": _POLICY})


def page(scope: Scope, template: str, **values: object) -> HTMLResponse:
    """Fill a template and send it. It may run its own script, which keeps it up to date."""
    nonce = secrets.token_urlsafe()
    policy = f"{_POLICY}; script-src 'nonce-{nonce}'; connect-src 'self'"
    content = render(template, home=home_from(scope), nonce=nonce, **values)
    return HTMLResponse(content, headers={"Content-Security-Policy": policy})
