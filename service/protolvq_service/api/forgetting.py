"""POST /log/forget."""

from typing import Annotated

from fastapi import APIRouter, Request

from protolvq_service.api.context import RequestContext, allow, read_json
from protolvq_service.api.openapi import request_body
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.forgetting import ForgetRequest, Forgotten
from protolvq_service.store.keys import Role

router = APIRouter(tags=["a model in use"])


@router.post("/log/forget", openapi_extra=request_body(ForgetRequest))
async def forget(
    context: Annotated[RequestContext, allow(Role.ADMIN, "forget")], request: Request
) -> Forgotten:
    """Erase these objects' entries and outcomes from every log, for good."""
    body = await read_json(request, ForgetRequest)
    ids = [str(object_id) for object_id in body.ids]
    return await in_thread(context.store.erasure.forget, ids, context.caller)
