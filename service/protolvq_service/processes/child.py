"""A long-lived child process at low priority.

It is for work that is heavy, may need killing, or may exhaust memory. It stays up
between calls, because importing numba and scikit-learn takes seconds.

Only this program's own objects cross the pipe. The child sends True once it is ready.
For each call the parent then sends a function, and the child answers with any number of
("progress", (fraction, stage)), followed by ("result", value) or ("error", exception).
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
from protolvq_service.logs import log_fault, withhold_library_messages
from protolvq_service.processes.lifeline import when_parent_ends
from protolvq_service.processes.memory import used_bytes
from protolvq_service.settings import Settings

Result = TypeVar("Result")
# Not the lowest priority: on a busy machine that would starve jobs and uploads.
_NICENESS = 10
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# The JSON parser, written in Rust, panics when memory runs out. Printing a backtrace
# then needs memory too, and hangs where it gets none.
_NO_BACKTRACE = {"RUST_BACKTRACE": "0"}
# A process can fill some tens of megabytes in this time.
_SECONDS_BETWEEN_MEMORY_CHECKS = 0.01

# The child's end of the pipe. It is None in any other process.
_to_parent: Connection | None = None
# The settings of the process that the work was sent from.
own_settings: ContextVar[Settings] = ContextVar("own_settings")


class ChildDiedError(Exception):
    """The process was killed, most often by the kernel for lack of memory."""


class ChildFaultError(Exception):
    """The work raised something unforeseen, which the child has logged."""


def report_progress(fraction: float, stage: str) -> None:
    """From within a child, call the `on_progress` of the call that is running."""
    if _to_parent is not None:
        _to_parent.send(("progress", (fraction, stage)))


class Child:
    """The parent's handle on a child process, which serves one call at a time.

    The process starts when it is needed, and again after it has died. Each time it runs
    the `prepare()` of `module` first.
    """

    def __init__(self, settings: Settings, module: str) -> None:
        self._settings = settings
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None
        # Two locks, so that the process can be killed during a call.
        self._call_lock = threading.Lock()
        self._process_lock = threading.Lock()
        self._has_prepared = False

    @property
    def is_ready(self) -> bool:
        """Whether the process runs, and has finished starting up."""
        if not self._has_prepared:
            return False
        # Read once, since another thread may kill it meanwhile.
        process = self._process
        return process is not None and process.poll() is None

    def _spawn(self, child_end: Connection) -> subprocess.Popen[bytes]:
        code = f"from {__name__} import serve; serve()"
        descriptor = child_end.fileno()
        return subprocess.Popen(
            [sys.executable, "-P", "-c", code, str(descriptor), self._module],
            stdin=subprocess.PIPE,
            pass_fds=[descriptor],
            env=self._settings.as_environment() | _ONE_THREAD | _NO_BACKTRACE,
        )

    def start(self) -> Connection:
        """Start the process unless it runs, and give the pipe to it."""
        with self._process_lock:
            if self._process is None or self._process.poll() is not None:
                self._pipe, child_end = Pipe()
                with child_end:
                    self._process = self._spawn(child_end)
                self._has_prepared = False
            return self._pipe

    def _await_preparation(self, pipe: Connection) -> None:
        if not self._has_prepared:
            self._has_prepared = pipe.recv()

    def wait_until_ready(self) -> None:
        """Start the process, and wait until it is ready or has died."""
        with self._call_lock:
            pipe = self.start()
            try:
                self._await_preparation(pipe)
            except (EOFError, ConnectionError):
                self.kill()

    def kill(self) -> int | None:
        """Kill the process, and give its exit code: its own, if it had already died."""
        with self._process_lock:
            process = self._process
            self._process = None
            if process is None:
                return None
            process.kill()
            process.communicate()
            return process.returncode

    def _used_bytes(self) -> int:
        # Read once, since another thread may kill it meanwhile.
        process = self._process
        return 0 if process is None else used_bytes(process.pid)

    def _receive_outcome(
        self, pipe: Connection, deadline: float, on_progress: Progress
    ) -> tuple[str, object]:
        """Give the call's last message, and hold the call to its limits until then."""
        while time.monotonic() < deadline:
            if self._used_bytes() > self._settings.max_memory_bytes:
                raise MemoryError
            if not pipe.poll(_SECONDS_BETWEEN_MEMORY_CHECKS):
                continue
            kind, value = pipe.recv()
            if kind != "progress":
                return kind, value
            on_progress(*value)
        raise TimeoutError

    def call(
        self,
        work: Callable[[], Result],
        *,
        seconds: float,
        on_progress: Progress = ignore_progress,
    ) -> Result:
        """Run `work` in the process, and give its result.

        Raises
        ------
        ProtoLVQError, OSError
            The work's own error, if it is one of ours or tells of a failing disk.
        MemoryError, TimeoutError
            If it needs more than the memory limit, or than `seconds`.
        ChildDiedError, ChildFaultError
            If the process was killed, or the work raised anything else.
        """
        with self._call_lock:
            pipe = self.start()
            try:
                # Starting up, which may compile the kernels, is not the work's time.
                self._await_preparation(pipe)
                pipe.send(work)
                deadline = time.monotonic() + seconds
                kind, value = self._receive_outcome(pipe, deadline, on_progress)
            except (EOFError, ConnectionError):
                exit_code = self.kill()
                # Libraries written in Rust or C++, the JSON parser among them, abort
                # when an allocation fails.
                if exit_code == -signal.SIGABRT:
                    raise MemoryError from None
                raise ChildDiedError from None
            except BaseException:
                self.kill()
                raise
        if kind == "error":
            raise cast(Exception, value)
        return cast(Result, value)


def _yield_to_predictions() -> None:
    """Let the API's process go first, both for the CPU and for memory."""
    os.nice(_NICENESS)
    # Linux only: be the kernel's first choice when memory runs out.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _run(work: Callable[[], object]) -> tuple[str, object]:
    """Do one call's work, and give the message that tells the parent how it ended."""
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
        # How a Rust library reports that Python could not allocate an object for it.
        # The class cannot be imported.
        if type(error).__name__ == "PanicException" and "null" in str(error):
            return "error", MemoryError()
        raise


def serve() -> None:
    """Run a child process. Its arguments are the pipe's descriptor and the module."""
    global _to_parent
    # Ctrl-C and service managers signal the whole group. The parent decides what
    # becomes of the work.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    when_parent_ends(lambda: os._exit(0))
    _to_parent = Connection(int(sys.argv[1]))
    settings = Settings()
    own_settings.set(settings)
    import_module(sys.argv[2]).prepare()
    withhold_library_messages()
    _yield_to_predictions()
    # An abort must not write patient data to a core file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError, ConnectionError):
        _to_parent.send(True)
        while True:
            # Left unnamed, the work and its result are freed before the next call.
            _to_parent.send(_run(_to_parent.recv()))
