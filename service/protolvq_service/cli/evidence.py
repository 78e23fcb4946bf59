"""Commands that measure stored models, change their cut, or look up what they keep."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import protolvq
import typer
from protolvq.errors import InvalidInputError
from protolvq.evaluation.report_types import Comparison, Report

from protolvq_service.cli import options as o
from protolvq_service.cli.figures import print_comparison, print_headline, with_interval
from protolvq_service.cli.output import emit, print_table, warn
from protolvq_service.schemas.csv_text import Cell

SubgroupColumn = Annotated[
    str | None, typer.Option(help="Also report by this column, such as the site.")
]
_COHORT_FILES = ("labels", "ids", "covariates")
_COHORT_FIELDS = (
    "weight_column",
    "group_column",
    "subgroup_column",
    "id_column",
    "value_column",
    "prevalence",
    "unclassified_below",
)


def _cohort(context: typer.Context, own_kind: Callable[[], str]) -> dict[str, Any]:
    """The request's fields, from the flags that every command with a labelled cohort has."""
    flags = context.params
    kind = o.chosen_kind(flags["kind"]) or own_kind()
    files = {
        name: Path(flags[name]) for name in _COHORT_FILES if flags[name] is not None
    }
    fields = {name: flags.get(name) for name in _COHORT_FIELDS} | {
        "label_column": o.label_column(flags["label_column"])
    }
    fields |= {
        name: flags.get(name) or None
        for name in ("in_order", "keep_overlap", "redefine")
    }
    return {kind: Path(flags["data"]), **files, **o.given(**fields)}


def _print_report(report: Report, *, as_json: bool) -> None:
    warn(report.warnings)
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_headline(report)


