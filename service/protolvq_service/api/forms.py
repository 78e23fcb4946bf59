"""The pages with forms.

Each turns its form into a body, and calls what the API's route calls.
"""

import re
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from protolvq.dataset.follow_up import NO_EVENT
from protolvq.dataset.ids import NAME_PATTERN, NAME_RULE
from protolvq.errors import InvalidInputError, ProtoLVQError

from protolvq_service.api.browser import (
    page,
    see_other,
    small_form,
    static_page,
    wants_page,
)
from protolvq_service.api.context import (
    Reader,
    RefPath,
    RequestContext,
    Trainer,
    allow,
    context_of,
)
from protolvq_service.api.evidence import compare_versions, evaluate_cohort
from protolvq_service.api.gate import refuse
from protolvq_service.api.in_use import switch_logging
from protolvq_service.api.jobs import queue_job
from protolvq_service.api.openapi import request_body
from protolvq_service.api.predictions import record_tally
from protolvq_service.api.threads import in_thread
from protolvq_service.intake.forms import Form
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.intake.typed import inputs, typed_number, typed_object
from protolvq_service.pages.form_words import option_asked, questions_of, refusal_of
from protolvq_service.pages.wording import short_names
from protolvq_service.schemas.evidence import CompareRequest
from protolvq_service.schemas.in_use import LoggingRequest, OutcomesRequest
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.schemas.requests import (
    EvaluateRequest,
    PredictRequest,
    TrainRequest,
)
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import forms as tasks
from protolvq_service.tasks import outcomes, pages, training
from protolvq_service.tasks.predictions import Requester

router = APIRouter(tags=["reports"], default_response_class=HTMLResponse)
# Routes that /docs does not list.
_get = partial(router.get, include_in_schema=False)
_post = partial(router.post, include_in_schema=False)
_BLANK_FORM = Form(Payload(Path()), {})
# The form that compares versions chooses among so many of the newest.
_MOST_LISTED = 200


def _form_page(request: Request, template: str, form: Form, **values: Any) -> Response:
    """Show a form that has no problem."""
    return page(request.scope, template, form=form, refusal=None, **values)


async def _refusal_page(
    request: Request, error: ProtoLVQError, template: str, form: Form, **values: Any
) -> Response:
    """Show a form again as it was filled in, and record the refusal like any other."""
    status = (await refuse(request, error)).status_code
    refusal = refusal_of(error, is_typed=form.is_typed)
    return page(request.scope, template, status, form=form, refusal=refusal, **values)


def _offered_classes(error: ProtoLVQError, form: Form) -> list[str]:
    """Give the classes among which the positive one is chosen."""
    for asked in questions_of(error):
        if option_asked(asked) == "positive_class":
            return [answer["text"] for answer in asked["choices"]]
    return form.entered.get("class", [])


@asynccontextmanager
async def _received_form(request: Request) -> AsyncIterator[Form]:
    """Give a form with its files, which are deleted afterwards."""
    context = context_of(request)
    async with context.services.bodies.spooled(request) as payload:
        yield await context.in_helper(tasks.read_form, payload)


@_get("/train.html")
async def train_page(request: Request, context: Trainer) -> Response:
    """Show the form that trains a model."""
    return _form_page(
        request, "train.html", _BLANK_FORM, found=None, columns={}, classes=[]
    )


@_post("/train.html")
async def train(
    request: Request, context: Annotated[RequestContext, allow(Role.TRAIN, "train")]
) -> Response:
    """Queue a job, or only show what would be read, by the button that was pressed."""
    async with _received_form(request) as form:
        columns = await context.in_helper(tasks.columns, form)
        try:
            payload = form.as_payload(TrainRequest)
            if form.get("action") == "train":
                if not form.get("name"):
                    raise InvalidInputError("name: give the model a name.")
                job = await queue_job(context, training.submit, payload)
                return see_other(request.scope, f"jobs/{job.id}?follow")
            dry_run = await context.in_helper(training.dry_run, payload)
        except ProtoLVQError as error:
            classes = _offered_classes(error, form)
            return await _refusal_page(
                request,
                error,
                "train.html",
                form,
                found=None,
                columns=columns,
                classes=classes,
            )
    classes = list(dry_run.reading.classes)
    if dry_run.reading.follow_up:
        # The other class is no label of the file.
        classes.remove(NO_EVENT)
    download = await context.in_helper(tasks.dictionary_download, dry_run.dictionary)
    return _form_page(
        request,
        "train.html",
        form,
        found=dry_run,
        columns=columns,
        classes=classes,
        download=download,
    )


