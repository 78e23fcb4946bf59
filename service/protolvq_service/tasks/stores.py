"""A helper process's own connection to the registry."""

from functools import cache

from protolvq.model.query import Target

from protolvq_service.settings import Settings
from protolvq_service.store import Store
from protolvq_service.store.registry import Ref


@cache
def own_store() -> Store:
    """Give this process's store."""
    return Store(Settings())


def load_target(ref: Ref) -> Target:
    """Load the version that a ref means now."""
    version, bundle = own_store().models.find(ref)
    return Target(bundle, version.ref, ref.version is not None)
