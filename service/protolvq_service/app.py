"""The application, assembled from its routers, and the server that runs it."""

import gc
import resource
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from types import FrameType

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from protolvq import __version__
from protolvq.errors import ProtoLVQError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from threadpoolctl import threadpool_limits

from protolvq_service.api import (
    evidence,
    forgetting,
    forms,
    in_use,
    inference,
    jobs,
    models,
    operations,
    pages,
    predictions,
    sessions,
    webhooks,
)
from protolvq_service.api.access import is_loopback
from protolvq_service.api.context import Services
from protolvq_service.api.gate import Gate, refuse
from protolvq_service.api.openapi import describe
from protolvq_service.errors import ConfigurationError, UnavailableError
from protolvq_service.jobs import queue
from protolvq_service.jobs.routines import start_routines
from protolvq_service.logs import log, set_up_logs
from protolvq_service.settings import Settings
from protolvq_service.store import Store

_DESCRIPTION = (
    "Prototype classifiers for clinical pipelines. To try it, send the example of "
    "POST /train, and then the example of POST /predict."
)
# Routes are tried in turn, so /predict comes first.
_ROUTERS = (
    predictions.router,
    jobs.router,
    models.router,
    pages.router,
    forms.router,
    sessions.router,
    evidence.router,
    in_use.router,
    forgetting.router,
    webhooks.router,
    operations.router,
    inference.router,
)
_HANDLED_ERRORS = (
    ProtoLVQError,
    HTTPException,
    RequestValidationError,
    ClientDisconnect,
    Exception,
)
# How many connections may wait to be accepted.
_BACKLOG = 2048
# At Python's usual 700, a reply of 1,000 rows is searched for cycles again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def create_app(services: Services) -> Gate:
    """Assemble the ASGI application."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.helpers.start()
        start_routines(services.store, "api", services.stopping, services.store.tidy)
        # What exists now lives for good, and scanning it would stall requests at every
        # full collection.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        yield
        services.helpers.stop()
        services.predictors.stop()
        with suppress(UnavailableError):
            services.store.heartbeats.leave()

    app = FastAPIOffline(
        title="protolvq",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        # Swagger UI would otherwise send the description to an online validator.
        swagger_ui_parameters={"validatorUrl": None},
        # Where OpenTelemetry is set up, FastAPI would export the messages of errors,
        # which can quote patient data.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    # One flat list, since the routes of an included router are matched twice.
    routes = [route for router in _ROUTERS for route in router.routes]
    app.router.routes[:0] = routes
    for kind in _HANDLED_ERRORS:
        app.add_exception_handler(kind, refuse)
    description = describe(app)
    app.openapi = lambda: description  # type: ignore[method-assign]
    return Gate(app, services)


class Server(uvicorn.Server):
    """uvicorn, set up for this application."""

    def __init__(self, services: Services) -> None:
        config = uvicorn.Config(
            create_app(services),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            root_path=services.settings.root_path,
            ws="none",
            timeout_keep_alive=30,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)
        self._stopping = services.stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Begin a graceful stop, and release the callers who wait for a job.

        A second signal forces nothing, since Ctrl-C arrives twice: directly, and from
        the supervisor.
        """
        self._stopping.set()
        self.should_exit = True


def _listen(settings: Settings) -> socket.socket:
    """Open the socket on which the API listens."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    address = (settings.host, settings.port)
    try:
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another with --host or --port."
        ) from None


def _check_exposure(store: Store) -> None:
    """Refuse to listen beyond this machine without a key, unless that is asked for."""
    settings = store.settings
    if is_loopback(settings.host) or settings.allow_unauthenticated:
        return
    if not store.keys.all():
        raise ConfigurationError(
            "Without an API key the service listens on loopback only, not on "
            f"{settings.host}. Create a key with "
            "`protolvq keys create NAME --role admin`, or pass --allow-unauthenticated "
            "to let anyone in."
        )


def _raise_open_file_limit() -> None:
    # Each waiting caller holds a socket, and the usual soft limit of 1,024 is soon
    # reached.
    with suppress(ValueError):
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def run_api(settings: Settings) -> None:
    """Run this process as the API, until a signal stops it."""
    set_up_logs(settings.log_level)
    store = Store(settings)
    queue.migrate(store.database)
    _check_exposure(store)
    store.storage.check_settings()
    _raise_open_file_limit()
    # Products here are small, and BLAS's other threads would only spin after each.
    threadpool_limits(1, user_api="blas")
    server = Server(Services(store))
    signal.signal(signal.SIGTERM, server.handle_exit)
    with _listen(settings) as listener:
        log("listening", url=settings.url)
        server.run([listener])