def evaluate(
    context: typer.Context,
    model: o.RefOrFile,
    data: o.DataFile,
    labels: o.LabelsFile = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    subgroup_column: SubgroupColumn = None,
    id_column: o.IdColumn = None,
    ids: o.IdsFile = None,
    kind: o.Kind = None,
    covariates: o.CovariatesFile = None,
    value_column: o.ValueColumn = None,
    in_order: o.InOrder = False,
    keep_overlap: o.KeepOverlap = False,
    weight_column: o.WeightColumn = None,
    prevalence: o.Prevalence = None,
    unclassified_below: o.UnclassifiedBelow = None,
    save_as: Annotated[
        str | None, typer.Option(help="Keep the report under this name.")
    ] = None,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Measure a model on another labelled cohort. An exported file needs no service."""
    if o.names_a_file(model):
        if save_as:
            raise InvalidInputError(
                "--save-as keeps a report in a service. For a file, use --json."
            )
        loaded = protolvq.load(model)
        _print_report(
            Report.model_validate(
                loaded.evaluate(**_cohort(context, lambda: loaded.input))
            ),
            as_json=as_json,
        )
        return
    client = o.connect(context, url, api_key)
    report = client.evaluate(
        model, save_as=save_as, **_cohort(context, lambda: client.model(model).input)
    )
    _print_report(report, as_json=as_json)
    if save_as and not as_json:
        print(f"Saved: {client.evaluation_url(str(report.model), save_as)}")


def compare(
    context: typer.Context,
    models: Annotated[
        list[str], typer.Argument(help="Two or more refs, or exported files.")
    ],
    data: o.DataFile,
    labels: o.LabelsFile = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    subgroup_column: SubgroupColumn = None,
    id_column: o.IdColumn = None,
    ids: o.IdsFile = None,
    kind: o.Kind = None,
    covariates: o.CovariatesFile = None,
    value_column: o.ValueColumn = None,
    in_order: o.InOrder = False,
    keep_overlap: o.KeepOverlap = False,
    weight_column: o.WeightColumn = None,
    prevalence: o.Prevalence = None,
    unclassified_below: o.UnclassifiedBelow = None,
    html: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Write a page to this file instead."),
    ] = None,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Measure several versions on one labelled cohort, with paired differences."""
    if len(are_files := {o.names_a_file(each) for each in models}) > 1:
        raise InvalidInputError(
            "Give only refs, or only files. `protolvq models export` writes a file."
        )
    if are_files == {True}:
        loaded = [protolvq.load(each) for each in models]
        comparison = Comparison.model_validate(
            protolvq.compare(loaded, **_cohort(context, lambda: loaded[0].input))
        )
    else:
        client = o.connect(context, url, api_key)
        comparison = client.compare(
            models, **_cohort(context, lambda: client.model(models[0]).input)
        )
    if html:
        # Imported here, since only this needs matplotlib.
        from protolvq_service.pages.report import render_comparison

        emit(render_comparison(comparison), html)
        return
    warn(comparison.warnings)
    if as_json:
        print(comparison.model_dump_json(indent=2))
    else:
        print_comparison(comparison)


def derive(
    context: typer.Context,
    ref: o.Ref,
    min_sensitivity: o.MinSensitivity = None,
    min_specificity: o.MinSpecificity = None,
    threshold: o.Threshold = None,
    confidence: o.Confidence = None,
    coverage: o.Coverage = None,
    redefine: o.Redefine = False,
    unclassified_below: o.UnclassifiedBelow = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Make a new version with another cut, without retraining."""
    point = o.operating_point(min_sensitivity, min_specificity, threshold, confidence)
    changes = o.given(
        operating_point=point,
        unclassified_below=unclassified_below,
        coverage=coverage,
        redefine=redefine or None,
    )
    info = o.connect(context, url, api_key).derive(ref, **changes)
    warn(info.warnings)
    print(info.model)


def recalibrate(
    context: typer.Context,
    ref: o.Ref,
    data: o.DataFile,
    labels: o.LabelsFile = None,
    label_column: o.LabelColumn = None,
    group_column: o.GroupColumn = None,
    subgroup_column: SubgroupColumn = None,
    id_column: o.IdColumn = None,
    ids: o.IdsFile = None,
    kind: o.Kind = None,
    covariates: o.CovariatesFile = None,
    value_column: o.ValueColumn = None,
    in_order: o.InOrder = False,
    keep_overlap: o.KeepOverlap = False,
    prevalence: Annotated[
        float | None, typer.Option(help="The site's, where the cohort was enriched.")
    ] = None,
    min_sensitivity: o.MinSensitivity = None,
    min_specificity: o.MinSpecificity = None,
    threshold: o.Threshold = None,
    confidence: o.Confidence = None,
    coverage: o.Coverage = None,
    redefine: o.Redefine = False,
    unclassified_below: o.UnclassifiedBelow = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Make a new version whose probabilities and cut are fitted to another site's labelled cohort."""
    point = o.operating_point(min_sensitivity, min_specificity, threshold, confidence)
    client = o.connect(context, url, api_key)
    info = client.recalibrate(
        ref,
        **_cohort(context, lambda: client.model(ref).input),
        **o.given(operating_point=point, coverage=coverage),
    )
    warn(info.warnings)
    print(info.model)


def evaluations(
    context: typer.Context,
    ref: o.Ref,
    name: Annotated[str | None, typer.Argument(help="Show this one.")] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Remove the named one.")
    ] = False,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """List a version's saved evaluations, or show one."""
    client = o.connect(context, url, api_key)
    if delete:
        if name is None:
            raise InvalidInputError("--delete needs the name of an evaluation.")
        client.delete_evaluation(ref, name)
    elif name is not None:
        _print_report(client.evaluation(ref, name), as_json=as_json)
    elif as_json:
        print(
            json.dumps(
                [each.model_dump(mode="json") for each in client.evaluations(ref)],
                indent=2,
            )
        )
    else:
        rows = [
            [
                each.name,
                str(each.n),
                with_interval(each.auroc),
                f"{each.created_at:%Y-%m-%d %H:%M}",
                each.actor,
            ]
            for each in client.evaluations(ref)
        ]
        print_table(["name", "n", "AUROC", "saved", "by"], rows)


def predictions(
    context: typer.Context,
    ref: o.Ref,
    form: o.Format = None,
    output: o.Output = None,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Give the out-of-fold predictions of a model that was trained with --keep-ids.

    The table puts first the objects whose own label the model believes least.
    """
    chosen, found = (
        o.output_format(form, output),
        o.connect(context, url, api_key).held_out_predictions(ref),
    )
    if chosen != "table":
        emit(
            found.csv() if chosen == "csv" else found.model_dump_json(indent=2) + "\n",
            output,
        )
        return
    rows: list[list[Cell]] = [
        [
            each.id,
            each.true_label,
            each.responsibilities[each.true_label],
            each.label,
            f"{each.wrong_in:.0%}",
        ]
        for each in sorted(
            found.predictions, key=lambda each: each.responsibilities[each.true_label]
        )
    ]
    print_table(
        ["id", "true label", "its probability", "label", "wrong in repeats"], rows
    )


def search(
    context: typer.Context,
    ids: o.Ids = None,
    file: o.IdList = None,
    as_json: o.Json = False,
    url: o.Url = None,
    api_key: o.ApiKey = None,
) -> None:
    """Find the versions that hold these patients as prototypes."""
    found = o.connect(context, url, api_key).search_prototypes(o.listed_ids(ids, file))
    warn(found.warnings)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    holdings = {"prototypes": found.models, "kept ids": found.kept_ids or []}
    rows = [
        [each.model, ", ".join(each.aliases), how, ", ".join(each.ids)]
        for how, held in holdings.items()
        for each in held
    ]
    if rows:
        print_table(["model", "aliases", "among its", "ids"], rows)
    else:
        print(
            f"None of the {found.searched} versions that were searched holds these ids."
        )


def register(app: typer.Typer, models: typer.Typer) -> None:
    """Add these commands to the program, and to its `models` group."""
    for command in (evaluate, compare):
        app.command()(command)
    for on_model in (derive, recalibrate, evaluations, predictions, search):
        models.command()(on_model)
