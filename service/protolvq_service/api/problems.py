"""The one mapping from errors to HTTP, as RFC 9457 problems."""

from http import HTTPStatus

import orjson
from fastapi.exceptions import RequestValidationError
from protolvq.errors import DamagedModelError, InvalidInputError, LimitExceededError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Scope

from protolvq_service import errors
from protolvq_service.logs import log_fault

MEDIA_TYPE = "application/problem+json"
# A subclass stands before its base.
_STATUSES: dict[type[Exception], int] = {
    LimitExceededError: 413,
    InvalidInputError: 422,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.QueueFullError: 429,
    errors.UnavailableError: 503,
    DamagedModelError: 503,
}


def _status_and_detail(error: Exception) -> tuple[int, str]:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, HTTPException):
        return error.status_code, f"{error.detail}. /docs lists the routes."
    if isinstance(error, RequestValidationError):
        return 422, " ".join(f"{problem['loc'][-1]}: {problem['msg']}." for problem in error.errors())
    if isinstance(error, ClientDisconnect):
        return 400, "The connection closed before the body was complete."
    if isinstance(error, OSError) and error.errno in errors.DISK_TROUBLE:
        return 503, f"The service's disk is unavailable ({error.strerror}). Try again shortly."
    return 500, "protolvq failed on this request. Its log has the place, under this request id."


def problem_response(error: Exception, scope: Scope, request_id: str) -> Response:
    status, detail = _status_and_detail(error)
    if status == 500:
        log_fault("request failed", error, request_id=request_id)
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "request_id": request_id,
    }
    if scope["path"].startswith("/v2"):
        # Where Open Inference Protocol clients look.
        body["error"] = detail
    response = Response(orjson.dumps(body), status, getattr(error, "headers", None), MEDIA_TYPE)
    if isinstance(error, errors.QueueFullError | errors.UnavailableError):
        response.headers["Retry-After"] = "10" if status == 429 else "2"
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
        if scope["method"] == "GET":
            response.headers.append(
                "WWW-Authenticate", 'Basic realm="protolvq: any user name, and a key as the password"'
            )
    return response
