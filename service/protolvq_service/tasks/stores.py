"""A helper process's own connection to the registry."""

from protolvq.answering.target import Target

from protolvq_service.jobs.running import store_for
from protolvq_service.processes.child import own_settings
from protolvq_service.store import Store
from protolvq_service.store.registry import Ref


def helper_store() -> Store:
    """Give this process's store."""
    return store_for(own_settings.get())


def load_target(ref: Ref, *, shows_cases: bool = True) -> Target:
    """Load the version that a ref means now."""
    version, bundle = helper_store().models.find(ref)
    return Target(
        bundle,
        version.ref,
        pinned=ref.version is not None,
        shows_cases=shows_cases,
        is_logged=version.is_logged,
    )
