"""The registry's routes: versions, prototypes, aliases, export and import."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from protolvq.answering.dictionary import dictionary_of
from protolvq.answering.listing import list_prototypes
from protolvq.dataset.ids import NAME_PATTERN

from protolvq_service.api.browser import wants_page
from protolvq_service.api.context import (
    Limit,
    NamePath,
    Offset,
    Reader,
    RefPath,
    RequestContext,
    allow,
    read_json,
)
from protolvq_service.api.model_home import model_home
from protolvq_service.api.openapi import request_body
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.replies import (
    Alias,
    ModelDictionary,
    ModelInfo,
    ModelPage,
    Prototypes,
)
from protolvq_service.schemas.requests import AliasRequest, ExportedModel
from protolvq_service.store.artefacts import Artefact
from protolvq_service.store.keys import Role
from protolvq_service.store.left_out import anonymous_info
from protolvq_service.tasks import models as tasks
from protolvq_service.tasks.pages import calculator_file

router = APIRouter(prefix="/models", tags=["models"])
NameQuery = Annotated[str | None, Query(pattern=f"^{NAME_PATTERN}$")]
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@router.get("")
async def list_models(
    context: Reader, name: NameQuery = None, limit: Limit = 100, offset: Offset = 0
) -> ModelPage:
    """Every version, newest first."""
    listed = await in_thread(context.store.registry.page, limit, offset, name)
    if not context.may_train:
        listed.models = [anonymous_info(info) for info in listed.models]
    return listed


async def publish(
    context: RequestContext,
    name: str,
    artefact: Artefact,
    response: Response,
    redefine: bool,
) -> ModelInfo:
    """Add a version under this name, and point the reply at it."""
    assert context.action is not None
    info = await in_thread(
        context.store.registry.publish,
        name,
        artefact,
        context.caller,
        context.action,
        redefine=redefine,
    )
    context.services.catalog.forget_refs()
    response.headers["Location"] = f"/models/{info.model}"
    return info


@router.post("/import", status_code=201, openapi_extra=request_body(ExportedModel))
async def import_model(
    context: Annotated[RequestContext, allow(Role.ADMIN, "import")],
    request: Request,
    response: Response,
    name: NameQuery = None,
    redefine: Annotated[
        bool,
        Query(description="Allows other classes or input than the name had so far"),
    ] = False,
) -> ModelInfo:
    """Add an exported model as the next version of its own name, or of `name`."""
    async with context.services.bodies.spooled(request) as payload:
        exported_name, artefact = await context.in_helper(tasks.import_, payload)
    return await publish(context, name or exported_name, artefact, response, redefine)


@router.get("/{ref}", response_model=ModelInfo)
async def read_model(
    context: Reader, ref: RefPath, request: Request
) -> ModelInfo | Response:
    info = await in_thread(context.store.registry.info, ref)
    if not context.may_train:
        info = anonymous_info(info)
    if wants_page(request.scope):
        return await model_home(request, info)
    return info


@router.delete("/{ref}", status_code=204)
async def delete_model(
    context: Annotated[RequestContext, allow(Role.ADMIN, "delete")], ref: RefPath
) -> None:
    """Takes a pinned version that no alias points to.

    Its number is never used again.
    """
    await in_thread(context.store.registry.delete, ref, context.caller)
    context.services.catalog.forget_refs()


@router.get("/{ref}/prototypes", response_model_exclude_none=True)
async def read_prototypes(context: Reader, ref: RefPath) -> Prototypes:
    """What a caller must measure a new object against.

    A real case's own data needs the train role.
    """
    target = await context.services.catalog.target(
        str(ref), fresh=True, shows_cases=context.may_train
    )
    return Prototypes.model_validate(list_prototypes(target))


@router.get("/{ref}/dictionary")
async def read_dictionary(context: Reader, ref: RefPath) -> ModelDictionary:
    """The columns that the model uses, with their codes and typical ranges."""
    target = await context.services.catalog.target(str(ref), fresh=True)
    columns = list(dictionary_of(target.bundle))
    return ModelDictionary(model=target.ref, dictionary=columns)


@router.get(
    "/{ref}/calculator.xlsx",
    response_class=Response,
    responses={200: {"content": {_WORKBOOK: {}}}},
)
async def read_calculator(context: Reader, ref: RefPath) -> Response:
    """A workbook whose formulas give the answer of a card or a panel.

    A panel's holds its cases, and needs the train role.
    """
    pinned, content = await context.in_helper(calculator_file, ref, context.may_train)
    # A ref holds no quote or slash, but Windows allows no colon in a file's name.
    file_name = f"{pinned.replace(':', '-')}.xlsx"
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(content, media_type=_WORKBOOK, headers=headers)


@router.get("/{ref}/export", response_model=ExportedModel)
async def export_model(
    context: Annotated[RequestContext, allow(Role.ADMIN, "export")], ref: RefPath
) -> Response:
    """The whole model as JSON.

    It holds its prototypes' ids and, for vectors, their data.
    """
    pinned, content = await context.in_helper(tasks.export, ref)
    await context.record(pinned)
    return Response(content, media_type="application/json")


@router.put("/{name}/aliases/{alias}", openapi_extra=request_body(AliasRequest))
async def set_alias(
    context: Annotated[RequestContext, allow(Role.ADMIN, "promote")],
    name: NamePath,
    alias: NamePath,
    request: Request,
) -> Alias:
    """Point `name@alias` at a version."""
    context.model = name
    body = await read_json(request, AliasRequest)
    version = body.version
    registry = context.store.registry
    await in_thread(registry.set_alias, name, alias, version, context.caller)
    context.services.catalog.forget_refs()
    return Alias(name=name, alias=alias, version=version, model=f"{name}:{version}")


@router.delete("/{name}/aliases/{alias}", status_code=204)
async def delete_alias(
    context: Annotated[RequestContext, allow(Role.ADMIN, "delete-alias")],
    name: NamePath,
    alias: NamePath,
) -> None:
    context.model = name
    await in_thread(context.store.registry.delete_alias, name, alias, context.caller)
    context.services.catalog.forget_refs()
