"""What the worker's child process runs.

The worker imports this too, so the heavy modules load inside the calls.
"""

import time
from functools import cache

from protolvq.runtime.context import Progress, Runtime
from protolvq.runtime.threads import threads

from protolvq_service.processes.child import report_progress
from protolvq_service.settings import Settings
from protolvq_service.store import Store
from protolvq_service.store.artefacts import Artefact

_SECONDS_BETWEEN_REPORTS = 0.25
# A job shows no more progress than this until it has ended.
_MOST_PROGRESS = 0.99
_PROGRESS_DECIMALS = 4


def prepare() -> None:
    """Load what training needs."""
    from protolvq_service.jobs.building import warm_up

    warm_up()


store_for = cache(Store)
"""A child process's own connection to the registry and the storage."""


def _throttled_progress() -> Progress:
    """Give a callback that passes progress on to the worker, but not too often."""
    last_report = time.monotonic()

    def report(fraction: float, stage: str) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            report_progress(round(_MOST_PROGRESS * fraction, _PROGRESS_DECIMALS), stage)

    return report


def train(settings: Settings, job_id: str) -> Artefact:
    """Train one job."""
    from protolvq_service.jobs.building import build_stored

    with threads(settings.job_threads) as pool:
        storage = store_for(settings).storage
        runtime = Runtime(pool=pool, progress=_throttled_progress())
        return build_stored(storage, job_id, runtime)


def predict(settings: Settings, job_id: str) -> list[str]:
    """Answer one batch, and give its warnings."""
    from protolvq_service.jobs.batches import run_batch

    return run_batch(store_for(settings), job_id, _throttled_progress())
