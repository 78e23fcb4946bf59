"""Receivers of events."""

from typing import Annotated

from fastapi import APIRouter, Request

from protolvq_service.api.context import Admin, Visit, allow
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.intake.payload import parse_json
from protolvq_service.schemas.in_use import NewWebhook, WebhookRequest, Webhooks
from protolvq_service.store.keys import Role

router = APIRouter(prefix="/webhooks", tags=["a model in use"])


@router.post("", status_code=201, openapi_extra=takes(WebhookRequest))
async def create_webhook(
    visit: Annotated[Visit, allow(Role.ADMIN, "create-webhook")], request: Request
) -> NewWebhook:
    """Register a receiver. The reply holds the secret that signs its events, this once."""
    wanted = parse_json(WebhookRequest, await visit.services.bodies.small(request))
    return await in_thread(visit.services.store.webhooks.create, wanted, visit.caller)


@router.get("")
async def list_webhooks(visit: Admin) -> Webhooks:
    return await in_thread(visit.services.store.webhooks.all)


@router.delete("/{id}", status_code=204)
async def delete_webhook(
    visit: Annotated[Visit, allow(Role.ADMIN, "delete-webhook")], id: str
) -> None:
    """Events that still wait for it are dropped."""
    await in_thread(visit.services.store.webhooks.delete, id, visit.caller)
