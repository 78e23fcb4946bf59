"""The pages with forms. Each turns its form into a body, and calls what the API's route calls."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from protolvq.dataset.ids import NAME_PATTERN, NAME_RULE
from protolvq.errors import InvalidInputError, ProtoLVQError, WhichClassError

from protolvq_service.api.browser import (
    SITE_HEADER,
    page,
    see_other,
    small_form,
    still_page,
    wants_page,
)
from protolvq_service.api.context import (
    Reader,
    RefPath,
    Trainer,
    Visit,
    allow,
    visit_of,
)
from protolvq_service.api.evidence import compared, evaluated
from protolvq_service.api.gate import refuse
from protolvq_service.api.in_use import switched
from protolvq_service.api.jobs import queued
from protolvq_service.api.openapi import takes
from protolvq_service.api.predictions import record_tally
from protolvq_service.api.threads import in_thread
from protolvq_service.intake.forms import Form, inputs
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.schemas.evidence import CompareRequest
from protolvq_service.schemas.in_use import LoggingRequest, OutcomesRequest
from protolvq_service.schemas.requests import (
    EvaluateRequest,
    PredictRequest,
    TrainRequest,
)
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Question, Ref
from protolvq_service.tasks import forms as tasks
from protolvq_service.tasks import in_use, pages, training
from protolvq_service.tasks.predictions import Who

router = APIRouter(tags=["reports"], default_response_class=HTMLResponse)
_get, _post = (
    partial(verb, include_in_schema=False) for verb in (router.get, router.post)
)
_BLANK = Form(Payload(Path()), {})
_MOST_LISTED = 200


async def _refused(
    request: Request, error: ProtoLVQError, template: str, form: Form, **values: Any
) -> Response:
    """Show the form again, as it was filled in. The refusal is recorded like any other."""
    status = (await refuse(request, error)).status_code
    return page(
        request.scope, template, status, form=form, problem=str(error), **values
    )


@asynccontextmanager
async def _form(request: Request) -> AsyncIterator[Form]:
    visit = visit_of(request)
    async with visit.services.bodies.spooled(request) as payload:
        yield await visit.in_helper(tasks.read_form, payload)


@_get("/train.html")
async def train_page(request: Request, visit: Trainer) -> Response:
    return page(
        request.scope,
        "train.html",
        form=_BLANK,
        problem=None,
        found=None,
        columns=[],
        classes=[],
    )


@_post("/train.html")
async def train(
    request: Request, visit: Annotated[Visit, allow(Role.TRAIN, "train")]
) -> Response:
    async with _form(request) as form:
        columns = list[str]()
        try:
            payload = form.as_payload(TrainRequest)
            columns = await visit.in_helper(tasks.columns, payload)
            if form.get("action") == "train":
                job = await queued(visit, training.submit, payload)
                return see_other(request.scope, f"jobs/{job.id}?follow")
            found = await visit.in_helper(training.dry_run, payload)
        except ProtoLVQError as error:
            classes = (
                error.classes
                if isinstance(error, WhichClassError)
                else form.entered.get("class", [])
            )
            return await _refused(
                request,
                error,
                "train.html",
                form,
                found=None,
                columns=columns,
                classes=classes,
            )
    classes = list(found.reading.classes)
    return page(
        request.scope,
        "train.html",
        form=form,
        problem=None,
        found=found,
        columns=columns,
        classes=classes,
    )


async def _about(visit: Visit, ref: Ref) -> dict[str, Any]:
    info = await in_thread(visit.services.store.registry.info, ref)
    return {
        "info": info,
        "inputs": inputs(await visit.services.catalog.target(info.model)),
    }


@_get("/models/{ref}/predict.html")
async def predict_page(request: Request, visit: Reader, ref: RefPath) -> Response:
    return page(
        request.scope,
        "predict.html",
        form=_BLANK,
        problem=None,
        results=None,
        **await _about(visit, ref),
    )


@_post("/models/{ref}/predict.html")
async def predict(
    request: Request,
    visit: Annotated[Visit, allow(Role.PREDICT, "predict")],
    ref: RefPath,
) -> Response:
    about = await _about(visit, ref)
    async with _form(request) as form:
        only = (
            form.get("id") or "0"
            if "id" in form.entered
            else form.entered.get("patient", [None])[0]
        )
        try:
            payload = form.as_payload(PredictRequest, model=about["info"].model)
            tally, found = await visit.in_helper(
                tasks.predict, Who(visit.request_id, visit.may_train), payload, only
            )
        except ProtoLVQError as error:
            return await _refused(
                request, error, "predict.html", form, results=None, **about
            )
    await record_tally(visit, tally)
    if isinstance(found, str):
        return still_page(request.scope, found)
    return page(
        request.scope, "predict.html", form=form, problem=None, results=found, **about
    )


@_get("/models/{ref}/evaluate.html")
async def evaluate_page(request: Request, visit: Trainer, ref: RefPath) -> Response:
    info = await in_thread(visit.services.store.registry.info, ref)
    return page(
        request.scope, "evaluate.html", form=_BLANK, problem=None, info=info, columns=[]
    )


@_post("/models/{ref}/evaluate.html")
async def evaluate(
    request: Request,
    visit: Annotated[Visit, allow(Role.TRAIN, "evaluate")],
    ref: RefPath,
) -> Response:
    info, columns = (
        await in_thread(visit.services.store.registry.info, ref),
        list[str](),
    )
    async with _form(request) as form:
        name = form.get("save_as") or f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}"
        try:
            columns = await visit.in_helper(
                tasks.columns, payload := form.as_payload(EvaluateRequest, save_as=name)
            )
            await evaluated(visit, Ref.parse(info.model), payload)
        except ProtoLVQError as error:
            return await _refused(
                request, error, "evaluate.html", form, info=info, columns=columns
            )
    return see_other(request.scope, f"models/{info.model}/evaluations/{name}.html")


async def _comparable(visit: Visit, chosen: Sequence[str]) -> dict[str, Any]:
    """The models that answer the same question as the first that was chosen."""
    registry = visit.services.store.registry
    models, first = (await in_thread(registry.page, _MOST_LISTED, 0)).models, None
    if chosen:
        first = await in_thread(registry.info, Ref.parse(chosen[0]))
        models = [
            first,
            *(
                each
                for each in models
                if each != first and Question.of(each)[1:] == Question.of(first)[1:]
            ),
        ]
    return {"models": models, "info": first}


@_get("/compare.html")
async def compare_form(
    request: Request, visit: Trainer, model: str | None = None
) -> Response:
    about = await _comparable(visit, [model] if model else [])
    form = _BLANK._replace(entered={"models": [about["info"].model]} if model else {})
    return page(
        request.scope, "compare.html", form=form, problem=None, columns=[], **about
    )


@router.post("/compare.html", openapi_extra=takes(CompareRequest, files=True))
async def compare_page(
    request: Request, visit: Annotated[Visit, allow(Role.TRAIN, "compare")]
) -> Response:
    """What `/compare` gives, as one self-contained, printable page."""
    async with _form(request) as form:
        columns = list[str]()
        try:
            payload = form.as_payload(CompareRequest)
            columns = (
                await visit.in_helper(tasks.columns, payload) if form.entered else []
            )
            comparison = await compared(visit, payload)
        except ProtoLVQError as error:
            if not wants_page(request.scope):
                raise
            about = await _comparable(visit, form.entered.get("models", [])[:1])
            return await _refused(
                request, error, "compare.html", form, columns=columns, **about
            )
    content = await visit.in_helper(pages.comparison_page, comparison)
    # A program saves the page to a file, where the site's links would lead nowhere.
    return still_page(
        request.scope,
        content if wants_page(request.scope) else content.replace(SITE_HEADER, ""),
    )


@_post("/models/{ref}/promote.html")
async def promote(
    request: Request,
    visit: Annotated[Visit, allow(Role.ADMIN, "promote")],
    ref: RefPath,
) -> Response:
    registry, alias = (
        visit.services.store.registry,
        (await small_form(request)).get("alias", "").strip(),
    )
    if not re.fullmatch(NAME_PATTERN, alias):
        raise InvalidInputError(f"alias: {NAME_RULE}")
    info = await in_thread(registry.info, ref)
    await in_thread(registry.set_alias, info.name, alias, info.version, visit.caller)
    visit.services.catalog.forget_refs()
    return see_other(request.scope, f"models/{info.model}")


@_post("/models/{ref}/logging.html")
async def switch_log(
    request: Request,
    visit: Annotated[Visit, allow(Role.ADMIN, "logging")],
    ref: RefPath,
) -> Response:
    form = await small_form(request)
    wanted = (
        None
        if "off" in form
        else parse_json(
            LoggingRequest, b'{"keep_days": %s}' % form.get("keep_days", "").encode()
        )
    )
    await switched(visit, ref.name, wanted.keep_days if wanted else None)
    return see_other(request.scope, f"models/{ref}")


@_get("/models/{ref}/outcomes.html")
async def outcomes_page(request: Request, visit: Trainer, ref: RefPath) -> Response:
    info = await in_thread(visit.services.store.registry.info, ref)
    return page(
        request.scope,
        "outcomes.html",
        form=_BLANK,
        problem=None,
        info=info,
        columns=[],
        receipt=None,
    )


@_post("/models/{ref}/outcomes.html")
async def add_outcomes(
    request: Request,
    visit: Annotated[Visit, allow(Role.TRAIN, "outcomes")],
    ref: RefPath,
) -> Response:
    about: dict[str, Any] = {
        "info": await in_thread(visit.services.store.registry.info, ref),
        "columns": [],
    }
    async with _form(request) as form:
        try:
            about["columns"] = await visit.in_helper(
                tasks.columns, payload := form.as_payload(OutcomesRequest)
            )
            receipt = await visit.in_helper(
                in_use.add_outcomes, payload, ref.name, visit.caller
            )
        except ProtoLVQError as error:
            return await _refused(
                request, error, "outcomes.html", form, receipt=None, **about
            )
    return page(
        request.scope,
        "outcomes.html",
        form=form,
        problem=None,
        receipt=receipt,
        **about,
    )
