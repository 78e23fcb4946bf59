"""Commands for a model in use: its log, outcomes, monitor and webhooks."""

from itertools import islice
from pathlib import Path
from typing import Annotated, get_args

import typer
from protolvq.dataset.reading import counted
from protolvq.errors import listing

from protolvq_service.cli import options as o
from protolvq_service.cli.figures import with_interval
from protolvq_service.cli.output import emit, print_table, warn
from protolvq_service.schemas.csv_text import Cell
from protolvq_service.schemas.in_use import EventName, Logging, LogPage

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
    kept = (
        f", and keeps each entry for {counted(state.keep_days, 'day')}"
        if state.keep_days
        else ""
    )
    print(f"The log of {state.name} is {'on' if state.enabled else 'off'}{kept}.")


@log.command()
def start(
    context: typer.Context,
    name: Name,
    keep_days: Annotated[int, typer.Option(help="How long each entry stays.")],
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Keep the answers of all versions of a name."""
    _print_state(o.connect(context, url, api_key).start_logging(name, keep_days))


@log.command()
def stop(
    context: typer.Context, name: Name, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Keep no more answers. Those in the log stay until they expire."""
    (client := o.connect(context, url, api_key)).stop_logging(name)
    _print_state(client.logging(name))


@log.command()
def status(
    context: typer.Context, name: Name, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Say whether a name's log is on."""
    _print_state(o.connect(context, url, api_key).logging(name))


@log.command()
def show(
    context: typer.Context,
    ref: o.Ref,
    id: Annotated[str | None, typer.Option(help="Only this object's entries.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1, help="How many, newest first.")] = 100,
    form: o.Format = None,
    output: o.Output = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """List what was answered."""
    entries = list(
        islice(
            o.connect(context, url, api_key).log(ref, id=id, since=since, until=until),
            limit + 1,
        )
    )
    warn(
        [f"There are more than these {limit} entries. Raise --limit."]
        * (len(entries) > limit)
    )
    page = LogPage(
        entries=entries[:limit],
        next_before=entries[limit - 1].entry if len(entries) > limit else None,
    )
    if (chosen := o.output_format(form, output)) != "table":
        emit(
            page.csv() if chosen == "csv" else page.model_dump_json(indent=2) + "\n",
            output,
        )
        return
    rows: list[list[Cell]] = [
        [
            f"{each.time:%Y-%m-%d %H:%M}",
            each.model,
            each.id,
            each.label,
            each.confidence,
            each.reason,
            each.outcome,
        ]
        for each in page.entries
    ]
    print_table(
        ["time (UTC)", "model", "id", "label", "confidence", "unclassified", "outcome"],
        rows,
    )


@log.command()
def forget(
    context: typer.Context,
    ids: o.Ids = None,
    file: o.IdList = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Erase these objects' entries and outcomes from every log, for good."""
    erased = o.connect(context, url, api_key).forget(o.listed_ids(ids, file))
    print(f"Erased: entries {erased.entries}, outcomes {erased.outcomes}.")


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
    id_column: o.IdColumn = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Join true classes to the log by id. A later one replaces an earlier one."""
    receipt = o.connect(context, url, api_key).add_outcomes(
        name, labels, label_column=label_column, id_column=id_column
    )
    warn(
        [f"The log does not know {listing(receipt.unmatched_ids, 5)}."]
        * bool(receipt.unmatched)
    )
    print(
        f"{receipt.matched} matched ({receipt.corrected} corrected), {receipt.unmatched} unmatched, "
        f"{receipt.pending} without a label yet"
    )


def monitor(
    context: typer.Context,
    ref: o.Ref,
    since: Since = None,
    until: Until = None,
    period: Annotated[
        str | None,
        typer.Option(help="day, week, month, quarter or year.  [default: month]"),
    ] = None,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Sum up one version's answers, drift and outcomes."""
    found = (client := o.connect(context, url, api_key)).monitor(
        ref, since=since, until=until, period=period
    )
    warn(found.warnings)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    rows: list[list[Cell]] = [
        [
            "all" if each is found else f"{each.since:%Y-%m-%d}",
            each.predictions,
            each.unclassified_rate,
            each.implied_accuracy,
            each.outcomes.count,
            with_interval(
                each.outcomes.report.accuracy if each.outcomes.report else None
            ),
            ", ".join(each.drift.features[:3]),
        ]
        for each in (*found.periods, found)
    ]
    print_table(
        [
            "from",
            "answers",
            "unclassified",
            "implied accuracy",
            "outcomes",
            "accuracy",
            "drift",
        ],
        rows,
    )
    if found.validation:
        print(f"Accuracy in validation: {with_interval(found.validation.accuracy)}")
    print(f"Page: {client.url}/models/{found.model}/monitor.html")


@webhooks.callback()
def list_webhooks(
    context: typer.Context, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """List the receivers of events, or add or delete one."""
    if context.invoked_subcommand is None:
        found = o.connect(context, url, api_key).webhooks()
        rows: list[list[Cell]] = [
            [each.id, each.url, ", ".join(each.events), each.waiting, each.last_error]
            for each in found
        ]
        print_table(["id", "url", "events", "waiting", "last error"], rows)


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
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Register a receiver, and print its id and, this once, its secret."""
    made = o.connect(context, url, api_key).create_webhook(receiver, event or None)
    print(f"id: {made.id}\nsecret: {made.secret}")


@webhooks.command()
def delete(
    context: typer.Context, webhook_id: str, url: o.Url = None, api_key: o.ApiKey = None
) -> None:
    """Remove a receiver."""
    o.connect(context, url, api_key).delete_webhook(webhook_id)
