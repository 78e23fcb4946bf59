"""The registry's routes: versions, prototypes, aliases, export and import."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from protolvq_service.api.context import Limit, NamePath, Offset, Reader, RefPath, Visit, allow
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.intake.payload import parse_json
from protolvq_service.intake.queries import Target
from protolvq_service.schemas.replies import Alias, ModelInfo, ModelPage, Prototype, Prototypes
from protolvq_service.schemas.requests import NAME_PATTERN, AliasRequest, DeriveRequest, ExportedModel
from protolvq_service.store.artefacts import Artefact
from protolvq_service.store.keys import Role

router = APIRouter(prefix="/models", tags=["models"])
NameQuery = Annotated[str | None, Query(pattern=f"^{NAME_PATTERN}$")]


@router.get("")
async def list_models(visit: Reader, name: NameQuery = None, limit: Limit = 100, offset: Offset = 0) -> ModelPage:
    """Every version, newest first."""
    return await in_thread(visit.services.store.registry.page, limit, offset, name)


async def _publish(visit: Visit, name: str, artefact: Artefact, response: Response) -> ModelInfo:
    assert visit.action is not None
    info = await in_thread(visit.services.store.registry.publish, name, artefact, visit.caller, visit.action)
    visit.services.catalog.forget_refs()
    response.headers["Location"] = f"/models/{info.model}"
    return info


@router.post("/import", status_code=201, openapi_extra=takes(ExportedModel))
async def import_model(
    visit: Annotated[Visit, allow(Role.ADMIN, "import")],
    request: Request,
    response: Response,
    name: NameQuery = None,
) -> ModelInfo:
    """Add an exported model as the next version of its own name, or of `name`."""
    async with visit.services.bodies.spooled(request) as payload:
        own_name, artefact = await visit.services.helpers.run("import_", payload)
    return await _publish(visit, name or own_name, artefact, response)


@router.get("/{ref}")
async def read_model(visit: Reader, ref: RefPath) -> ModelInfo:
    return await in_thread(visit.services.store.registry.info, ref)


@router.delete("/{ref}", status_code=204)
async def delete_model(visit: Annotated[Visit, allow(Role.ADMIN, "delete")], ref: RefPath) -> None:
    """Takes a pinned version that no alias points to. Its number is never used again."""
    await in_thread(visit.services.store.registry.delete, ref, visit.caller)
    visit.services.catalog.forget_refs()


def _prototypes(target: Target) -> Prototypes:
    bundle, model = target.bundle, target.bundle.model
    prototypes = [
        Prototype(
            id=name,
            label=model.classes[owner],
            fuzzy_label=dict(zip(model.classes, shares, strict=True)),
            undecided=undecided,
        )
        for name, owner, shares, undecided in zip(
            bundle.prototype_ids,
            model.prototype_classes,
            model.fuzzy_labels.tolist(),
            model.undecided.tolist(),
            strict=True,
        )
    ]
    listed = Prototypes(model=target.ref, prototypes=prototypes)
    if space := model.space:
        listed.feature_names, listed.metric = bundle.feature_names, space.metric
        listed.center, listed.scale = space.scaling.center.tolist(), space.scaling.scale.tolist()
        listed.fill = None if space.scaling.fill is None else space.scaling.fill.tolist()
        for name, table in (
            ("vector", space.prototypes),
            ("relevances", space.relevances),
            ("weights", space.weights),
        ):
            for prototype, row in zip(prototypes, [] if table is None else table.tolist(), strict=False):
                setattr(prototype, name, row)
    return listed


@router.get("/{ref}/prototypes", response_model_exclude_none=True)
async def read_prototypes(visit: Reader, ref: RefPath) -> Prototypes:
    """What a caller must measure a new object against."""
    version = await in_thread(visit.services.store.registry.resolve, ref)
    return _prototypes(await visit.services.catalog.target(version.ref))


@router.post("/{ref}/derive", status_code=201, openapi_extra=takes(DeriveRequest))
async def derive_model(
    visit: Annotated[Visit, allow(Role.TRAIN, "derive")], ref: RefPath, request: Request, response: Response
) -> ModelInfo:
    """A new version with the same prototypes and another operating point or `unclassified_below`."""
    changes = parse_json(DeriveRequest, await visit.services.bodies.small(request))
    return await _publish(visit, ref.name, await visit.services.helpers.run("derive", changes, ref), response)


@router.get("/{ref}/export", response_model=ExportedModel)
async def export_model(visit: Annotated[Visit, allow(Role.ADMIN, "export")], ref: RefPath) -> Response:
    """The whole model as JSON. It holds its prototypes' ids and, for vectors, their data."""
    resolved, content = await visit.services.helpers.run("export", ref)
    await visit.record(resolved)
    return Response(content, media_type="application/json")


@router.put("/{name}/aliases/{alias}", openapi_extra=takes(AliasRequest))
async def set_alias(
    visit: Annotated[Visit, allow(Role.ADMIN, "promote")], name: NamePath, alias: NamePath, request: Request
) -> Alias:
    """Point `name@alias` at a version."""
    visit.model = name
    version = parse_json(AliasRequest, await visit.services.bodies.small(request)).version
    await in_thread(visit.services.store.registry.set_alias, name, alias, version, visit.caller)
    visit.services.catalog.forget_refs()
    return Alias(name=name, alias=alias, version=version, model=f"{name}:{version}")


@router.delete("/{name}/aliases/{alias}", status_code=204)
async def delete_alias(
    visit: Annotated[Visit, allow(Role.ADMIN, "delete-alias")], name: NamePath, alias: NamePath
) -> None:
    visit.model = name
    await in_thread(visit.services.store.registry.delete_alias, name, alias, visit.caller)
    visit.services.catalog.forget_refs()
