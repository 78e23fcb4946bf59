"""The `protolvq` command."""

import os
import sys
from typing import Annotated, NoReturn

import httpx
import typer
from protolvq import __version__
from protolvq.errors import ProtoLVQError

from protolvq_service.cli import (
    browse,
    evidence,
    in_use,
    operate,
    options,
    predictions,
    training,
)
from protolvq_service.cli.output import printable
from protolvq_service.cli.questions import print_questions, questions_of
from protolvq_service.client import JobFailedError, ServiceError
from protolvq_service.errors import UnavailableError

# Exit codes.
JOB_FAILED = 1
BAD_INPUT = 2
UNAVAILABLE = 3
NOT_ALLOWED = 4

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
    rich_markup_mode=None,
)
for command in (
    operate.serve,
    operate.worker,
    training.train,
    predictions.predict,
    in_use.outcomes,
    in_use.monitor,
):
    app.command()(command)
evidence.register(app, browse.models)
app.add_typer(browse.jobs, name="jobs")
app.add_typer(browse.models, name="models")
app.add_typer(in_use.log, name="log")
app.add_typer(in_use.webhooks, name="webhooks")
app.add_typer(operate.keys, name="keys")
for group in (
    app,
    browse.jobs,
    browse.models,
    in_use.log,
    in_use.webhooks,
    operate.keys,
):
    for registered in group.registered_commands:
        registered.cls = options.Command


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.")
    ] = False,
) -> None:
    """Prototype classifiers for clinical pipelines.

    Exit codes: 0 done, 1 the job failed, 2 bad input or usage, 3 service unavailable,
    4 key missing or too weak.
    """
    if version:
        print(__version__)
        raise typer.Exit


def _exit_code(error: Exception) -> int:
    if isinstance(error, JobFailedError):
        return JOB_FAILED
    if isinstance(error, UnavailableError):
        return UNAVAILABLE
    if isinstance(error, ServiceError):
        if error.status in (401, 403):
            return NOT_ALLOWED
        if error.status is None or error.status == 429 or error.status >= 500:
            return UNAVAILABLE
    return BAD_INPUT


def _fail(message: object, code: int) -> NoReturn:
    print(f"protolvq: {printable(str(message))}", file=sys.stderr)
    sys.exit(code)


def main() -> None:
    """Run the command, and turn an expected error into a message and an exit code."""
    try:
        app(prog_name="protolvq")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else error
        _fail(message, BAD_INPUT)
    except (ProtoLVQError, httpx.InvalidURL, UnicodeError) as error:
        if questions_of(error):
            print_questions(error)
            sys.exit(BAD_INPUT)
        _fail(error, _exit_code(error))
