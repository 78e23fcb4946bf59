"""The commands serve, worker and keys.

They import the service only when run, so that the client commands start quickly.
"""

import os
import signal
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import protolvq
import typer
from pydantic import ValidationError

from protolvq_service.cli.options import given
from protolvq_service.cli.output import print_table, warn
from protolvq_service.errors import ConfigurationError
from protolvq_service.processes.lifeline import start_pulse, when_parent_ends
from protolvq_service.processes.supervisor import SUPERVISED, supervise
from protolvq_service.settings import Settings

if TYPE_CHECKING:
    from protolvq_service.store.audit import Caller
    from protolvq_service.store.keys import Keys

keys = typer.Typer(
    no_args_is_help=True,
    help="Create, list and revoke API keys, directly in the service's database.",
)
DataDir = Annotated[
    Path | None,
    typer.Option(help="Holds the database and models.  [default: protolvq-data]"),
]


def _settings(**flags: object) -> Settings:
    """Read the settings, among which flags win, and keep new files private."""
    # All that the service writes is about patients. The processes that this one starts
    # inherit the mask.
    os.umask(0o077)
    try:
        return Settings(**given(**flags))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        message = problem["msg"].removeprefix("Value error, ")
        raise ConfigurationError(
            f"The setting {name} (PROTOLVQ_{name.upper()}): {message}."
        ) from None


def _join_supervisor() -> None:
    """If a supervisor started this process, send it a pulse, and end when it ends."""
    if os.environ.pop(SUPERVISED, None):
        when_parent_ends(partial(os.kill, os.getpid(), signal.SIGTERM))
        start_pulse()


def _place_caches(settings: Settings) -> None:
    """Move the libraries' caches to the data folder, where the code is read-only.

    numba writes beside the code, and matplotlib in the home folder. In a read-only
    container neither can.
    """
    if os.access(Path(protolvq.__file__).parent, os.W_OK):
        return
    data_dir = settings.data_dir.resolve()
    os.environ.setdefault("NUMBA_CACHE_DIR", str(data_dir / "kernels"))
    os.environ.setdefault("MPLCONFIGDIR", str(data_dir / "matplotlib"))


def serve(
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None,
        typer.Option(help="Training workers; 0 runs the API alone.  [default: 1]"),
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Also train and query an example model.")
    ] = False,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option(
            "--allow-unauthenticated",
            help="Listen beyond loopback even without an API key.",
        ),
    ] = False,
    root_path: Annotated[
        str | None, typer.Option(help="The prefix that a proxy strips, such as /lvq.")
    ] = None,
) -> None:
    """Run the API and its workers."""
    settings = _settings(
        host=host,
        port=port,
        data_dir=data_dir,
        workers=workers,
        demo=demo or None,
        allow_unauthenticated=allow_unauthenticated or None,
        root_path=root_path,
    )
    _place_caches(settings)
    if settings.workers or settings.demo:
        from protolvq_service.cli.demo import run_demo

        if settings.demo and settings.log_level is None:
            settings = settings.model_copy(update={"log_level": "warning"})
        show_demo = partial(run_demo, settings) if settings.demo else None
        raise typer.Exit(supervise(settings, show_demo))
    _join_supervisor()
    from protolvq_service.app import run_api

    run_api(settings)


def worker(
    data_dir: DataDir = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Only test that a worker on this host is alive."),
    ] = False,
) -> None:
    """Run one more training worker, on the same database and storage."""
    settings = _settings(data_dir=data_dir)
    if check:
        from protolvq_service.store import Store

        is_alive = Store(settings).heartbeats.has_local_worker()
        raise typer.Exit(0 if is_alive else 1)
    _place_caches(settings)
    _join_supervisor()
    from protolvq_service.jobs.worker import run_worker

    run_worker(settings)


def _open_keys(data_dir: Path | None) -> tuple["Keys", "Caller"]:
    """Give the stored keys, and who the audit log should say is changing them."""
    from protolvq_service.store.audit import Caller
    from protolvq_service.store.database import Database
    from protolvq_service.store.keys import Keys

    settings = _settings(data_dir=data_dir)
    if settings.database_url is None and not settings.data_dir.exists():
        warning = (
            f"{settings.data_dir.resolve()} is a new data folder. "
            "Keys guard only a service that uses this one."
        )
        warn([warning])
    settings.make_data_dir()
    database = Database(settings)
    database.migrate()
    actor = f"command line (uid {os.getuid()})"
    request_id = os.urandom(16).hex()
    return Keys(database), Caller(actor, request_id)


@keys.command()
def create(
    name: str,
    role: Annotated[Literal["predict", "train", "admin"], typer.Option()],
    data_dir: DataDir = None,
) -> None:
    """Print a new key, once.

    From the first key on, every route but health needs one.
    """
    from protolvq_service.store.keys import Role

    stored, caller = _open_keys(data_dir)
    print(stored.create(name, Role(role), caller))


def _minute(seconds: float | None) -> str:
    """Write a Unix time to the minute, in UTC."""
    if seconds is None:
        return ""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"


@keys.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """List the keys' names and roles."""
    stored, _ = _open_keys(data_dir)
    rows = [
        [key.name, key.role.value, _minute(key.created_at), _minute(key.revoked_at)]
        for key in stored.all()
    ]
    print_table(["name", "role", "created (UTC)", "revoked (UTC)"], rows)


@keys.command()
def revoke(name: str, data_dir: DataDir = None) -> None:
    """Revoke a key. Every API process refuses it within a second."""
    stored, caller = _open_keys(data_dir)
    stored.revoke(name, caller)
