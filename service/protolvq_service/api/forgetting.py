"""POST /log/forget."""

import asyncio
import uuid
from typing import Annotated

from fastapi import APIRouter, Request

from protolvq_service.api.context import RequestContext, allow, read_json
from protolvq_service.api.openapi import request_body
from protolvq_service.api.sharing import cancel_on_disconnect
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.forgetting import ForgetRequest, Forgotten
from protolvq_service.store.keys import Role
from protolvq_service.tasks import forgetting as tasks

router = APIRouter(tags=["a model in use"])
_SECONDS_BETWEEN_TRIES = 0.2


async def _wait_for_turn(context: RequestContext, erasure_id: str) -> None:
    """Wait until no other erasure is under way, in any process, and begin this one."""
    while not await in_thread(context.store.folders.begin_erasure, erasure_id):
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)


@router.post("/log/forget", openapi_extra=request_body(ForgetRequest))
async def forget(
    context: Annotated[RequestContext, allow(Role.ADMIN, "forget")], request: Request
) -> Forgotten:
    """Erase these objects from logs, batches, jobs and saved evaluations, for good.

    A version never changes, so the reply names those that hold them.
    """
    body = await read_json(request, ForgetRequest)
    ids = [str(object_id) for object_id in body.ids]
    store = context.store
    erasure_id = uuid.uuid4().hex
    try:
        await cancel_on_disconnect(context.receive, _wait_for_turn(context, erasure_id))
        # Once begun, it goes on even if the caller hangs up.
        return await context.services.helpers.run(tasks.forget, ids, context.caller)
    finally:
        context.services.pages.clear()
        await in_thread(store.folders.finish_erasure, erasure_id)
        # A helper does not try again where a reader was in the way.
        await in_thread(store.database.scrub)
