"""What a caller was told has happened must survive a power cut."""

_FULL = 2


def test_sqlite_flushes_a_predictions_record_even_after_a_lax_write(local_site):
    database = local_site.database()
    database.migrate()
    with database.write(durable=False):
        pass
    with database.appending() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == _FULL
    database.engine.dispose()
