"""Signing in and out, for a person at a browser."""

import re

from fastapi import APIRouter, Request, Response

from protolvq_service.api.access import SESSION_COOKIE, session_token
from protolvq_service.api.browser import page, see_other, small_form
from protolvq_service.api.context import visit_of
from protolvq_service.api.threads import in_thread
from protolvq_service.store.keys import SESSION_SECONDS, digest

router = APIRouter(include_in_schema=False)
# An address within this site, which cannot climb out of it.
_WITHIN = re.compile(r"(?!.*(\.|%2[eE]){2})[a-z][\w./:@%?=&+-]*", re.ASCII)


def _cookie(request: Request, token: str, seconds: int) -> str:
    """Without a Path, a browser keeps the cookie to the folder of this address, which is right under any prefix."""
    secure = (
        "; Secure" if request.headers.get("origin", "").startswith("https:") else ""
    )
    return (
        f"{SESSION_COOKIE}={token}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
    )


@router.get("/sign-in")
async def sign_in_page(request: Request, next: str = "") -> Response:
    return page(request.scope, "sign_in.html", problem=None, next=next)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    visit, form = visit_of(request), await small_form(request)
    visit.services.access.check_origin(dict(request.scope["headers"]), required=True)
    address = form.get("next", "")
    if (
        key := await visit.services.access.key(digest(form.get("key", "").strip()))
    ) is None:
        return page(
            request.scope,
            "sign_in.html",
            401,
            problem="This key is unknown or revoked.",
            next=address,
        )
    visit.actor = key.name
    token = await in_thread(visit.services.store.keys.sign_in, key, visit.caller)
    response = see_other(request.scope, address if _WITHIN.fullmatch(address) else "")
    response.headers["Set-Cookie"] = _cookie(request, token, SESSION_SECONDS)
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    services, headers = visit_of(request).services, dict(request.scope["headers"])
    services.access.check_origin(headers, required=True)
    await in_thread(services.store.keys.sign_out, session_token(headers))
    response = see_other(request.scope, "sign-in")
    response.headers["Set-Cookie"] = _cookie(request, "", 0)
    return response