async def _about_model(context: RequestContext, ref: Ref) -> dict[str, Any]:
    """Give what the form that predicts needs to know of a version."""
    info = await in_thread(context.store.registry.info, ref)
    target = await context.services.catalog.target(info.model)
    fields = inputs(target)
    short = {}
    if info.input == "abundances":
        short = short_names(field.column.name for field in fields)
    return {"info": info, "inputs": fields, "short": short}


def _single_object(form: Form) -> str | None:
    """Give the id of the one object whose own page is asked for, if there is one."""
    if form.is_typed:
        # Without an id it goes by its position.
        return form.get("id") or "0"
    if "patient" in form.entered:
        return form.entered["patient"][0]
    return None


@_get("/models/{ref}/predict.html")
async def predict_page(request: Request, context: Reader, ref: RefPath) -> Response:
    """Show the form that predicts."""
    about = await _about_model(context, ref)
    form = _BLANK_FORM._replace(entered={"visit": [secrets.token_urlsafe()]})
    return _form_page(request, "predict.html", form, results=None, **about)


@_post("/models/{ref}/predict.html")
async def predict(
    request: Request,
    context: Annotated[RequestContext, allow(Role.PREDICT, "predict")],
    ref: RefPath,
) -> Response:
    """Show the answers for a file's objects, or one object's own page."""
    about = await _about_model(context, ref)
    requester = Requester(context.request_id, shows_cases=context.may_train)
    async with _received_form(request) as form:
        only = _single_object(form)
        sender = tasks.Sender(context.actor, form.get("visit"))
        try:
            typed = {}
            if form.is_typed:
                typed = typed_object(about["info"].input, about["inputs"], form.get)
            payload = form.as_payload(
                PredictRequest, model=about["info"].model, **typed
            )
            results, tally, is_new = await context.in_helper(
                tasks.predict, requester, payload, only, sender
            )
        except ProtoLVQError as error:
            return await _refusal_page(
                request, error, "predict.html", form, results=None, **about
            )
    if is_new:
        await record_tally(context, tally)
    else:
        await context.record(tally.ref, f"{tally.rows} objects, shown again")
    if isinstance(results, str):
        return static_page(request.scope, results)
    return _form_page(request, "predict.html", form, results=results, **about)


@_get("/models/{ref}/evaluate.html")
async def evaluate_page(request: Request, context: Trainer, ref: RefPath) -> Response:
    """Show the form that evaluates a version on another cohort."""
    info = await in_thread(context.store.registry.info, ref)
    return _form_page(request, "evaluate.html", _BLANK_FORM, info=info)


@_post("/models/{ref}/evaluate.html")
async def evaluate(
    request: Request,
    context: Annotated[RequestContext, allow(Role.TRAIN, "evaluate")],
    ref: RefPath,
) -> Response:
    """Evaluate a version, save the report, and go to its page."""
    info = await in_thread(context.store.registry.info, ref)
    async with _received_form(request) as form:
        name = form.get("save_as") or f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}"
        try:
            payload = form.as_payload(EvaluateRequest, save_as=name)
            await evaluate_cohort(context, Ref.parse(info.model), payload)
        except ProtoLVQError as error:
            columns = await context.in_helper(tasks.columns, form)
            return await _refusal_page(
                request, error, "evaluate.html", form, info=info, columns=columns
            )
    return see_other(request.scope, f"models/{info.model}/evaluations/{name}.html")


def _has_same_classes(one: ModelInfo, other: ModelInfo) -> bool:
    names = ("classes", "positive_class", "horizon")
    return all(getattr(one, name) == getattr(other, name) for name in names)


