"""The protolvq service, and its Python client."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from protolvq_service.client import Client, JobFailedError, ServiceError

__all__ = ["Client", "JobFailedError", "ServiceError"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the server's processes do not import the client.
    if name in __all__:
        return getattr(import_module("protolvq_service.client"), name)
    raise AttributeError(f"module 'protolvq_service' has no attribute {name!r}")
