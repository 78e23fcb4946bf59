"""The supervisor, which is what `protolvq serve` runs.

It starts the API and its workers, replaces any that dies or freezes, and stops them
together.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from protolvq_service.logs import log
from protolvq_service.settings import Settings

# This environment variable tells a process that it has a supervisor.
SUPERVISED = "PROTOLVQ_SUPERVISED"
# A process exits with this when its settings are wrong, which no restart will mend.
MISCONFIGURED = 2
_CRASHED = 1
# The supervisor gives up on a process that crashes this often in a row, each time
# within this many seconds of its start.
_MOST_EARLY_CRASHES = 3
_EARLY_SECONDS = 30
# How long the processes get to stop by themselves before they are killed.
_STOP_SECONDS = 20
_SECONDS_BETWEEN_STARTS = 2
_TICK_SECONDS = 0.2
# On top of the worker timeout, so that a process that is only slow is not killed as
# soon as the others take it for dead.
_FROZEN_MARGIN_SECONDS = 5
# A new process gets this much longer for its first pulse.
_STARTING_SECONDS = 60
_READ_BYTES = 4096


class _SupervisedProcess:
    """One `protolvq` command that is kept running.

    It counts as frozen after `timeout` seconds without a pulse.
    """

    def __init__(
        self, command: str, environment: dict[str, str], timeout: float
    ) -> None:
        self._command = command
        self._environment = environment
        self._timeout = timeout
        self._early_crashes = 0
        self._start()

    def _start(self) -> None:
        arguments = [sys.executable, "-P", "-m", "protolvq_service", self._command]
        self._lifeline, child_end = socket.socketpair()
        with child_end:
            self.process = subprocess.Popen(
                arguments, stdin=child_end.fileno(), env=self._environment
            )
        self._lifeline.setblocking(False)
        self._started_at = time.monotonic()
        self._seconds_left = self._timeout + _STARTING_SECONDS

    def _kill_if_frozen(self) -> None:
        """Kill the process if it has been silent for too long.

        Silence is counted in ticks, not by the clock: the supervisor may have been
        suspended too.
        """
        try:
            self._lifeline.recv(_READ_BYTES)
            self._seconds_left = self._timeout
        except BlockingIOError:
            self._seconds_left -= _TICK_SECONDS
        if self._seconds_left < 0:
            log("killing a frozen process", "warning", command=self._command)
            self.process.kill()
            self._seconds_left = self._timeout

    def check(self) -> int | None:
        """Do one tick's work: kill the process if frozen, or restart it if it ended.

        Give an exit code if it cannot be kept running.
        """
        code = self.process.poll()
        if code is None:
            self._kill_if_frozen()
            return None
        if code == MISCONFIGURED:
            return code
        age = time.monotonic() - self._started_at
        if age <= _SECONDS_BETWEEN_STARTS:
            return None

        if code == _CRASHED and age < _EARLY_SECONDS:
            self._early_crashes += 1
        else:
            self._early_crashes = 0
        if self._early_crashes == _MOST_EARLY_CRASHES:
            return _CRASHED
        log("restarting a process", "warning", command=self._command, exit_code=code)
        self._lifeline.close()
        self._start()
        return None


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    """Ask all processes to stop, and kill those that take too long."""
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()


def supervise(settings: Settings, alongside: Callable[[], None] | None = None) -> int:
    """Keep the API and the workers running until a signal comes. Give the exit code.

    `alongside` runs on a thread, once the processes have been started.
    """
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    environment = settings.as_environment() | {
        SUPERVISED: str(os.getpid()),
        "PROTOLVQ_WORKERS": "0",
        "PROTOLVQ_DEMO": "0",
    }
    timeout = settings.worker_timeout_seconds + _FROZEN_MARGIN_SECONDS
    commands = ["serve"] + ["worker"] * settings.workers
    children = [
        _SupervisedProcess(command, environment, timeout) for command in commands
    ]
    if alongside is not None:
        threading.Thread(target=alongside, daemon=True).start()
    try:
        while not stopping.wait(_TICK_SECONDS):
            for child in children:
                code = child.check()
                if code is not None:
                    return code
        return 0
    finally:
        _stop([child.process for child in children])
