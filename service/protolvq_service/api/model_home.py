"""A version's home page."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from protolvq_service.api.browser import page
from protolvq_service.api.context import context_of
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.registry import Ref

_MOST_VERSIONS = 100


async def model_home(request: Request, info: ModelInfo) -> HTMLResponse:
    """Show what a version is, what can be done with it, and its name's other ones."""
    context = context_of(request)
    store = context.store
    pinned = Ref.parse(info.model)
    versions = await in_thread(store.registry.page, _MOST_VERSIONS, 0, info.name)
    evaluations = []
    if context.may_train:
        saved = await in_thread(store.evaluations.list, pinned)
        evaluations = saved.evaluations
    log = await in_thread(store.log.state, info.name)
    # The version that answers for the bare name.
    served = await in_thread(store.registry.resolve, Ref(info.name))
    return page(
        request.scope,
        "model.html",
        info=info,
        versions=versions,
        evaluations=evaluations,
        served=served.ref,
        log=log,
    )
