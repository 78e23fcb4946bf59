"""The models that one process keeps in memory."""

import threading
from contextlib import suppress

from cachetools import LRUCache
from protolvq.model.bundle import Bundle

from protolvq_service.errors import NotFoundError
from protolvq_service.store.registry import Ref, Registry, Version

# A loaded model takes at least this much, however small its file.
_SMALLEST_FOOTPRINT = 256 << 10


class LoadedModels:
    """The least recently used go first. Any thread may call."""

    def __init__(self, registry: Registry, most_bytes: int) -> None:
        self._registry, self._lock = registry, threading.Lock()
        self._cache: LRUCache[str, tuple[Bundle, int]] = LRUCache(
            most_bytes, getsizeof=lambda entry: entry[1]
        )

    @property
    def cached_bytes(self) -> float:
        return self._cache.currsize

    def cached(self, version: Version) -> Bundle | None:
        """Never waits for the storage."""
        with self._lock:
            entry = self._cache.get(version.folder)
        return entry[0] if entry else None

    def _load(self, version: Version) -> Bundle:
        bundle, size = self._registry.load(version)
        # One that is larger than the whole cache is not kept.
        with self._lock, suppress(ValueError):
            self._cache[version.folder] = bundle, max(size, _SMALLEST_FOOTPRINT)
        return bundle

    def find(self, ref: Ref) -> tuple[Version, Bundle]:
        """Give what a ref means now. If that version is deleted before it is read, the ref may mean another."""
        while True:
            version = self._registry.resolve(ref)
            with suppress(NotFoundError):
                return version, self.cached(version) or self._load(version)
