"""The whole service on threads of the test's own process, which has already imported and compiled everything."""

import pickle
import socket
import threading
import traceback
from contextlib import suppress
from types import SimpleNamespace
from unittest import mock

from protolvq.errors import ProtoLVQError
from protolvq_service import app
from protolvq_service.api.context import Services
from protolvq_service.jobs import queue, worker
from protolvq_service.processes import child, helpers
from protolvq_service.store import Store

# Progress travels through one global of `child`, so one job runs at a time, whichever service it is in.
_one_job = threading.Lock()


def _through_a_pipe(value):
    return pickle.loads(pickle.dumps(value))


class ThreadChild:
    """Stands in for a child process. It cannot be killed, so cancelled work ends at its next report of progress."""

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
    """An API on a loopback port. Its worker takes jobs straight from their table, oldest first."""

    def __init__(self, settings):
        self.store, self._run, self.paused = Store(settings), None, threading.Event()
        queue.migrate(self.store.database)
        with mock.patch.object(helpers, "Child", ThreadChild):
            self.services = Services(self.store)
        self._server = app.Server(self.services)
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self._threads = [threading.Thread(target=self._server.run, args=[[listener]], daemon=True)]
        self._threads += [threading.Thread(target=self._work, daemon=True)] * bool(settings.workers)
        for thread in self._threads:
            thread.start()

    def _work(self):
        store = self.store
        owners = SimpleNamespace(running=lambda: dict.fromkeys(store.jobs.active_ids(), store.process))
        while not self.services.stopping.wait(0.03):
            with suppress(ProtoLVQError):
                if not self.paused.is_set() and store.jobs.active_ids():
                    for job in store.jobs.page(1000, 0, ["queued", "running"]).jobs[-1:]:
                        self._run = worker.Run(store, owners, ThreadChild(store.settings), job.id)
                        self._run()

    def stop(self):
        self._server.handle_exit(0, None)
        if self._run is not None:
            self._run.abandoned.set()
        for thread in self._threads:
            thread.join()
        self.store.database.engine.dispose()
