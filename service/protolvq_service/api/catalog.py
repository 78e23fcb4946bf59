"""What each ref meant a moment ago, so that a prediction seldom waits for the database."""

import time
from collections.abc import Iterable

from protolvq.answering.query import Target

from protolvq_service.api.access import STALE_SECONDS
from protolvq_service.api.threads import in_thread
from protolvq_service.store.loaded import LoadedModels
from protolvq_service.store.registry import Ref, Version

_MOST_REFS = 10_000


class Catalog:
    """Another process's change shows within STALE_SECONDS, and this one's at once."""

    def __init__(self, models: LoadedModels) -> None:
        self._models = models
        self._resolved: dict[str, tuple[float, Version, bool]] = {}

    def forget_refs(self) -> None:
        # A new dictionary, so that a look-up already under way stores its stale answer in the old one.
        self._resolved = {}

    def note_published(self, refs: Iterable[str | None]) -> None:
        """A caller who has seen a job succeed must get its version as the latest."""
        if any(
            f"{ref.partition(':')[0]}{alias}" in self._resolved
            for ref in refs
            if ref
            for alias in ("", "@latest")
        ):
            self.forget_refs()

    async def target(
        self, text: str, *, fresh: bool = False, shows_cases: bool = False
    ) -> Target:
        """Give the model that a ref means. With `fresh`, the database is asked in any case."""
        resolved, now = self._resolved, time.monotonic()
        if not fresh and (entry := resolved.get(text)):
            asked_at, version, pinned = entry
            if now - asked_at <= STALE_SECONDS and (
                bundle := self._models.cached(version)
            ):
                return Target(
                    bundle, version.ref, pinned, shows_cases, version.is_logged
                )
        ref = Ref.parse(text)
        version, bundle = await in_thread(self._models.find, ref)
        if len(resolved) >= _MOST_REFS:
            resolved.clear()
        resolved[text] = now, version, ref.version is not None
        return Target(
            bundle, version.ref, ref.version is not None, shows_cases, version.is_logged
        )
