"""Loaded models, and what each ref meant a moment ago."""

import time
from collections import OrderedDict
from collections.abc import Iterable

from protolvq.model.bundle import Bundle
from protolvq.model.query import Target

from protolvq_service.api.access import STALE_SECONDS
from protolvq_service.api.threads import in_thread
from protolvq_service.store.registry import Ref, Registry, Version

_MOST_REFS = 10_000
# A loaded model takes at least this much, however small its file.
_SMALLEST_FOOTPRINT = 256 << 10


class Catalog:
    """Another process's change shows within STALE_SECONDS, and this one's at once."""

    def __init__(self, registry: Registry, most_bytes: int) -> None:
        self._registry, self._most_bytes = registry, most_bytes
        self._resolved: dict[str, tuple[float, Version, bool]] = {}
        self._loaded: OrderedDict[Version, tuple[Bundle, int]] = OrderedDict()

    @property
    def cached_bytes(self) -> int:
        return sum(size for _, size in self._loaded.values())

    def forget_refs(self) -> None:
        # A new dictionary, so that a look-up already under way stores its stale answer in the old one.
        self._resolved = {}

    def note_published(self, refs: Iterable[str | None]) -> None:
        """A caller who has seen a job succeed must get its version as the latest."""
        if any(ref and ref.partition(":")[0] in self._resolved for ref in refs):
            self.forget_refs()

    async def target(self, text: str) -> Target:
        resolved, now = self._resolved, time.monotonic()
        entry = resolved.get(text)
        if entry is None or now - entry[0] > STALE_SECONDS:
            ref = Ref.parse(text)
            entry = now, await in_thread(self._registry.resolve, ref), ref.version is not None
            if len(resolved) >= _MOST_REFS:
                resolved.clear()
            resolved[text] = entry
        _, version, pinned = entry
        if version in self._loaded:
            self._loaded.move_to_end(version)
            return Target(self._loaded[version][0], version.ref, pinned)
        bundle, size = await in_thread(self._registry.load, version)
        self._loaded[version] = bundle, max(size, _SMALLEST_FOOTPRINT)
        while self.cached_bytes > self._most_bytes:
            self._loaded.popitem(last=False)
        return Target(bundle, version.ref, pinned)
