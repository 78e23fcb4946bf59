"""Runs the `protolvq` command in a fork of a process that has imported it, which spares
seconds each time.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

from protolvq_service import cli

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "protolvq_service.cli",
        "protolvq_service.app",
        "protolvq_service.jobs.worker",
        "psycopg",
        "alembic.command",
    ]
)


def _command(arguments, environment, folder):
    for number in (1, 2):
        os.dup2(os.open(Path(folder, str(number)), os.O_WRONLY | os.O_CREAT), number)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["protolvq", *arguments]
    cli.main()


def run_forked(arguments, environment, timeout):
    with tempfile.TemporaryDirectory() as folder:
        (
            process := _FORKS.Process(
                target=_command, args=(arguments, environment, folder)
            )
        ).start()
        process.join(timeout)
        process.kill()
        return CompletedProcess(
            arguments,
            process.exitcode,
            *(Path(folder, name).read_text() for name in "12"),
        )
