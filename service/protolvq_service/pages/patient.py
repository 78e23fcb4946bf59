"""One patient's page."""

from datetime import UTC, datetime

import matplotlib as mpl
from protolvq.answering.answers import Answers
from protolvq.answering.reply import Plain
from protolvq.errors import quoted
from protolvq.kinds.series.space import SeriesSpace
from protolvq.kinds.series.traces import channel_names
from protolvq.measures.description import Description
from protolvq.model.bundle import Bundle

from protolvq_service.pages.canvas import INK, STYLE, Key, Plot, colour
from protolvq_service.pages.card import card_sheet
from protolvq_service.pages.features import case_values, leading_markers
from protolvq_service.pages.fields import Field, fields_of
from protolvq_service.pages.gaps import deciding_gaps
from protolvq_service.pages.own_values import Name, own_values
from protolvq_service.pages.panel_plots import beside_cases
from protolvq_service.pages.remarks import gap_reason, threshold_reason
from protolvq_service.pages.render import render
from protolvq_service.pages.spectrum_plots import masses_of, patients_spectra
from protolvq_service.pages.wording import (
    short_names,
    threshold_beside,
    threshold_percent,
)

_MOST_MARKERS = 10
_MOST_CASES = 4
_MOST_CLASSES = 5
# One sheet has room for so many values beside a table of markers, and without one.
_MOST_FURTHER_VALUES = 12
_MOST_VALUES = 30
# Of other kinds, the markers are so many that a few more would tell nothing.
_KINDS_WITH_FIELDS = ("records", "vectors", "series")


def render_patient(answers: Answers, reply: Plain, name: str) -> str:
    """Draw the page for a reply with one answer, explained in full."""
    target = answers.target
    bundle = target.bundle
    space = bundle.model.input_space
    description = space.describe()
    answer = reply["predictions"][0]
    explanation = answer["explanation"]
    is_outlier = answer["reason"] == "outlier"
    is_card = bundle.model.algorithm == "card"

    # An outlier's terms mean as little as its probabilities.
    terms = [] if is_outlier else _terms_by_size(explanation)
    markers = terms if is_card else terms[:_MOST_MARKERS]

    fields = fields_of(answers)
    leading = _leading_names(answer, markers, fields)
    leading += [marker.name for marker in leading_markers(bundle, description)]
    values = own_values(answers, fields, leading)
    for marker in markers:
        marker["text"] = values.pop(
            Name(marker["name"], "is_covariate" in marker), None
        )
    further = _further_values(values, markers, space.kind, is_outlier=is_outlier)

    short = {}
    if space.kind == "abundances":
        taxa = [marker["name"] for marker in markers]
        taxa += [each.marker for each in further]
        short = short_names(taxa)

    remarks = {} if is_outlier else _remarks(answers, reply, fields)
    sheet = None
    if is_card:
        features = explanation["features"] or ()
        prose = " ".join(remarks.values())
        sheet = card_sheet(bundle, features, answers.unclassified_below, prose)

    channel = _leading_channel(answers, leading)
    peaks = [marker["name"] for marker in markers if "is_covariate" not in marker]
    peaks += [each.marker for each in further if not each.is_covariate]
    with mpl.rc_context(STYLE):
        curves = _curves(bundle, description, answer, peaks, channel)

    of_cases = []
    if not target.withholds_cases:
        of_cases = case_values(description, bundle.feature_names)
    sample = None if answers.values is None else answers.values[0]
    return render(
        "patient.html",
        home="../../",
        title=_title(answers, name),
        now=datetime.now(UTC),
        kind=space.kind,
        reply=reply,
        answer=answer,
        explanation=explanation,
        remarks=remarks,
        shares=_likeliest_classes(answer),
        markers=markers,
        rest=sum(term["contribution"] for term in terms[_MOST_MARKERS:]),
        further=further,
        n_unlisted=len(values) - len(further),
        letters=sample if isinstance(sample, str) else None,
        is_measured_here=sample is not None,
        cases=_nearest_cases(explanation, answer["label"]),
        case_values=dict(zip(target.prototype_ids, of_cases, strict=False)),
        rounds_cases=description.rounds_cases,
        are_cases=bundle.model.prototype_indices is not None,
        withheld=target.withholds_cases,
        short=short,
        sheet=sheet,
        curves=curves,
        channel=channel,
        intended_use=bundle.intended_use,
    )


def _title(answers: Answers, name: str) -> str:
    """Say whose page it is. Without ids, `name` is only the row's number."""
    groups = answers.objects.text.get("group")
    if groups:
        return f"Patient {groups[0]}, sample {name}"
    return f"Patient {name}" if answers.objects.ids else "One patient"


