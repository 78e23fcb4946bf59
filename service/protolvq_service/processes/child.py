"""A long-lived process at low priority, for work that is heavy, may need killing, or may exhaust memory.

It stays up between calls, because importing numba and scikit-learn takes seconds. Only this program's own
objects cross the pipe.
"""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TypeVar, cast

from protolvq.errors import ProtoLVQError
from protolvq.runtime.context import Progress, ignore_progress

from protolvq_service.errors import DISK_TROUBLE
from protolvq_service.logs import log_fault
from protolvq_service.processes.lifeline import when_parent_ends
from protolvq_service.settings import Settings

Result = TypeVar("Result")
_to_parent: Connection | None = None
# The settings of the process that the work was sent from.
own_settings: ContextVar[Settings] = ContextVar("own_settings")


class ChildDiedError(Exception):
    """The process was killed, most often by the kernel for lack of memory."""


class ChildFaultError(Exception):
    """The work raised something unforeseen, which the child has logged."""


def report_progress(fraction: float, stage: str) -> None:
    """Reaches the `on_progress` of the call that is running."""
    if _to_parent is not None:
        _to_parent.send(("progress", (fraction, stage)))


class Child:
    """One call at a time. The `prepare()` of `module` runs when the process starts."""

    def __init__(self, settings: Settings, module: str) -> None:
        self._settings, self._module = settings, module
        self._process: subprocess.Popen[bytes] | None = None
        self._calling, self._starting = threading.Lock(), threading.Lock()
        self._ready = False

    @property
    def is_ready(self) -> bool:
        return (
            self._ready
            and (process := self._process) is not None
            and process.poll() is None
        )

    def start(self) -> Connection:
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                self._pipe, theirs = Pipe()
                with theirs:
                    self._process = subprocess.Popen(
                        [
                            sys.executable,
                            "-P",
                            "-c",
                            f"from {__name__} import serve; serve()",
                            str(theirs.fileno()),
                            self._module,
                        ],
                        stdin=subprocess.PIPE,
                        pass_fds=[theirs.fileno()],
                        env=self._settings.as_environment()
                        | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
                    )
                self._ready = False
            return self._pipe

    def wait_until_ready(self) -> None:
        with self._calling:
            pipe = self.start()
            try:
                self._ready = self._ready or pipe.recv()
            except (EOFError, ConnectionError):
                self.kill()

    def kill(self) -> int | None:
        """Returns the exit code, which is the process's own if it had already died."""
        with self._starting:
            process, self._process = self._process, None
            if process is None:
                return None
            process.kill()
            process.communicate()
            return process.returncode

    def call(
        self,
        work: Callable[[], Result],
        *,
        seconds: float,
        on_progress: Progress = ignore_progress,
    ) -> Result:
        """Raises the work's own error if it is one of ours, or else MemoryError, TimeoutError or a Child*Error."""
        with self._calling:
            pipe = self.start()
            try:
                # Starting up, which may compile the kernels, is not the work's time.
                self._ready = self._ready or pipe.recv()
                pipe.send(work)
                kind, value = self._outcome(
                    pipe, time.monotonic() + seconds, on_progress
                )
            except (EOFError, ConnectionError):
                # Libraries written in Rust or C++, the JSON parser among them, abort when an allocation fails.
                raise (
                    MemoryError if self.kill() == -signal.SIGABRT else ChildDiedError
                ) from None
            except BaseException:
                self.kill()
                raise
        if kind == "error":
            raise cast(Exception, value)
        return cast(Result, value)

    @staticmethod
    def _outcome(
        pipe: Connection, deadline: float, on_progress: Progress
    ) -> tuple[str, object]:
        while (left := deadline - time.monotonic()) > 0 and pipe.poll(left):
            kind, value = pipe.recv()
            if kind != "progress":
                return kind, value
            on_progress(*value)
        raise TimeoutError


def _yield_to_predictions() -> None:
    # Not the lowest priority: on a busy machine that would starve jobs and uploads altogether.
    os.nice(10)
    # Linux only: be the kernel's first choice when memory runs out.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _run(work: Callable[[], object]) -> tuple[str, object]:
    try:
        return "result", work()
    except ProtoLVQError as error:
        return "error", error.with_traceback(None)
    except MemoryError:
        return "error", MemoryError()
    except Exception as error:
        if isinstance(error, OSError) and error.errno in DISK_TROUBLE:
            return "error", OSError(error.errno, error.strerror)
        log_fault("child failed", error)
        return "error", ChildFaultError(type(error).__name__)
    except BaseException as error:
        # How a Rust library reports that Python could not allocate an object for it. The class cannot be imported.
        if type(error).__name__ == "PanicException" and "null" in str(error):
            return "error", MemoryError()
        raise


def serve() -> None:
    global _to_parent
    # Ctrl-C and service managers signal the whole group; the parent decides what becomes of the work.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    when_parent_ends(lambda: os._exit(0))
    _to_parent = Connection(int(sys.argv[1]))
    own_settings.set(Settings())
    import_module(sys.argv[2]).prepare()
    _yield_to_predictions()
    # An abort must not write patient data to a core file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):
        resource.setrlimit(
            resource.RLIMIT_DATA,
            (
                own_settings.get().max_memory_bytes,
                resource.getrlimit(resource.RLIMIT_DATA)[1],
            ),
        )
    with suppress(EOFError, ConnectionError):
        _to_parent.send(True)
        while True:
            _to_parent.send(_run(_to_parent.recv()))
