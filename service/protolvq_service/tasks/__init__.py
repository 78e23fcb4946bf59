"""The API's heavy work.

It runs in a helper process, so that it can neither stall nor crash /predict. The API
imports these modules to name their functions, so each function imports what is heavy
by itself.
"""

from importlib import import_module


def prepare() -> None:
    """Load what the first upload needs."""
    import_module("protolvq.workflows.intake")
