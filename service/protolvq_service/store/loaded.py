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
    """A cache of models that drops the least recently used. Any thread may call it."""

    def __init__(self, registry: Registry, most_bytes: int) -> None:
        self._registry = registry
        self._lock = threading.Lock()
        # From a version's folder to its model and that model's size in bytes.
        self._cache: LRUCache[str, tuple[Bundle, int]] = LRUCache(
            most_bytes, getsizeof=lambda entry: entry[1]
        )

    @property
    def cached_bytes(self) -> float:
        """The size of all cached models together."""
        return self._cache.currsize

    def cached(self, version: Version) -> Bundle | None:
        """Give a version's model if it is in memory, never waiting for the storage."""
        with self._lock:
            entry = self._cache.get(version.folder)
        return entry[0] if entry else None

    def _load(self, version: Version) -> Bundle:
        bundle, size = self._registry.load(version)
        # A model that is larger than the whole cache is not kept.
        with self._lock, suppress(ValueError):
            self._cache[version.folder] = bundle, max(size, _SMALLEST_FOOTPRINT)
        return bundle

    def find(self, ref: Ref) -> tuple[Version, Bundle]:
        """Give the version that a ref means now, and its model.

        If that version is deleted before it is read, the ref is resolved again, since
        it may then mean another.
        """
        while True:
            version = self._registry.resolve(ref)
            with suppress(NotFoundError):
                return version, self.cached(version) or self._load(version)
