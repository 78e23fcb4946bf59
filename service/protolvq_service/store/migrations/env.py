"""Alembic's entry point.

`Database.migrate` supplies a connection that holds the write lock.
"""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="protolvq_schema"
)
context.run_migrations()
