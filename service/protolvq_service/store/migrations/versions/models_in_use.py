"""The log of predictions with its outcomes, batches, webhooks, and sessions in a
browser.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "jobs", sa.Column("kind", sa.String(16), nullable=False, server_default="train")
    )
    op.add_column("jobs", sa.Column("redefine", sa.Boolean))
    op.add_column("jobs", sa.Column("parts", sa.Integer))
    op.add_column("jobs", sa.Column("expires_at", sa.Double))
    op.create_index("jobs_by_expiry", "jobs", ["expires_at"])
    op.create_table(
        "prediction_logs",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("enabled", sa.Boolean, nullable=False),
        sa.Column("keep_days", sa.Integer, nullable=False),
    )
    op.create_table(
        "log_entries",
        sa.Column(
            "id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True
        ),
        sa.Column("name", sa.String(64), nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("batch", sa.String(32)),
        sa.Column("object_id", sa.Text),
        sa.Column("reason", sa.String(16)),
        sa.Column("answer", sa.LargeBinary, nullable=False),
        sa.Column("bins", sa.LargeBinary, nullable=False),
        sa.Index("log_entries_by_time", "name", "version", "time", "reason", "id"),
        sa.Index("log_entries_by_object", "object_id", "name", "version", "time"),
    )
    op.create_table(
        "log_outcomes",
        sa.Column("object_id", sa.Text, primary_key=True),
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("label", sa.Text, nullable=False),
    )
    op.create_table(
        "drift_states",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("detected", sa.Boolean, nullable=False),
        sa.Column("announced_at", sa.Double, nullable=False),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("events", sa.JSON, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("last_error", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "webhook_deliveries",
        sa.Column("id", sa.String(40), primary_key=True),
        sa.Column("webhook", sa.String(32), nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Index("webhook_deliveries_by_time", "webhook", "due_at"),
    )
    op.create_table(
        "browser_sessions",
        sa.Column("sha256", sa.String(64), primary_key=True),
        sa.Column("key_sha256", sa.String(64), nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
