"""The whole service on threads of the test's own process, which has already imported
and compiled everything.
"""

import copy
import pickle
import socket
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from unittest import mock

from protolvq.errors import ProtoLVQError
from protolvq_service import app
from protolvq_service.api.context import Services
from protolvq_service.jobs import queue, worker
from protolvq_service.processes import child, helpers
from protolvq_service.store import Store

# Progress travels through one global of `child`, so one job runs at a time, whichever
# service it is in.
_one_job = threading.Lock()
_description = {}


def _described(api, describe=app.describe):
    """The description takes seconds to make, and is the same for every service."""
    if not _description:
        _description.update(describe(api))
    return copy.deepcopy(_description)


def _through_a_pipe(value):
    return pickle.loads(pickle.dumps(value))


class ThreadChild:
    """Stands in for a child process.

    It cannot be killed, so cancelled work ends at its next report of progress.
    """

    is_ready = True

    def __init__(self, settings, module=None):
        self._settings = settings

    def start(self):
        pass

    kill = wait_until_ready = start

    def call(self, work, *, seconds, on_progress=None):
        child.own_settings.set(self._settings)
        if on_progress is None:
            return self._run(work)
        pipe = SimpleNamespace(send=lambda message: on_progress(*message[1]))
        with _one_job, mock.patch.object(child, "_to_parent", pipe):
            return self._run(work)

    @staticmethod
    def _run(work):
        try:
            return _through_a_pipe(_through_a_pipe(work)())
        except ProtoLVQError as error:
            raise _through_a_pipe(error) from None
        except worker.AbandonedError:
            raise
        except Exception as error:
            # Shown with the failing test's output.
            traceback.print_exception(error)
            raise child.ChildFaultError(repr(error)) from error


class InlineService:
    """An API on a loopback port.

    Its worker takes jobs straight from their table, oldest first.
    """

    def __init__(self, settings):
        self.store, self._run, self._is_paused = Store(settings), None, False
        queue.migrate(self.store.database)
        with mock.patch.object(helpers, "Child", ThreadChild):
            self.services = Services(self.store)
        with mock.patch.object(app, "describe", _described):
            self._server = app.Server(self.services)
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self._threads = [
            threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        ]
        self._threads += [threading.Thread(target=self._work, daemon=True)] * bool(
            settings.workers
        )
        for thread in self._threads:
            thread.start()

    @contextmanager
    def paused(self):
        """Jobs stay queued meanwhile."""
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def _work(self):
        store = self.store
        owners = SimpleNamespace(
            running=lambda: dict.fromkeys(store.jobs.active_ids(), store.process)
        )
        seen = None
        while not self.services.stopping.wait(0.03):
            # Asking the database at every turn would take a tenth of a core from all
            # later tests.
            if seen == (
                seen := (
                    self._server.server_state.total_requests,
                    self._run,
                    int(time.monotonic()),
                )
            ):
                continue
            with suppress(ProtoLVQError):
                if not self._is_paused and store.jobs.active_ids():
                    for job in store.jobs.page(1000, 0, ["queued", "running"]).jobs[
                        -1:
                    ]:
                        self._run = worker.Run(
                            store, owners, ThreadChild(store.settings), job.id
                        )
                        self._run()

    def stop(self):
        self._server.handle_exit(0, None)
        if self._run is not None:
            self._run.abandoned.set()
        for thread in self._threads:
            thread.join()
        self.store.database.engine.dispose()
