"""A version's home page."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from protolvq_service.api.browser import page
from protolvq_service.api.context import visit_of
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.registry import Ref

_MOST_VERSIONS = 100


async def model_home(request: Request, info: ModelInfo) -> HTMLResponse:
    """Give a version's home: what it is, what can be done with it, and the name's other versions."""
    visit, pinned = visit_of(request), Ref.parse(info.model)
    store = visit.services.store
    versions = await in_thread(store.registry.page, _MOST_VERSIONS, 0, info.name)
    saved = (
        (await in_thread(store.evaluations.list, pinned)).evaluations
        if visit.may_train
        else []
    )
    log = await in_thread(store.log.state, info.name)
    served = (await in_thread(store.registry.resolve, Ref(info.name))).ref
    return page(
        request.scope,
        "model.html",
        info=info,
        versions=versions,
        evaluations=saved,
        served=served,
        log=log,
    )
