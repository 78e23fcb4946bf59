"""A helper process's own connection to the registry."""

from functools import cache

from protolvq.model.query import Target

from protolvq_service.processes.child import own_settings
from protolvq_service.store import Store
from protolvq_service.store.registry import Ref

_store_for = cache(Store)


def own_store() -> Store:
    """Give this process's store."""
    return _store_for(own_settings.get())


def load_target(ref: Ref) -> Target:
    """Load the version that a ref means now."""
    version, bundle = own_store().models.find(ref)
    return Target(bundle, version.ref, ref.version is not None)
