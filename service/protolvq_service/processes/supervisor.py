"""`protolvq serve`: starts the API and its workers, restarts any that dies, and stops them together."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from protolvq_service.logs import log
from protolvq_service.settings import Settings

SUPERVISED = "PROTOLVQ_SUPERVISED"
# A process exits with this when its settings are wrong, which no restart will mend.
MISCONFIGURED = 2
_CRASHED = 1
_MOST_EARLY_CRASHES = 3
_STOP_SECONDS = 20
_SECONDS_BETWEEN_STARTS = 2


@dataclass
class _Member:
    command: str
    environment: dict[str, str]
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    early_crashes: int = 0

    def start(self) -> None:
        arguments = [sys.executable, "-P", "-m", "protolvq_service", self.command]
        self.process = subprocess.Popen(arguments, stdin=subprocess.PIPE, env=self.environment)
        self.started_at = time.monotonic()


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
    members = [_Member(command, environment) for command in ["serve", *["worker"] * settings.workers]]
    for member in members:
        member.start()
    if alongside is not None:
        threading.Thread(target=alongside, daemon=True).start()
    try:
        while not stopping.wait(0.2):
            for member in members:
                assert member.process is not None
                if (code := member.process.poll()) == MISCONFIGURED:
                    return code
                if code is not None and (age := time.monotonic() - member.started_at) > _SECONDS_BETWEEN_STARTS:
                    member.early_crashes = member.early_crashes + 1 if code == _CRASHED and age < 30 else 0
                    if member.early_crashes == _MOST_EARLY_CRASHES:
                        return _CRASHED
                    log("restarting a process", "warning", command=member.command, exit_code=code)
                    member.process.communicate()
                    member.start()
        return 0
    finally:
        _stop([member.process for member in members if member.process is not None])
