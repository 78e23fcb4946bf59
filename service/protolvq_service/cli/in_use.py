"""Commands for a model in use: its log, outcomes, monitor and webhooks."""

from itertools import islice
from pathlib import Path
from typing import Annotated, get_args

import typer
from protolvq.dataset.reading import counted
from protolvq.errors import listing
from protolvq.evaluation.monitor_types import Monitor, Period
from protolvq.io.csv_text import Cell

from protolvq_service.cli import options
from protolvq_service.cli.figures import with_interval
from protolvq_service.cli.output import emit, print_json, print_table, warn
from protolvq_service.cli.questions import asking_for
from protolvq_service.schemas.csv_text import as_shown
from protolvq_service.schemas.in_use import (
    EventName,
    LogEntry,
    Logging,
    LogPage,
    Webhook,
)

# So many of the features that drifted are named in the monitor's table.
_MOST_DRIFTED = 3

log = typer.Typer(
    no_args_is_help=True, help="Start, stop, read or erase the log of predictions."
)
webhooks = typer.Typer(invoke_without_command=True)
Name = Annotated[str, typer.Argument(help="The model's name.")]
Since = Annotated[str | None, typer.Option(help="From this date or time, in UTC.")]
Until = Annotated[
    str | None, typer.Option(help="Up to, but not including, this date or time.")
]


def _print_state(state: Logging) -> None:
    switch = "on" if state.enabled else "off"
    kept = ""
    if state.keep_days:
        kept = f", and keeps each entry for {counted(state.keep_days, 'day')}"
    print(f"The log of {state.name} is {switch}{kept}.")


