"""Starts the service's processes by forking one that has imported everything, so that a
kill costs no new start-up.

They are real processes that run the real code. Only `subprocess.Popen` is replaced, and
nobody lowers their priority.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import psutil
from protolvq_service import app, cli
from protolvq_service.jobs import worker  # noqa: F401
from protolvq_service.processes import child


class Forked:
    """As much of `Popen` as the service and the soak use.

    The link to the process closes when it dies.
    """

    returncode = -signal.SIGKILL

    def __init__(self, address, arguments, env, stdin=None, pass_fds=()):
        theirs, self._stdin = socket.socketpair()
        self._link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._link.connect(address)
        with theirs:
            socket.send_fds(
                self._link,
                [json.dumps([arguments, env]).encode()],
                [theirs.fileno(), *pass_fds],
            )
        self.pid = int(self._link.recv(32))
        self._process = psutil.Process(self.pid)

    def poll(self):
        return self.returncode if select.select([self._link], [], [], 0)[0] else None

    def send_signal(self, number):
        with suppress(psutil.NoSuchProcess):
            self._process.send_signal(number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self):
        self._link.recv(1)


def _become(link):
    message, (stdin, *pipes), _, _ = socket.recv_fds(link, 1 << 20, 2)
    arguments, environment = json.loads(message)
    link.send(str(os.getpid()).encode())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(stdin, 0)
    os.environ.update(environment)
    if pipes:
        sys.argv = ["child", str(pipes[0]), arguments[-1]]
        child.serve()
    else:
        sys.argv = ["protolvq", *arguments]
        cli.main()


def _serve_forks(listener):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as link:
            if os.fork() == 0:
                try:
                    _become(link)
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(0)


class Forks:
    """Make it before any thread starts.

    Every process that it forks is a child of `process`.
    """

    def __init__(self, folder, log):
        self.start = partial(Forked, address := str(folder / "forks"))
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(address)
            listener.listen(64)
            if pid := os.fork():
                self.process = psutil.Process(pid)
                return
            try:
                os.setpgrp()
                os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
                child.subprocess = SimpleNamespace(Popen=self.start, PIPE=None)
                child._yield_to_predictions = lambda: None
                app.describe = lambda _: {}
                gc.freeze()
                _serve_forks(listener)
            finally:
                os._exit(1)

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
