"""Commands that measure stored models, change their cut, or look up what they keep."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import protolvq
import typer
from protolvq.errors import InvalidInputError
from protolvq.evaluation.report_types import Comparison, Report
from protolvq.io.csv_text import Cell

from protolvq_service.cli import options
from protolvq_service.cli.figures import print_comparison, print_headline, with_interval
from protolvq_service.cli.output import (
    check_writable,
    emit,
    print_json,
    print_json_list,
    print_table,
    warn,
)
from protolvq_service.cli.questions import asking_for
from protolvq_service.schemas.evidence import HeldOutPrediction
from protolvq_service.schemas.replies import ModelInfo

SubgroupColumn = Annotated[
    str | None, typer.Option(help="Also report by this column, such as the site.")
]
_COHORT_FILES = ("labels", "ids", "covariates")
_COHORT_FIELDS = (
    "weight_column",
    "time_column",
    "group_column",
    "total_column",
    "subgroup_column",
    "id_column",
    "value_column",
    "sample_pattern",
    "date_order",
    "votes",
    "prevalence",
    "unclassified_below",
)
_COHORT_SWITCHES = ("in_order", "keep_overlap", "redefine")


def _cohort(context: typer.Context, model_kind: Callable[[], str]) -> dict[str, Any]:
    """Give a request's fields, from the flags of a command with a labelled cohort.

    The flags are read from `context`, so a command need not pass on its parameters.
    `model_kind` may ask the service, and is called only without --kind.
    """
    flags = context.params
    kind = options.chosen_kind(flags["kind"]) or model_kind()
    fields: dict[str, Any] = {kind: Path(flags["data"])}
    for name in _COHORT_FILES:
        if flags[name] is not None:
            fields[name] = Path(flags[name])
    fields["ids"] = options.object_ids(fields.get("ids"), flags["sample"])
    for name in _COHORT_FIELDS:
        fields[name] = flags.get(name)
    fields["label_column"] = options.label_column(flags["label_column"])
    fields["unlabelled"] = "skip" if flags["skip_unlabelled"] else None
    for name in _COHORT_SWITCHES:
        fields[name] = flags.get(name) or None
    return options.given(**fields)


def _print_report(report: Report, *, as_json: bool) -> None:
    warn(report.warnings)
    if as_json:
        print_json(report)
    else:
        print_headline(report)


def _write_page(
    info: ModelInfo, report: Report, files: list[Path | None], page: Path
) -> None:
    # Imported here, since only this needs matplotlib.
    from protolvq_service.pages.report import render_evaluation_file

    names = [file.name for file in files if file]
    emit(render_evaluation_file(info, names, report), page)


def evaluate(
    context: typer.Context,
    model: options.RefOrFile,
    data: options.DataFile,
    labels: options.LabelsFile = None,
    label_column: options.LabelColumn = None,
    time_column: options.TimeColumn = None,
    group_column: options.GroupColumn = None,
    total_column: options.TotalColumn = None,
    subgroup_column: SubgroupColumn = None,
    id_column: options.IdColumn = None,
    ids: options.IdsFile = None,
    kind: options.Kind = None,
    covariates: options.CovariatesFile = None,
    value_column: options.ValueColumn = None,
    sample_pattern: options.SamplePattern = None,
    sample: options.Sample = None,
    date_order: options.DateOrder = None,
    votes: options.Votes = None,
    skip_unlabelled: options.SkipUnlabelled = False,
    in_order: options.InOrder = False,
    keep_overlap: options.KeepOverlap = False,
    weight_column: options.WeightColumn = None,
    prevalence: options.Prevalence = None,
    unclassified_below: options.UnclassifiedBelow = None,
    save_as: Annotated[
        str | None, typer.Option(help="Keep the report under this name.")
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option(
            "--report",
            dir_okay=False,
            help="Also write the report's page to this file.",
        ),
    ] = None,
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Measure a model on another labelled cohort. An exported file needs no service."""
    check_writable(page)
    if options.names_a_file(model):
        if save_as:
            raise InvalidInputError(
                "--save-as keeps a report in a service. For a file, use --json."
            )
        loaded = protolvq.load(model)
        cohort = _cohort(context, lambda: loaded.input)
        figures = asking_for(cohort, lambda fields: loaded.evaluate(**fields))
        report = Report.model_validate(figures)
        if page:
            # Imported here, since only this needs matplotlib.
            from protolvq_service.cli.offline import info_of

            _write_page(info_of(loaded), report, [data, labels], page)
        _print_report(report, as_json=as_json)
        return
    client = options.connect(context, url, api_key)
    cohort = _cohort(context, lambda: client.model(model).input)
    report = asking_for(
        cohort, lambda fields: client.evaluate(model, save_as=save_as, **fields)
    )
    if page:
        _write_page(client.model(str(report.model)), report, [data, labels], page)
    _print_report(report, as_json=as_json)
    if save_as and not as_json:
        print(f"Saved: {client.evaluation_url(str(report.model), save_as)}")