@log.command()
def start(
    context: typer.Context,
    name: Name,
    keep_days: Annotated[int, typer.Option(help="How long each entry stays.")],
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Keep the answers of all versions of a name."""
    client = options.connect(context, url, api_key)
    _print_state(client.start_logging(name, keep_days))


@log.command()
def stop(
    context: typer.Context,
    name: Name,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Keep no more answers. Those in the log stay until they expire."""
    client = options.connect(context, url, api_key)
    client.stop_logging(name)
    _print_state(client.logging(name))


@log.command()
def status(
    context: typer.Context,
    name: Name,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Say whether a name's log is on."""
    client = options.connect(context, url, api_key)
    _print_state(client.logging(name))


@log.command()
def show(
    context: typer.Context,
    ref: options.Ref,
    id: Annotated[str | None, typer.Option(help="Only this object's entries.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1, help="How many, newest first.")] = 100,
    form: options.Format = None,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """List what was answered."""
    chosen = options.output_format(form, output)
    client = options.connect(context, url, api_key)
    logged = client.log(ref, id=id, since=since, until=until)
    # One more than the limit shows whether there are more.
    entries = list(islice(logged, limit + 1))
    next_before = None
    if len(entries) > limit:
        warn([f"There are more than these {limit} entries. Raise --limit."])
        entries = entries[:limit]
        next_before = entries[-1].entry
    page = LogPage(entries=entries, next_before=next_before)

    if chosen == "csv":
        emit(page.csv(), output)
    elif chosen == "json":
        emit(page.model_dump_json(indent=2) + "\n", output)
    else:
        _print_entries(page.entries)


def _print_entries(entries: list[LogEntry]) -> None:
    names = ["model", "id", "answer", "label", "confidence"]
    rows: list[list[Cell]] = []
    for entry in entries:
        shown = as_shown(entry.model_dump())
        cells = [shown[name] for name in names]
        time = f"{entry.time:%Y-%m-%d %H:%M}"
        rows.append([time, *cells, entry.reason, entry.outcome])
    print_table(["time (UTC)", *names, "unclassified", "outcome"], rows)


@log.command()
def forget(
    context: typer.Context,
    ids: options.Ids = None,
    file: options.IdList = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Erase these objects for good, and name the versions that still hold them."""
    client = options.connect(context, url, api_key)
    erased = client.forget(options.listed_ids(ids, file))
    print(f"Erased: entries {erased.entries}, outcomes {erased.outcomes}.")
    print(f"Also: batches' answers {erased.answers}, other records {erased.records}.")
    for job_id in erased.stopped_jobs:
        print(f"Stopped the training job {job_id}. Submit it again without them.")
    for job_id in erased.pending_batches:
        print(f"The batch {job_id} leaves them out, and keeps its input until it ends.")
    if erased.models:
        print("A version never changes. Delete these, or train them again:")
        rows = [
            [each.model, ", ".join(each.aliases), each.holds] for each in erased.models
        ]
        print_table(["model", "aliases", "holds"], rows)


def outcomes(
    context: typer.Context,
    name: Name,
    labels: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, help="A table of ids and true classes."
        ),
    ],
    label_column: Annotated[
        str | None, typer.Option(help="The column of classes.")
    ] = None,
    time_column: options.TimeColumn = None,
    id_column: options.IdColumn = None,
    returning: Annotated[
        str | None,
        typer.Option(
            help="Which visit of a returning patient is meant: earlier, latest or "
            "latest-if-changed."
        ),
    ] = None,
    answered_before: Annotated[
        str | None,
        typer.Option(help="Join to each id's last answer before this date or time."),
    ] = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Join each true class to the last answer for its id."""
    client = options.connect(context, url, api_key)
    fields = options.given(
        label_column=label_column,
        time_column=time_column,
        id_column=id_column,
        returning=returning,
        answered_before=answered_before,
    )
    receipt = asking_for(
        fields, lambda given: client.add_outcomes(name, labels, **given)
    )
    if receipt.unmatched:
        warn([f"The log does not know {listing(receipt.unmatched_ids, 5)}."])
    print(
        f"{receipt.matched} matched ({receipt.corrected} corrected), "
        f"{receipt.unmatched} unmatched, {receipt.pending} without a label yet"
    )
    if receipt.earlier:
        print(f"{receipt.earlier} stayed with an earlier visit of their patient")


def monitor(
    context: typer.Context,
    ref: options.Ref,
    since: Since = None,
    until: Until = None,
    period: Annotated[
        str | None,
        typer.Option(help="day, week, month, quarter or year.  [default: month]"),
    ] = None,
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Sum up one version's answers, drift and outcomes."""
    client = options.connect(context, url, api_key)
    summary = client.monitor(ref, since=since, until=until, period=period)
    warn(summary.warnings)
    if as_json:
        print_json(summary)
        return
    _print_periods(summary)
    if summary.validation:
        print(f"Accuracy in validation: {with_interval(summary.validation.accuracy)}")
    print(f"Page: {client.url}/models/{summary.model}/monitor.html")


def _print_periods(summary: Monitor) -> None:
    """Print a row for each period, and a last one for all of them together."""
    header = [
        "from",
        "answers",
        "unclassified",
        "implied accuracy",
        "outcomes",
        "accuracy",
        "drift",
    ]
    rows = [
        _period_row(f"{period.since:%Y-%m-%d}", period) for period in summary.periods
    ]
    rows.append(_period_row("all", summary))
    print_table(header, rows)


def _period_row(name: str, period: Period) -> list[Cell]:
    report = period.outcomes.report
    return [
        name,
        period.predictions,
        period.unclassified_rate,
        period.implied_accuracy,
        period.outcomes.count,
        with_interval(report.accuracy if report else None),
        ", ".join(period.drift.features[:_MOST_DRIFTED]),
    ]


def _webhook_state(hook: Webhook) -> str:
    if hook.stopped_at is not None:
        return f"stopped at {hook.stopped_at:%Y-%m-%d %H:%M} UTC"
    if hook.paused_until is not None:
        return f"paused until {hook.paused_until:%Y-%m-%d %H:%M} UTC"
    return "active"


@webhooks.callback()
def list_webhooks(
    context: typer.Context, url: options.Url = None, api_key: options.ApiKey = None
) -> None:
    """List the receivers of events, or add or delete one."""
    if context.invoked_subcommand is not None:
        return
    client = options.connect(context, url, api_key)
    rows: list[list[Cell]] = [
        [
            hook.id,
            hook.url,
            ", ".join(hook.events),
            _webhook_state(hook),
            hook.waiting,
            hook.last_error,
        ]
        for hook in client.webhooks()
    ]
    print_table(["id", "url", "events", "state", "waiting", "last error"], rows)


@webhooks.command()
def add(
    context: typer.Context,
    receiver: Annotated[str, typer.Argument(help="The URL to POST events to.")],
    event: Annotated[
        list[str] | None,
        typer.Option(
            help=f"One of {', '.join(get_args(EventName))}. Repeatable; by default all."
        ),
    ] = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Register a receiver, and print its id and, this once, its secret."""
    client = options.connect(context, url, api_key)
    hook = client.create_webhook(receiver, event or None)
    print(f"id: {hook.id}\nsecret: {hook.secret}")


@webhooks.command()
def delete(
    context: typer.Context,
    webhook_id: str,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Remove a receiver."""
    options.connect(context, url, api_key).delete_webhook(webhook_id)
