"""What a route can reach: the process's collaborators, and the request's caller."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, ParamSpec, TypeVar

from cachetools import LRUCache
from fastapi import Depends, Path, Query, Request, params
from protolvq.dataset.ids import NAME_PATTERN
from pydantic import BaseModel
from starlette.types import Receive

from protolvq_service.api.access import ANONYMOUS, Access
from protolvq_service.api.bodies import Bodies
from protolvq_service.api.catalog import Catalog
from protolvq_service.api.metrics import Metrics
from protolvq_service.api.sharing import SingleFlight, cancel_on_disconnect
from protolvq_service.api.waiting import JobWatch
from protolvq_service.errors import ForbiddenError
from protolvq_service.intake.payload import parse_json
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
Parsed = TypeVar("Parsed", bound=BaseModel)
_CACHED_PAGE_CHARACTERS = 32 << 20


class Services:
    """What all requests of one API process share.

    Attributes
    ----------
    helpers, predictors : Helpers
        Two pools, so that a small prediction never waits for an upload or a page.
    stopping : threading.Event
        Set once the process has been told to stop.
    readiness, renderings : SingleFlight
        The check of readiness, and the drawings of pages, that are under way.
    pages : LRUCache
        The pages that have been drawn.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.settings = store.settings
        self.queue = Queue(store.database)
        self.access = Access(store)
        self.bodies = Bodies(store.settings)
        self.catalog = Catalog(store.models)
        self.helpers = Helpers(store.settings, "protolvq_service.tasks")
        self.predictors = Helpers(store.settings, "protolvq_service.tasks.predictions")
        self.metrics = Metrics(store)
        self.stopping = threading.Event()
        self.job_watch = JobWatch(store.jobs, self.stopping)
        self.readiness: SingleFlight[None] = SingleFlight()
        self.renderings: SingleFlight[str] = SingleFlight()
        self.pages: LRUCache[Hashable, str] = LRUCache(
            _CACHED_PAGE_CHARACTERS, getsizeof=len
        )


@dataclass(slots=True)
class RequestContext:
    """The state of one request. The gate makes it, and the route fills it in.

    Attributes
    ----------
    actor, role
        Who is calling. On a route that is open to all, `role` stays None.
    action, model
        What the audit log calls this request, and the model that it is about. If the
        request fails after `action` is set, the gate records the failure.
    """

    services: Services
    request_id: str
    receive: Receive
    actor: str = ANONYMOUS
    role: Role | None = None
    action: str | None = None
    model: str | None = None

    @property
    def store(self) -> Store:
        """The process's store. Its calls block, so they go through `in_thread`."""
        return self.services.store

    @property
    def caller(self) -> Caller:
        """The caller, as the audit log names it."""
        return Caller(self.actor, self.request_id)

    @property
    def may_train(self) -> bool:
        """Whether the caller has the train role, and so may see real cases' data."""
        return self.role is not None and self.role.includes(Role.TRAIN)

    async def record(
        self, ref: str, detail: str | None = None, entries: Sequence[Entry] = ()
    ) -> None:
        """Record in the audit log that this request read something.

        A change is recorded in its own transaction instead.
        """
        assert self.action is not None
        event = self.caller.event(self.action, ref, detail=detail)
        await self.services.store.audit.append(event, entries)

    async def in_helper(
        self,
        task: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Run a task in a helper process, unless the caller hangs up.

        The body must have been read.
        """
        work = self.services.helpers.run(task, *arguments, **named)
        return await cancel_on_disconnect(self.receive, work)

    async def cached_page(
        self,
        key: Hashable,
        task: Callable[Arguments, str],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> str:
        """Give a page from the cache, or draw it in a helper.

        `key` holds all that the page depends on.
        """
        pages = self.services.pages

        async def render() -> str:
            page = await self.services.helpers.run(task, *arguments, **named)
            if len(page) <= pages.maxsize:
                pages[key] = page
            return page

        cached = pages.get(key)
        if cached:
            return cached
        rendering = self.services.renderings.join(key, render)
        return await cancel_on_disconnect(self.receive, rendering)


def context_of(request: Request) -> RequestContext:
    """Give the context that the gate made for a request."""
    context: RequestContext = request.scope["context"]
    return context


def admit(request: Request, role: Role, action: str | None = None) -> RequestContext:
    """Name the request's `action`, and refuse a caller below `role`."""
    context = context_of(request)
    context.action = action
    if context.role is None or not context.role.includes(role):
        raise ForbiddenError(
            f"This needs a key with the role {role}; this key's role is {context.role}."
        )
    return context


def allow(role: Role, action: str | None = None) -> params.Depends:
    """Give `admit` as the dependency for a route's `context` argument.

    It then runs before the other arguments are checked.
    """

    async def check(request: Request) -> RequestContext:
        return admit(request, role, action)

    return params.Depends(check)


async def _parse_ref(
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
    """Read the ref in a path, and note it for the audit log."""
    parsed = Ref.parse(ref)
    context_of(request).model = ref
    return parsed


# The types of a route's `context` argument, where the audit log names no action.
Reader = Annotated[RequestContext, allow(Role.PREDICT)]
Trainer = Annotated[RequestContext, allow(Role.TRAIN)]
Admin = Annotated[RequestContext, allow(Role.ADMIN)]

# The types of parameters that many routes share.
RefPath = Annotated[Ref, Depends(_parse_ref)]
NamePath = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", examples=["example"])]
FormatQuery = Annotated[
    Literal["json", "csv"] | None,
    Query(alias="format", description="Or send Accept: text/csv"),
]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]


async def read_json(request: Request, kind: type[Parsed]) -> Parsed:
    """Read a small JSON body as a request of this kind."""
    content = await context_of(request).services.bodies.small(request)
    return parse_json(kind, content)


def wants_csv(request: Request, reply_format: str | None) -> bool:
    """Tell whether to answer in CSV. The query's format overrides the Accept header."""
    if reply_format is not None:
        return reply_format == "csv"
    return request.headers.get("accept", "").startswith("text/csv")