async def _comparable(context: RequestContext, chosen: Sequence[str]) -> dict[str, Any]:
    """Give the models to offer: all, or those with the first chosen one's classes."""
    registry = context.store.registry
    newest = await in_thread(registry.page, _MOST_LISTED, 0)
    if not chosen:
        return {"models": newest.models, "info": None}
    first = await in_thread(registry.info, Ref.parse(chosen[0]))
    others = [
        info
        for info in newest.models
        if info != first and _has_same_classes(info, first)
    ]
    return {"models": [first, *others], "info": first}


@_get("/compare.html")
async def compare_form(
    request: Request, context: Trainer, model: str | None = None
) -> Response:
    """Show the form that compares versions, with `model` already chosen."""
    about = await _comparable(context, [model] if model else [])
    entered = {"models": [about["info"].model]} if model else {}
    form = _BLANK_FORM._replace(entered=entered)
    return _form_page(request, "compare.html", form, **about)


@router.post("/compare.html", openapi_extra=request_body(CompareRequest, files=True))
async def compare_page(
    request: Request, context: Annotated[RequestContext, allow(Role.TRAIN, "compare")]
) -> Response:
    """What `/compare` gives, as one self-contained, printable page."""
    async with _received_form(request) as form:
        try:
            payload = form.as_payload(CompareRequest)
            comparison = await compare_versions(context, payload)
        except ProtoLVQError as error:
            if not wants_page(request.scope):
                raise
            columns = await context.in_helper(tasks.columns, form)
            about = await _comparable(context, form.entered.get("models", []))
            return await _refusal_page(
                request, error, "compare.html", form, columns=columns, **about
            )
    # A program saves the page to a file, where the site's links would lead nowhere.
    is_standalone = not wants_page(request.scope)
    content = await context.in_helper(pages.comparison_page, comparison, is_standalone)
    return static_page(request.scope, content)


@_post("/models/{ref}/promote.html")
async def promote(
    request: Request,
    context: Annotated[RequestContext, allow(Role.ADMIN, "promote")],
    ref: RefPath,
) -> Response:
    """Point an alias at a version, and go back to the version's page."""
    form = await small_form(request)
    alias = form.get("alias", "").strip()
    if not re.fullmatch(NAME_PATTERN, alias):
        raise InvalidInputError(f"alias: {NAME_RULE}")
    registry = context.store.registry
    info = await in_thread(registry.info, ref)
    await in_thread(registry.set_alias, info.name, alias, info.version, context.caller)
    context.services.catalog.forget_refs()
    return see_other(request.scope, f"models/{info.model}")


@_post("/models/{ref}/logging.html")
async def switch_log(
    request: Request,
    context: Annotated[RequestContext, allow(Role.ADMIN, "logging")],
    ref: RefPath,
) -> Response:
    """Turn a name's log on or off, and go back to the version's page."""
    form = await small_form(request)
    keep_days = None
    if "off" not in form:
        days = typed_number("keep_days", form.get("keep_days", "").strip())
        body = orjson.dumps({"keep_days": days})
        keep_days = parse_json(LoggingRequest, body).keep_days
    await switch_logging(context, ref.name, keep_days)
    return see_other(request.scope, f"models/{ref}")


@_get("/models/{ref}/outcomes.html")
async def outcomes_page(request: Request, context: Trainer, ref: RefPath) -> Response:
    """Show the form that adds outcomes."""
    info = await in_thread(context.store.registry.info, ref)
    return _form_page(request, "outcomes.html", _BLANK_FORM, info=info, receipt=None)


@_post("/models/{ref}/outcomes.html")
async def add_outcomes(
    request: Request,
    context: Annotated[RequestContext, allow(Role.TRAIN, "outcomes")],
    ref: RefPath,
) -> Response:
    """Join a file of outcomes to the log, and show the receipt."""
    info = await in_thread(context.store.registry.info, ref)
    async with _received_form(request) as form:
        columns = await context.in_helper(tasks.columns, form)
        try:
            payload = form.as_payload(OutcomesRequest)
            receipt = await context.in_helper(
                outcomes.add_outcomes, payload, ref.name, context.caller
            )
        except ProtoLVQError as error:
            return await _refusal_page(
                request,
                error,
                "outcomes.html",
                form,
                info=info,
                columns=columns,
                receipt=None,
            )
    return _form_page(
        request, "outcomes.html", form, info=info, columns=columns, receipt=receipt
    )
