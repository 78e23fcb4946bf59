"""The routes that register, list and delete receivers of events."""

from typing import Annotated

from fastapi import APIRouter, Request

from protolvq_service.api.context import Admin, RequestContext, allow, read_json
from protolvq_service.api.openapi import request_body
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.in_use import NewWebhook, WebhookRequest, Webhooks
from protolvq_service.store.keys import Role

router = APIRouter(prefix="/webhooks", tags=["a model in use"])


@router.post("", status_code=201, openapi_extra=request_body(WebhookRequest))
async def create_webhook(
    context: Annotated[RequestContext, allow(Role.ADMIN, "create-webhook")],
    request: Request,
) -> NewWebhook:
    """Register a receiver.

    The reply holds the secret that signs its events, this once.
    """
    body = await read_json(request, WebhookRequest)
    return await in_thread(context.store.webhooks.create, body, context.caller)


@router.get("")
async def list_webhooks(context: Admin) -> Webhooks:
    return await in_thread(context.store.webhooks.all)


@router.delete("/{id}", status_code=204)
async def delete_webhook(
    context: Annotated[RequestContext, allow(Role.ADMIN, "delete-webhook")], id: str
) -> None:
    """Events that still wait for it are dropped."""
    await in_thread(context.store.webhooks.delete, id, context.caller)
