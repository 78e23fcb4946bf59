"""The protolvq service, and its Python client."""

from importlib import import_module
from typing import TYPE_CHECKING

from protolvq._released import keep_importable

if TYPE_CHECKING:
    from protolvq_service.client import Client, JobFailedError, ServiceError

__all__ = ["Client", "JobFailedError", "ServiceError"]

keep_importable(
    __name__,
    {
        "child": ["processes.child"],
        "supervisor": ["processes.supervisor"],
        "cli.classify": ["cli.training", "cli.predictions", "cli.evidence"],
        "client_bodies": ["client.bodies"],
        "api.answers": ["intake.queries"],
        "api.helpers": ["processes.helpers"],
        "api.protocol": ["app"],
        "api.reports": ["api.evidence", "api.pages"],
        "api.tasks": ["tasks.training", "tasks.predictions", "tasks.evidence", "tasks.models", "tasks.pages"],
        "api.tensors": ["intake.tensors"],
        "intake.objects": ["intake.queries"],
        "intake.uploads": ["intake.training"],
    },
)


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the server's processes do not import the client.
    if name in __all__:
        return getattr(import_module("protolvq_service.client"), name)
    raise AttributeError(f"module 'protolvq_service' has no attribute {name!r}")