def _remarks(answers: Answers, reply: Plain, fields: list[Field]) -> dict[str, str]:
    """Say what the threshold and the gaps did to the answer, by the page's ids."""
    model = answers.target.bundle.model
    answer = reply["predictions"][0]
    write = threshold_percent if model.algorithm == "card" else threshold_beside
    gaps = deciding_gaps(answers, fields)
    remarks = {
        "threshold": threshold_reason(reply, answer, write(model.threshold)),
        "gaps": gap_reason(gaps, is_withheld=answer["unclassified"]),
    }
    return {subject: remark for subject, remark in remarks.items() if remark}


def _leading_names(
    answer: Plain, markers: list[Plain], fields: list[Field]
) -> list[str]:
    """Name the fields that make this patient an outlier, or else the markers."""
    if answer["reason"] != "outlier":
        return [marker["name"] for marker in markers if "is_covariate" not in marker]
    names = [field.column.name for field in fields if not field.is_covariate]
    return [name for name in names if quoted(name) in answer["reason_detail"]]


def _further_values(
    values: dict[Name, str], markers: list[Plain], kind: str, *, is_outlier: bool
) -> dict[Name, str]:
    """Choose which values to list, of those that no table of markers shows."""
    has_table = any("is_covariate" not in marker for marker in markers)
    covariates = [name for name in values if name.is_covariate]
    others = [name for name in values if not name.is_covariate]
    if kind in _KINDS_WITH_FIELDS:
        room = _MOST_FURTHER_VALUES if has_table else _MOST_VALUES
    elif has_table or (is_outlier and kind == "spectra"):
        # An odd spectrum's peaks are not to be trusted, and it is drawn whole.
        room = 0
    else:
        room = _MOST_MARKERS
    return {name: values[name] for name in covariates[:_MOST_VALUES] + others[:room]}


def _leading_channel(answers: Answers, leading: list[str]) -> tuple[int, str] | None:
    """Give the place and name of a series' channel to draw, if it has several."""
    space = answers.target.bundle.model.input_space
    if not isinstance(space, SeriesSpace) or len(space.prototypes[0]) == 1:
        return None
    channels = channel_names(answers.target.names.features, len(space.prototypes[0]))
    names = [f"channel {channel}" for channel in channels]
    first = next((name for name in leading if name in names), names[0])
    return names.index(first), first


def _likeliest_classes(answer: Plain) -> list[tuple[str, float]]:
    """List the first few classes with their probabilities, the likeliest first."""
    shares = sorted(answer["responsibilities"].items(), key=lambda pair: -pair[1])
    return shares[:_MOST_CLASSES]


def _terms_by_size(explanation: Plain) -> list[Plain]:
    """List the features and covariates that have a contribution, the largest first."""
    terms = list(explanation["features"] or [])
    for covariate in explanation.get("covariates", []):
        terms.append(covariate | {"is_covariate": True})
    contributing = [term for term in terms if term["contribution"] is not None]
    return sorted(contributing, key=lambda term: -abs(term["contribution"]))


def _nearest_cases(explanation: Plain, label: str) -> list[Plain]:
    """Give the nearest few cases, with the nearest of the label and the runner-up."""
    cases = explanation["cases"]
    shown = [
        next(case for case in cases if case["label"] == name)
        for name in (label, explanation["against"])
    ]
    others = [case for case in cases if case not in shown]
    shown += others[: _MOST_CASES - len(shown)]
    return [case for case in cases if case in shown]


def _curves(
    bundle: Bundle,
    description: Description,
    answer: Plain,
    peaks: list[str],
    channel: tuple[int, str] | None,
) -> Plot | None:
    """Draw the patient's series or spectrum beside the cases', if there is one.

    Where no case's spectrum is shown, the classes' mean spectra take their place.
    """
    model = bundle.model
    explanation = answer["explanation"]
    # The first is the patient's own.
    traces = explanation.get("traces", [])[: 1 + _MOST_CLASSES]
    if not traces:
        return None

    label_of = {case["id"]: case["label"] for case in explanation["cases"]}
    keys = []
    for trace in traces:
        if trace["id"] is None:
            keys.append(Key("this patient", INK))
        else:
            label = label_of[trace["id"]]
            tint = colour(model.classes.index(label), model.positive)
            keys.append(Key(f"{trace['id']} ({label})", tint))

    if description.spectra is None:
        return beside_cases(traces, keys, channel[0] if channel else 0)

    spectra = [trace["values"] for trace in traces]
    if len(spectra) == 1:
        for label, _ in _likeliest_classes(answer):
            code = model.classes.index(label)
            spectra.append(description.spectra.means[code])
            keys.append(Key(f"mean of {label}", colour(code, model.positive)))
    return patients_spectra(spectra, keys, masses_of(description, peaks))