def compare(
    context: typer.Context,
    models: Annotated[
        list[str], typer.Argument(help="Two or more refs, or exported files.")
    ],
    data: options.DataFile,
    labels: options.LabelsFile = None,
    label_column: options.LabelColumn = None,
    time_column: options.TimeColumn = None,
    group_column: options.GroupColumn = None,
    total_column: options.TotalColumn = None,
    subgroup_column: SubgroupColumn = None,
    id_column: options.IdColumn = None,
    ids: options.IdsFile = None,
    kind: options.Kind = None,
    covariates: options.CovariatesFile = None,
    value_column: options.ValueColumn = None,
    sample_pattern: options.SamplePattern = None,
    sample: options.Sample = None,
    date_order: options.DateOrder = None,
    votes: options.Votes = None,
    skip_unlabelled: options.SkipUnlabelled = False,
    in_order: options.InOrder = False,
    keep_overlap: options.KeepOverlap = False,
    weight_column: options.WeightColumn = None,
    prevalence: options.Prevalence = None,
    unclassified_below: options.UnclassifiedBelow = None,
    html: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Write a page to this file instead."),
    ] = None,
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Measure several versions on one labelled cohort, with paired differences."""
    are_files = [options.names_a_file(model) for model in models]
    if any(are_files) and not all(are_files):
        raise InvalidInputError(
            "Give only refs, or only files. `protolvq models export` writes a file."
        )
    if any(are_files):
        loaded = [protolvq.load(model) for model in models]
        cohort = _cohort(context, lambda: loaded[0].input)
        figures = asking_for(cohort, lambda fields: protolvq.compare(loaded, **fields))
        comparison = Comparison.model_validate(figures)
    else:
        client = options.connect(context, url, api_key)
        cohort = _cohort(context, lambda: client.model(models[0]).input)
        comparison = asking_for(cohort, lambda fields: client.compare(models, **fields))
    if html:
        # Imported here, since only this needs matplotlib.
        from protolvq_service.pages.report import render_comparison

        emit(render_comparison(comparison), html)
        return
    warn(comparison.warnings)
    if as_json:
        print_json(comparison)
    else:
        print_comparison(comparison)


def derive(
    context: typer.Context,
    ref: options.Ref,
    min_sensitivity: options.MinSensitivity = None,
    min_specificity: options.MinSpecificity = None,
    threshold: options.Threshold = None,
    confidence: options.Confidence = None,
    coverage: options.Coverage = None,
    redefine: options.Redefine = False,
    unclassified_below: options.UnclassifiedBelow = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Make a new version with another cut, without retraining."""
    point = options.operating_point(
        min_sensitivity, min_specificity, threshold, confidence
    )
    changes = options.given(
        operating_point=point,
        unclassified_below=unclassified_below,
        coverage=coverage,
        redefine=redefine or None,
    )
    info = options.connect(context, url, api_key).derive(ref, **changes)
    warn(info.warnings)
    print(info.model)


