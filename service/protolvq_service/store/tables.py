"""The registry's tables as they are today.

Times are seconds since 1970. Changing a table needs a migration.
"""

import sqlalchemy as sa

metadata = sa.MetaData()

# Kept after a name's versions are deleted, so that no number is ever reused.
names = sa.Table(
    "model_names",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

versions = sa.Table(
    "model_versions",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("report", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
)

aliases = sa.Table(
    "model_aliases",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("alias", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
)

evaluations = sa.Table(
    "model_evaluations",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("evaluation", sa.String(64), primary_key=True),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("report", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("name", sa.String(64), nullable=False),
    sa.Column("status", sa.String(16), nullable=False, index=True),
    sa.Column("fraction", sa.Double, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("model", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("warnings", sa.JSON, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("request_id", sa.Text, nullable=False),
    sa.Column("idempotency_hash", sa.String(64), index=True, unique=True),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("reading", sa.JSON),
    sa.Column("kind", sa.String(16), nullable=False, server_default="train"),
    sa.Column("redefine", sa.Boolean),
    sa.Column("parts", sa.Integer),
    sa.Column("expires_at", sa.Double),
    # The `Marks` of the ids that the job must leave out, until it ends.
    sa.Column("forgotten", sa.Text),
    sa.Index("jobs_by_expiry", "expires_at"),
)

# Folders that no job or version holds. `owner` is the process that is writing one.
loose_folders = sa.Table(
    "loose_folders",
    metadata,
    sa.Column("folder", sa.Text, primary_key=True),
    sa.Column("owner", sa.String(32)),
)

heartbeats = sa.Table(
    "heartbeats",
    metadata,
    sa.Column("process", sa.String(32), primary_key=True),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
)

keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("role", sa.String(16), nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)

audit = sa.Table(
    "audit_log",
    metadata,
    sa.Column(
        "id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True
    ),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("request_id", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("model", sa.Text),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("detail", sa.Text),
)

# Whether a name's predictions are logged, and for how long they are kept.
logs = sa.Table(
    "prediction_logs",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("enabled", sa.Boolean, nullable=False),
    sa.Column("keep_days", sa.Integer, nullable=False),
)

# One row for each logged answer. `is_row_number` marks ids that an earlier release
# logged though they only numbered rows.
entries = sa.Table(
    "log_entries",
    metadata,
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
    sa.Column("sample_mark", sa.Integer),
    sa.Column("seen", sa.SmallInteger),
    sa.Column("is_counted", sa.Boolean),
    sa.Column("is_row_number", sa.Boolean),
    sa.Index("log_entries_by_time", "name", "version", "time", "reason", "id"),
    sa.Index("log_entries_by_object", "object_id", "name", "version", "time"),
)

# The true classes of logged answers. A row outlasts its withdrawal, without `label`,
# and its answer, without `entry`: it still shows that a file is being sent again.
outcomes = sa.Table(
    "log_outcomes",
    metadata,
    sa.Column("object_id", sa.Text, primary_key=True),
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("sent_at", sa.Double, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("entry", sa.BigInteger),
    sa.Column("label", sa.Text),
    # How long the patient was followed, for a model with a horizon.
    sa.Column("followed", sa.Double),
    sa.Index("log_outcomes_by_entry", "entry", unique=True),
)

# The digests of the forms that were answered, so that showing one again counts nothing.
# With `has_secret`, a digest's salt is known only to the browser that sent the form.
answered_forms = sa.Table(
    "answered_forms",
    metadata,
    sa.Column("sha256", sa.String(64), primary_key=True),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("has_secret", sa.Boolean, nullable=False),
    sa.Index("answered_forms_by_time", "time"),
)

drift_states = sa.Table(
    "drift_states",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("detected", sa.Boolean, nullable=False),
    sa.Column("announced_at", sa.Double, nullable=False),
)

webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("events", sa.JSON, nullable=False),
    sa.Column("secret", sa.Text, nullable=False),
    sa.Column("last_error", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("paused_until", sa.Double),
    sa.Column("stopped_at", sa.Double),
)

# The events that have yet to reach their receivers.
deliveries = sa.Table(
    "webhook_deliveries",
    metadata,
    sa.Column("id", sa.String(40), primary_key=True),
    sa.Column("webhook", sa.String(32), nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Index("webhook_deliveries_by_time", "webhook", "due_at"),
)

sessions = sa.Table(
    "browser_sessions",
    metadata,
    sa.Column("sha256", sa.String(64), primary_key=True),
    sa.Column("key_sha256", sa.String(64), nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)
