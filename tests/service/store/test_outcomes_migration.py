"""The log of revision 0004, whose outcomes were joined by id alone."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command, config
from protolvq_service.store import database as database_module
from protolvq_service.store.histories import read_histories
from protolvq_service.store.tables import audit, entries, logs, outcomes

# By name: the requests, each with its time, its version and its ids.
REQUESTS = {
    "pandas": [(1, 1, "012"), (2, 1, "01"), (3, 1, "2")],
    "r": [(1, 1, "123"), (2, 2, "12")],
    "numbered": [(1, 1, "123"), (2, 1, "456")],
    "returning": [(1, 1, "p"), (2, 1, "p"), (3, 2, "p"), (20, 1, "p")],
}
OUTCOMES_SENT_AT = 10


def write_old_log(connection):
    alembic = config.Config(attributes={"connection": connection})
    scripts = Path(database_module.__file__).with_name("migrations")
    alembic.set_main_option("script_location", str(scripts))
    command.upgrade(alembic, "0004")
    for name, requests in REQUESTS.items():
        connection.execute(logs.insert().values(name=name, enabled=True, keep_days=9))
        for time, version, ids in requests:
            entry = {"name": name, "version": version, "time": time, "bins": b""}
            entry |= {"request_id": f"request-{time}", "answer": bytes([time])}
            rows = [entry | {"object_id": each} for each in ids]
            connection.execute(entries.insert(), rows)
        insert = sa.text("INSERT INTO log_outcomes VALUES (:id, :name, 'case')")
        connection.execute(
            insert, [{"id": each, "name": name} for each in requests[0][2]]
        )
        event = {"actor": "", "request_id": "", "action": "outcomes", "outcome": "ok"}
        connection.execute(
            audit.insert().values(time=OUTCOMES_SENT_AT, model=name, **event)
        )


def test_outcomes_get_their_answers_and_row_numbers_none(site):
    database = site.database()
    with database.write() as connection:
        write_old_log(connection)
    database.migrate()

    joined = sa.select(entries.c.name, entries.c.object_id, entries.c.time).join(
        outcomes, outcomes.c.entry == entries.c.id
    )
    with database.read() as connection:
        assert sorted(map(tuple, connection.execute(joined))) == [
            *(("numbered", each, 1) for each in "123"),
            ("returning", "p", 2),
            ("returning", "p", 3),
        ]
        ids = list("0123456")
        known = {name: set(read_histories(connection, name, ids)) for name in REQUESTS}
        assert known["pandas"] == known["r"] == set()
        assert known["numbered"] == set("123456")

        # Nothing that was stored is gone.
        assert connection.scalar(sa.select(sa.func.count(entries.c.object_id))) == 21
        kept = sa.select(outcomes.c.name, outcomes.c.object_id).distinct()
        assert len(connection.execute(kept).all()) == 10
    database.engine.dispose()
