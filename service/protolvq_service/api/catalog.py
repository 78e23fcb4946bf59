"""A cache of what refs mean, so that a prediction seldom waits for the database."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from protolvq.answering.target import Target

from protolvq_service.api.access import STALE_SECONDS
from protolvq_service.api.threads import in_thread
from protolvq_service.store.loaded import LoadedModels
from protolvq_service.store.registry import Ref, Version

_MOST_REFS = 10_000


class _Resolved(NamedTuple):
    """What a ref meant when the database was asked."""

    asked_at: float
    version: Version
    pinned: bool


class Catalog:
    """Finds the model for a ref.

    Another process's change shows within `STALE_SECONDS`, and this one's at once.
    """

    def __init__(self, models: LoadedModels) -> None:
        self._models = models
        self._resolved: dict[str, _Resolved] = {}

    def forget_refs(self) -> None:
        """Empty the cache, after this process has changed what a ref means."""
        # A new dictionary, so that a look-up already under way stores its stale answer
        # in the old one.
        self._resolved = {}

    def note_published(self, refs: Iterable[str | None]) -> None:
        """Empty the cache if it may hide that these versions are their names' latest.

        A caller who has seen a job succeed must get its version as the latest.
        """
        for ref in refs:
            if not ref:
                continue
            name = ref.partition(":")[0]
            if name in self._resolved or f"{name}@latest" in self._resolved:
                self.forget_refs()
                return

    async def target(
        self, text: str, *, fresh: bool = False, shows_cases: bool = False
    ) -> Target:
        """Give the model that a ref means. `fresh` asks the database in any case."""
        # Held across the wait below, during which `forget_refs` may replace it.
        resolved = self._resolved
        now = time.monotonic()
        cached = None if fresh else resolved.get(text)
        if cached and now - cached.asked_at <= STALE_SECONDS:
            version = cached.version
            bundle = self._models.cached(version)
            if bundle:
                return Target(
                    bundle, version.ref, cached.pinned, shows_cases, version.is_logged
                )

        ref = Ref.parse(text)
        pinned = ref.version is not None
        version, bundle = await in_thread(self._models.find, ref)
        if len(resolved) >= _MOST_REFS:
            resolved.clear()
        resolved[text] = _Resolved(now, version, pinned)
        return Target(bundle, version.ref, pinned, shows_cases, version.is_logged)
