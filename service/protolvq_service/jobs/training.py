"""What the worker's child process runs. The worker imports this too, so the heavy modules load inside the calls."""

import time
from functools import cache

from protolvq.dataset.runtime import Progress, Runtime, threads

from protolvq_service.processes.child import report_progress
from protolvq_service.settings import Settings
from protolvq_service.store.artefacts import Artefact
from protolvq_service.store.storage import Storage

_SECONDS_BETWEEN_REPORTS = 0.25


def prepare() -> None:
    """Load what training needs."""
    from protolvq_service.jobs.building import warm_up

    warm_up()


@cache
def _storage(settings: Settings) -> Storage:
    return Storage(settings)


def _throttled_progress() -> Progress:
    last_report = time.monotonic()

    def report(fraction: float, stage: str) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            report_progress(round(0.99 * fraction, 4), stage)

    return report


def run(settings: Settings, job_id: str) -> Artefact:
    """Train one job."""
    from protolvq_service.jobs.building import build_stored

    with threads(settings.job_threads) as pool:
        return build_stored(_storage(settings), job_id, Runtime(pool=pool, progress=_throttled_progress()))