def recalibrate(
    context: typer.Context,
    ref: options.Ref,
    data: options.DataFile,
    labels: options.LabelsFile = None,
    label_column: options.LabelColumn = None,
    time_column: options.TimeColumn = None,
    group_column: options.GroupColumn = None,
    total_column: options.TotalColumn = None,
    subgroup_column: SubgroupColumn = None,
    id_column: options.IdColumn = None,
    ids: options.IdsFile = None,
    kind: options.Kind = None,
    covariates: options.CovariatesFile = None,
    value_column: options.ValueColumn = None,
    sample_pattern: options.SamplePattern = None,
    sample: options.Sample = None,
    date_order: options.DateOrder = None,
    votes: options.Votes = None,
    skip_unlabelled: options.SkipUnlabelled = False,
    in_order: options.InOrder = False,
    keep_overlap: options.KeepOverlap = False,
    prevalence: Annotated[
        float | None, typer.Option(help="The site's, where the cohort was enriched.")
    ] = None,
    min_sensitivity: options.MinSensitivity = None,
    min_specificity: options.MinSpecificity = None,
    threshold: options.Threshold = None,
    confidence: options.Confidence = None,
    coverage: options.Coverage = None,
    redefine: options.Redefine = False,
    unclassified_below: options.UnclassifiedBelow = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Make a new version whose probabilities and cut are fitted to another site's
    labelled cohort.
    """
    point = options.operating_point(
        min_sensitivity, min_specificity, threshold, confidence
    )
    client = options.connect(context, url, api_key)
    cohort = _cohort(context, lambda: client.model(ref).input)
    cut = options.given(operating_point=point, coverage=coverage)
    info = asking_for(cohort | cut, lambda fields: client.recalibrate(ref, **fields))
    warn(info.warnings)
    print(info.model)


def evaluations(
    context: typer.Context,
    ref: options.Ref,
    name: Annotated[str | None, typer.Argument(help="Show this one.")] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Remove the named one.")
    ] = False,
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """List a version's saved evaluations, or show one."""
    client = options.connect(context, url, api_key)
    if delete:
        if name is None:
            raise InvalidInputError("--delete needs the name of an evaluation.")
        client.delete_evaluation(ref, name)
    elif name is not None:
        _print_report(client.evaluation(ref, name), as_json=as_json)
    elif as_json:
        print_json_list(client.evaluations(ref))
    else:
        rows = [
            [
                saved.name,
                str(saved.n),
                with_interval(saved.auroc),
                f"{saved.created_at:%Y-%m-%d %H:%M}",
                saved.actor,
                saved.training_overlap or "",
            ]
            for saved in client.evaluations(ref)
        ]
        print_table(["name", "n", "AUROC", "saved", "by", "training overlap"], rows)


def predictions(
    context: typer.Context,
    ref: options.Ref,
    form: options.Format = None,
    output: options.Output = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Give the out-of-fold predictions of a model that was trained with --keep-ids.

    The table puts first the objects whose own label the model believes least.
    """
    chosen = options.output_format(form, output)
    held_out = options.connect(context, url, api_key).held_out_predictions(ref)
    if chosen == "csv":
        emit(held_out.csv(), output)
    elif chosen == "json":
        emit(held_out.model_dump_json(indent=2) + "\n", output)
    else:
        _print_held_out(held_out.predictions)


def _print_held_out(held_out: list[HeldOutPrediction]) -> None:
    def true_probability(prediction: HeldOutPrediction) -> float:
        return prediction.responsibilities[str(prediction.true_label)]

    known = [each for each in held_out if each.true_label is not None]

    rows: list[list[Cell]] = [
        [
            prediction.id,
            prediction.true_label,
            true_probability(prediction),
            prediction.answer,
            prediction.label,
            f"{prediction.wrong_in:.0%}",
        ]
        for prediction in sorted(known, key=true_probability)
    ]
    of_truth = ["true label", "its probability"]
    print_table(["id", *of_truth, "answer", "label", "wrong in repeats"], rows)
    if len(known) < len(held_out):
        print(f"{len(held_out) - len(known)} more were censored before the horizon.")


def search(
    context: typer.Context,
    ids: options.Ids = None,
    file: options.IdList = None,
    as_json: options.Json = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Find the versions that hold these patients as prototypes."""
    client = options.connect(context, url, api_key)
    result = client.search_prototypes(options.listed_ids(ids, file))
    warn(result.warnings)
    if as_json:
        print_json(result)
        return
    holdings = {"prototypes": result.models, "kept ids": result.kept_ids or []}
    rows = []
    for among, versions in holdings.items():
        for version in versions:
            aliases = ", ".join(version.aliases)
            rows.append([version.model, aliases, among, ", ".join(version.ids)])
    if rows:
        print_table(["model", "aliases", "among its", "ids"], rows)
    else:
        searched = result.searched
        print(f"None of the {searched} versions that were searched holds these ids.")


def register(app: typer.Typer, models: typer.Typer) -> None:
    """Add these commands to the program, and to its `models` group."""
    for command in (evaluate, compare):
        app.command()(command)
    for on_model in (derive, recalibrate, evaluations, predictions, search):
        models.command()(on_model)
