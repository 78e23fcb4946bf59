"""Models whose log a test fills, ages and reads."""

import uuid

from protolvq_service.store.audit import Caller
from protolvq_service.store.tables import entries

from tests.support.data import vector_body

NEW = vector_body(80, seed=1)
IDS = [f"visit-{number}" for number in range(80)]


def copy_of(api, source="vectors", name=None):
    """Import a model again: under a new name, or as the next version of `name`."""
    name = name or f"m{uuid.uuid4().hex[:8]}"
    exported = api.ok("GET", f"/models/{source}:1/export")
    api.ok("POST", "/models/import", params={"name": name}, json=exported)
    return name


def start_log(api, name):
    api.process.store.log.switch(name, 400, Caller("test", "test"))
    return name


def logged(api, ref, **params):
    page = api.ok("GET", f"/models/{ref}/log", params={"limit": 10_000} | params)
    return page["entries"]


def age(api, name, days):
    earlier = entries.c.time - days * 86_400
    update = entries.update().where(entries.c.name == name).values(time=earlier)
    with api.process.store.database.write() as connection:
        connection.execute(update)
