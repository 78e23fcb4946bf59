"""`protolvq serve`: starts the API and its workers, replaces any that dies or freezes, and stops them together."""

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

SUPERVISED = "PROTOLVQ_SUPERVISED"
# A process exits with this when its settings are wrong, which no restart will mend.
MISCONFIGURED = 2
_CRASHED = 1
_MOST_EARLY_CRASHES = 3
_STOP_SECONDS = 20
_SECONDS_BETWEEN_STARTS = 2
_TICK_SECONDS = 0.2
# On top of the worker timeout, so that a process that is only slow is not killed as well as doubted.
_FROZEN_MARGIN_SECONDS = 5
_STARTING_SECONDS = 60


class _Member:
    def __init__(
        self, command: str, environment: dict[str, str], patience: float
    ) -> None:
        self._command, self._environment, self._patience = (
            command,
            environment,
            patience,
        )
        self._early_crashes = 0
        self._start()

    def _start(self) -> None:
        arguments = [sys.executable, "-P", "-m", "protolvq_service", self._command]
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                arguments, stdin=theirs.fileno(), env=self._environment
            )
        self._lifeline.setblocking(False)
        self._started_at, self._seconds_left = (
            time.monotonic(),
            self._patience + _STARTING_SECONDS,
        )

    def _kill_if_frozen(self) -> None:
        """Silence is counted in ticks, not by the clock: the supervisor may have been suspended too."""
        try:
            self._lifeline.recv(4096)
            self._seconds_left = self._patience
        except BlockingIOError:
            self._seconds_left -= _TICK_SECONDS
        if self._seconds_left < 0:
            log("killing a frozen process", "warning", command=self._command)
            self.process.kill()
            self._seconds_left = self._patience

    def tend(self) -> int | None:
        """Gives an exit code if the process cannot be kept running."""
        if (code := self.process.poll()) is None:
            self._kill_if_frozen()
        elif code == MISCONFIGURED:
            return code
        elif (age := time.monotonic() - self._started_at) > _SECONDS_BETWEEN_STARTS:
            self._early_crashes = (
                self._early_crashes + 1 if code == _CRASHED and age < 30 else 0
            )
            if self._early_crashes == _MOST_EARLY_CRASHES:
                return _CRASHED
            log(
                "restarting a process", "warning", command=self._command, exit_code=code
            )
            self._lifeline.close()
            self._start()
        return None


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()


def supervise(settings: Settings, alongside: Callable[[], None] | None = None) -> int:
    """Returns the exit code."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    environment = settings.as_environment() | {
        SUPERVISED: str(os.getpid()),
        "PROTOLVQ_WORKERS": "0",
        "PROTOLVQ_DEMO": "0",
    }
    patience = settings.worker_timeout_seconds + _FROZEN_MARGIN_SECONDS
    members = [
        _Member(command, environment, patience)
        for command in ["serve", *["worker"] * settings.workers]
    ]
    if alongside is not None:
        threading.Thread(target=alongside, daemon=True).start()
    try:
        while not stopping.wait(_TICK_SECONDS):
            for member in members:
                if (code := member.tend()) is not None:
                    return code
        return 0
    finally:
        _stop([member.process for member in members])
