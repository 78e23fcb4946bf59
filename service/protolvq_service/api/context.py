"""What a route can reach: the process's collaborators, and the request's caller."""

import threading
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request

from protolvq_service.api.access import ANONYMOUS, Access
from protolvq_service.api.bodies import Bodies
from protolvq_service.api.catalog import Catalog
from protolvq_service.api.metrics import Metrics
from protolvq_service.errors import ForbiddenError
from protolvq_service.jobs.queue import Queue
from protolvq_service.processes.helpers import Helpers
from protolvq_service.schemas.requests import NAME_PATTERN, REF_PATTERN
from protolvq_service.store import Store
from protolvq_service.store.audit import Caller
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref


class Services:
    def __init__(self, store: Store) -> None:
        self.store, self.settings = store, store.settings
        self.queue = Queue(store.database)
        self.access = Access(store)
        self.bodies = Bodies(store.settings)
        self.catalog = Catalog(store.registry, store.settings.model_cache_bytes)
        self.helpers = Helpers(store.settings)
        self.metrics = Metrics(store)
        self.stopping = threading.Event()


@dataclass(slots=True)
class Visit:
    """One request. If it fails after `action` is set, the gate records the failure in the audit log."""

    services: Services
    request_id: str
    actor: str = ANONYMOUS
    role: Role | None = None
    action: str | None = None
    model: str | None = None

    @property
    def caller(self) -> Caller:
        return Caller(self.actor, self.request_id)

    async def record(self, ref: str, detail: str | None = None) -> None:
        """For what only reads. Changes are recorded in their own transaction."""
        assert self.action is not None
        await self.services.store.audit.append(self.caller.did(self.action, ref, detail=detail))


def visit_of(request: Request) -> Visit:
    visit: Visit = request.scope["visit"]
    return visit


def allow(role: Role, action: str | None = None) -> Any:
    """A route's `visit` argument, which refuses callers below `role`."""

    async def check(request: Request) -> Visit:
        visit = visit_of(request)
        visit.action = action
        if visit.role is None or not visit.role.includes(role):
            raise ForbiddenError(f"This needs a key with the role {role}; this key's role is {visit.role}.")
        return visit

    return Depends(check)


async def _ref(
    request: Request,
    ref: Annotated[
        str,
        Path(
            description="name, name:3 or name@alias",
            json_schema_extra={"pattern": f"^{REF_PATTERN}$"},
            examples=["example"],
        ),
    ],
) -> Ref:
    parsed = Ref.parse(ref)
    visit_of(request).model = ref
    return parsed


Reader = Annotated[Visit, allow(Role.PREDICT)]
RefPath = Annotated[Ref, Depends(_ref)]
NamePath = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", examples=["example"])]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
