import asyncio

from protolvq_service.api.catalog import Catalog
from protolvq_service.store.loaded import LoadedModels
from protolvq_service.store.registry import Version


class CountingRegistry:
    def __init__(self):
        self.loaded = []

    def resolve(self, ref):
        return Version(str(ref), ref.name, "")

    def load(self, version):
        self.loaded.append(version.folder)
        return version.folder, 1 << 20


def test_the_model_cache_drops_the_least_recently_used_past_its_bound():
    registry = CountingRegistry()
    catalog = Catalog(models := LoadedModels(registry, 2 << 20))
    assert [
        asyncio.run(catalog.target(f"{name}:1")).bundle for name in "abacab"
    ] == list("abacab")
    assert registry.loaded == list("abcb")
    assert models.cached_bytes == 2 << 20
