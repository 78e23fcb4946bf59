"""What a route can reach: the process's collaborators, and the request's caller."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, ParamSpec, TypeVar

from cachetools import LRUCache
from fastapi import Depends, Path, Query, Request, params
from protolvq.dataset.ids import NAME_PATTERN
from starlette.types import Receive

from protolvq_service.api.access import ANONYMOUS, Access
from protolvq_service.api.bodies import Bodies
from protolvq_service.api.catalog import Catalog
from protolvq_service.api.metrics import Metrics
from protolvq_service.api.sharing import Shared, unless_gone
from protolvq_service.api.waiting import JobWatch
from protolvq_service.errors import ForbiddenError
from protolvq_service.jobs.queue import Queue
from protolvq_service.processes.helpers import Helpers
from protolvq_service.schemas.requests import REF_PATTERN
from protolvq_service.store import Store
from protolvq_service.store.audit import Caller
from protolvq_service.store.entries import Entry
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_CACHED_PAGE_CHARACTERS = 32 << 20


class Services:
    def __init__(self, store: Store) -> None:
        self.store, self.settings = store, store.settings
        self.queue = Queue(store.database)
        self.access = Access(store)
        self.bodies = Bodies(store.settings)
        self.catalog = Catalog(store.models)
        self.helpers = Helpers(store.settings, "protolvq_service.tasks")
        # Apart from the others, so that a small prediction never waits for an upload or a page.
        self.predictors = Helpers(store.settings, "protolvq_service.tasks.predictions")
        self.metrics = Metrics(store)
        self.stopping = threading.Event()
        self.job_watch = JobWatch(store.jobs, self.stopping)
        self.readiness: Shared[None] = Shared()
        self.renderings: Shared[str] = Shared()
        self.pages: LRUCache[Hashable, str] = LRUCache(
            _CACHED_PAGE_CHARACTERS, getsizeof=len
        )


@dataclass(slots=True)
class Visit:
    """One request. If it fails after `action` is set, the gate records the failure in the audit log."""

    services: Services
    request_id: str
    receive: Receive
    actor: str = ANONYMOUS
    role: Role | None = None
    action: str | None = None
    model: str | None = None

    @property
    def caller(self) -> Caller:
        return Caller(self.actor, self.request_id)

    @property
    def may_train(self) -> bool:
        return self.role is not None and self.role.includes(Role.TRAIN)

    async def record(
        self, ref: str, detail: str | None = None, entries: Sequence[Entry] = ()
    ) -> None:
        """For what only reads. Changes are recorded in their own transaction."""
        assert self.action is not None
        await self.services.store.audit.append(
            self.caller.did(self.action, ref, detail=detail), entries
        )

    async def in_helper(
        self,
        task: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Run a task in a helper process, unless the caller hangs up. The body must have been read."""
        return await unless_gone(
            self.receive, self.services.helpers.run(task, *arguments, **named)
        )

    async def rendered_once(
        self,
        key: Hashable,
        task: Callable[Arguments, str],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> str:
        """Give a page from the cache, or draw it in a helper. `key` holds all that the page depends on."""
        pages = self.services.pages

        async def render() -> str:
            page = await self.services.helpers.run(task, *arguments, **named)
            if len(page) <= pages.maxsize:
                pages[key] = page
            return page

        return pages.get(key) or await unless_gone(
            self.receive, self.services.renderings.join(key, render)
        )


def visit_of(request: Request) -> Visit:
    visit: Visit = request.scope["visit"]
    return visit


def admit(request: Request, role: Role, action: str | None = None) -> Visit:
    """Refuse a caller below `role`."""
    visit = visit_of(request)
    visit.action = action
    if visit.role is None or not visit.role.includes(role):
        raise ForbiddenError(
            f"This needs a key with the role {role}; this key's role is {visit.role}."
        )
    return visit


def allow(role: Role, action: str | None = None) -> params.Depends:
    """Give `admit` as a route's `visit` argument, so that it runs before the other arguments are checked."""

    async def check(request: Request) -> Visit:
        return admit(request, role, action)

    return params.Depends(check)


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
Trainer = Annotated[Visit, allow(Role.TRAIN)]
Admin = Annotated[Visit, allow(Role.ADMIN)]
RefPath = Annotated[Ref, Depends(_ref)]
NamePath = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", examples=["example"])]
FormatQuery = Annotated[
    Literal["json", "csv"] | None,
    Query(alias="format", description="Or send Accept: text/csv"),
]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]


def wants_csv(request: Request, form: str | None) -> bool:
    return form == "csv" or (
        form is None and request.headers.get("accept", "").startswith("text/csv")
    )
