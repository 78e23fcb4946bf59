"""The one mapping from errors to HTTP.

An error is answered as an RFC 9457 problem, as a FHIR OperationOutcome, or as a page.
"""

import errno
from http import HTTPStatus

import orjson
from fastapi.exceptions import RequestValidationError
from protolvq.dataset.ids import NAME_PATTERN, NAME_RULE
from protolvq.errors import DamagedModelError, InvalidInputError, LimitExceededError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Scope

from protolvq_service import errors
from protolvq_service.api.browser import address_of, page, wants_page
from protolvq_service.intake import fhir
from protolvq_service.logs import log_fault
from protolvq_service.schemas.replies import Problem

MEDIA_TYPE = "application/problem+json"
# A full disk may empty again by itself.
_PASSING_DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT)
# A subclass stands before its base.
_STATUSES: dict[type[Exception], int] = {
    LimitExceededError: 413,
    InvalidInputError: 422,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.StalledError: 408,
    errors.ConflictError: 409,
    errors.GoneError: 410,
    errors.QueueFullError: 429,
    errors.UnavailableError: 503,
    DamagedModelError: 503,
}


def _describe_parameters(error: RequestValidationError) -> str:
    """Say what is wrong with each parameter that FastAPI refused."""
    sentences = []
    for fault in error.errors():
        name = fault["loc"][-1]
        if NAME_PATTERN in fault["msg"]:
            sentences.append(f"{name}: {NAME_RULE}")
        else:
            message = fault["msg"].removeprefix("Value error, ")
            sentences.append(f"{name}: {message}.")
    return " ".join(sentences)


def status_and_detail(error: Exception) -> tuple[int, str]:
    """Give the HTTP status for an error, and what to tell the caller."""
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, HTTPException):
        return error.status_code, f"{error.detail}. /docs lists the routes."
    if isinstance(error, RequestValidationError):
        return 422, _describe_parameters(error)
    if isinstance(error, OSError) and error.errno in errors.DISK_TROUBLE:
        is_passing = error.errno in _PASSING_DISK_TROUBLE
        remedy = "Try again shortly." if is_passing else "Tell its operator."
        return 503, f"The service's disk is unavailable ({error.strerror}). {remedy}"
    return 500, (
        "protolvq failed on this request. Its log has the place, under this request id."
    )


def wants_fhir(scope: Scope) -> bool:
    """Tell whether the caller accepts FHIR."""
    return any(
        name == b"accept" and b"application/fhir+json" in value.lower()
        for name, value in scope["headers"]
    )


def media_type(path: str) -> str:
    """Give the type of a route's errors.

    Clients of the Open Inference Protocol read only plain JSON.
    """
    first_segment = path.partition("/")[2].partition("/")[0]
    return "application/json" if first_segment == "v2" else MEDIA_TYPE


def _in_callers_format(problem: Problem, scope: Scope) -> Response:
    """Give a response whose body is the problem, in the form that the caller reads."""
    if wants_page(scope):
        if problem.status == 401:
            return page(scope, "sign_in.html", problem=None, next=address_of(scope))
        return page(scope, "problem.html", problem=problem)
    if wants_fhir(scope):
        outcome = fhir.operation_outcome(problem.status, problem.detail)
        return Response(orjson.dumps(outcome), media_type=fhir.MEDIA_TYPE)
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    content_type = media_type(path)
    body = problem.model_dump(exclude_defaults=True)
    if content_type != MEDIA_TYPE:
        # This is where clients of the Open Inference Protocol look.
        body["error"] = problem.detail
    return Response(orjson.dumps(body), media_type=content_type)


def problem_response(error: Exception, scope: Scope, request_id: str) -> Response:
    """Answer a request that failed."""
    status, detail = status_and_detail(error)
    if status == 500:
        log_fault("request failed", error, request_id=request_id)
    problem = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        request_id=request_id,
        questions=error.questions if isinstance(error, InvalidInputError) else [],
    )
    response = _in_callers_format(problem, scope)
    response.status_code = status

    response.headers.update(getattr(error, "headers", None) or {})
    if isinstance(error, errors.RefusalError) and error.retry_after:
        response.headers["Retry-After"] = str(error.retry_after)
    if status == 408:
        response.headers["Connection"] = "close"
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
        if scope["method"] == "GET" and not wants_page(scope):
            response.headers.append(
                "WWW-Authenticate",
                'Basic realm="protolvq: any user name, and a key as the password"',
            )
    return response
