"""Signing in and out, for a person at a browser."""

import re

from fastapi import APIRouter, Request, Response

from protolvq_service.api.access import SESSION_COOKIE, session_token
from protolvq_service.api.browser import page, see_other, small_form
from protolvq_service.api.context import context_of
from protolvq_service.api.threads import in_thread
from protolvq_service.store.keys import SESSION_SECONDS, digest

router = APIRouter(include_in_schema=False)
# An address within this site, which cannot climb out of it.
_LOCAL_ADDRESS = re.compile(r"(?!.*(\.|%2[eE]){2})[a-z][\w./:@%?=&+-]*", re.ASCII)


def _cookie(request: Request, token: str, seconds: int) -> str:
    """Give the value of Set-Cookie for a session that lasts this many seconds.

    Without a Path, a browser keeps the cookie to the folder of this address, which is
    right under any prefix.
    """
    cookie = f"{SESSION_COOKIE}={token}; Max-Age={seconds}; HttpOnly; SameSite=Lax"
    if request.headers.get("origin", "").startswith("https:"):
        cookie += "; Secure"
    return cookie


@router.get("/sign-in")
async def sign_in_page(request: Request, next: str = "") -> Response:
    """Show the form. `next` is the address to go on to afterwards."""
    return page(request.scope, "sign_in.html", problem=None, next=next)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """Exchange an API key for a session cookie."""
    context = context_of(request)
    access = context.services.access
    form = await small_form(request)
    access.check_origin(dict(request.scope["headers"]), required=True)
    address = form.get("next", "")
    secret = form.get("key", "").strip()
    key = await access.key(digest(secret))
    if key is None:
        problem = "This key is unknown or revoked."
        return page(request.scope, "sign_in.html", 401, problem=problem, next=address)

    context.actor = key.name
    token = await in_thread(context.store.keys.sign_in, key, context.caller)
    if not _LOCAL_ADDRESS.fullmatch(address):
        address = ""
    response = see_other(request.scope, address)
    response.headers["Set-Cookie"] = _cookie(request, token, SESSION_SECONDS)
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    """End the session, and delete its cookie."""
    context = context_of(request)
    headers = dict(request.scope["headers"])
    context.services.access.check_origin(headers, required=True)
    await in_thread(context.store.keys.sign_out, session_token(headers))
    response = see_other(request.scope, "sign-in")
    response.headers["Set-Cookie"] = _cookie(request, token="", seconds=0)
    return response
