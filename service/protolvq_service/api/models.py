"""The registry's routes: versions, prototypes, aliases, export and import."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from protolvq.answering.listing import list_prototypes
from protolvq.dataset.ids import NAME_PATTERN

from protolvq_service.api.browser import wants_page
from protolvq_service.api.context import (
    Limit,
    NamePath,
    Offset,
    Reader,
    RefPath,
    Visit,
    allow,
)
from protolvq_service.api.model_home import model_home
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.intake.payload import parse_json
from protolvq_service.schemas.replies import Alias, ModelInfo, ModelPage, Prototypes
from protolvq_service.schemas.requests import AliasRequest, ExportedModel
from protolvq_service.store.artefacts import Artefact
from protolvq_service.store.keys import Role
from protolvq_service.tasks import models as tasks

router = APIRouter(prefix="/models", tags=["models"])
NameQuery = Annotated[str | None, Query(pattern=f"^{NAME_PATTERN}$")]


@router.get("")
async def list_models(
    visit: Reader, name: NameQuery = None, limit: Limit = 100, offset: Offset = 0
) -> ModelPage:
    """Every version, newest first."""
    return await in_thread(visit.services.store.registry.page, limit, offset, name)


async def publish(
    visit: Visit, name: str, artefact: Artefact, response: Response, redefine: bool
) -> ModelInfo:
    """Add a version under this name, and point the reply at it."""
    assert visit.action is not None
    info = await in_thread(
        visit.services.store.registry.publish,
        name,
        artefact,
        visit.caller,
        visit.action,
        redefine=redefine,
    )
    visit.services.catalog.forget_refs()
    response.headers["Location"] = f"/models/{info.model}"
    return info


@router.post("/import", status_code=201, openapi_extra=takes(ExportedModel))
async def import_model(
    visit: Annotated[Visit, allow(Role.ADMIN, "import")],
    request: Request,
    response: Response,
    name: NameQuery = None,
    redefine: Annotated[
        bool,
        Query(description="Allows other classes or input than the name had so far"),
    ] = False,
) -> ModelInfo:
    """Add an exported model as the next version of its own name, or of `name`."""
    async with visit.services.bodies.spooled(request) as payload:
        own_name, artefact = await visit.in_helper(tasks.import_, payload)
    return await publish(visit, name or own_name, artefact, response, redefine)


@router.get("/{ref}", response_model=ModelInfo)
async def read_model(
    visit: Reader, ref: RefPath, request: Request
) -> ModelInfo | Response:
    info = await in_thread(visit.services.store.registry.info, ref)
    return await model_home(request, info) if wants_page(request.scope) else info


@router.delete("/{ref}", status_code=204)
async def delete_model(
    visit: Annotated[Visit, allow(Role.ADMIN, "delete")], ref: RefPath
) -> None:
    """Takes a pinned version that no alias points to. Its number is never used again."""
    await in_thread(visit.services.store.registry.delete, ref, visit.caller)
    visit.services.catalog.forget_refs()


@router.get("/{ref}/prototypes", response_model_exclude_none=True)
async def read_prototypes(visit: Reader, ref: RefPath) -> Prototypes:
    """What a caller must measure a new object against. A real case's own data needs the train role."""
    target = await visit.services.catalog.target(
        str(ref), fresh=True, shows_cases=visit.may_train
    )
    return Prototypes.model_validate(list_prototypes(target))


@router.get("/{ref}/export", response_model=ExportedModel)
async def export_model(
    visit: Annotated[Visit, allow(Role.ADMIN, "export")], ref: RefPath
) -> Response:
    """The whole model as JSON. It holds its prototypes' ids and, for vectors, their data."""
    resolved, content = await visit.in_helper(tasks.export, ref)
    await visit.record(resolved)
    return Response(content, media_type="application/json")


@router.put("/{name}/aliases/{alias}", openapi_extra=takes(AliasRequest))
async def set_alias(
    visit: Annotated[Visit, allow(Role.ADMIN, "promote")],
    name: NamePath,
    alias: NamePath,
    request: Request,
) -> Alias:
    """Point `name@alias` at a version."""
    visit.model = name
    version = parse_json(
        AliasRequest, await visit.services.bodies.small(request)
    ).version
    await in_thread(
        visit.services.store.registry.set_alias, name, alias, version, visit.caller
    )
    visit.services.catalog.forget_refs()
    return Alias(name=name, alias=alias, version=version, model=f"{name}:{version}")


@router.delete("/{name}/aliases/{alias}", status_code=204)
async def delete_alias(
    visit: Annotated[Visit, allow(Role.ADMIN, "delete-alias")],
    name: NamePath,
    alias: NamePath,
) -> None:
    visit.model = name
    await in_thread(
        visit.services.store.registry.delete_alias, name, alias, visit.caller
    )
    visit.services.catalog.forget_refs()
