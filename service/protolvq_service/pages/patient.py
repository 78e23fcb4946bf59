"""One patient's page."""

import math
from datetime import UTC, datetime

import matplotlib as mpl
from protolvq.answering.answers import Answers
from protolvq.answering.reply import Plain
from protolvq.kinds.spectra.space import SpectrumSpace
from protolvq.kinds.vectors.space import VectorSpace
from protolvq.measures.description import Description
from protolvq.measures.table import TableSpace
from protolvq.model.rule import Model

from protolvq_service.pages.canvas import INK, STYLE, Key, Plot, colour
from protolvq_service.pages.card import card_sheet
from protolvq_service.pages.features import case_values
from protolvq_service.pages.panel_plots import beside_cases
from protolvq_service.pages.render import render
from protolvq_service.pages.spectrum_plots import masses_of, patients_spectra
from protolvq_service.pages.wording import short_names

_MOST_MARKERS = 10
_MOST_CASES = 4
_MOST_CLASSES = 5


def render_patient(answers: Answers, reply: Plain, name: str) -> str:
    """Draw the page for a reply with one answer, explained in full."""
    target = answers.target
    bundle = target.bundle
    space = bundle.model.input_space
    answer = reply["predictions"][0]
    explanation = answer["explanation"]

    terms = _terms_by_size(explanation)
    markers = terms[:_MOST_MARKERS]
    _add_own_values(markers, answers)
    short = {}
    if space.kind == "abundances":
        short = short_names(marker["name"] for marker in markers)

    sheet = None
    if bundle.model.algorithm == "card":
        features = explanation["features"] or ()
        sheet = card_sheet(bundle, features, answers.unclassified_below)

    description = space.describe()
    # A card lists all of its markers, and an outlier's page none.
    listed = terms if sheet else markers
    if answer["reason"] == "outlier":
        listed = []
    with mpl.rc_context(STYLE):
        curves = _curves(bundle.model, description, answer, listed)

    values = []
    if not target.withholds_cases:
        values = case_values(description, bundle.feature_names)
    return render(
        "patient.html",
        home="../../",
        name=name if answers.objects.ids else None,
        now=datetime.now(UTC),
        kind=space.kind,
        reply=reply,
        answer=answer,
        explanation=explanation,
        shares=_likeliest_classes(answer),
        markers=markers,
        rest=sum(term["contribution"] for term in terms[_MOST_MARKERS:]),
        cases=_nearest_cases(explanation, answer["label"]),
        case_values=dict(zip(target.prototype_ids, values, strict=False)),
        rounds_cases=description.rounds_cases,
        are_cases=bundle.model.prototype_indices is not None,
        withheld=target.withholds_cases,
        short=short,
        sheet=sheet,
        curves=curves,
        intended_use=bundle.intended_use,
    )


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


def _add_own_values(markers: list[Plain], answers: Answers) -> None:
    """Give the patient's `value` to each marker that lacks it, in place.

    Only a panel's and a card's terms carry it already.
    """
    space = answers.target.bundle.model.input_space
    lacking = [marker for marker in markers if "value" not in marker]
    if not lacking or answers.values is None or space.kind == "records":
        return
    if not isinstance(space, VectorSpace | TableSpace | SpectrumSpace):
        return
    names = space.marker_names(answers.target.names)
    values = space.marker_table(answers.values)[0].tolist()
    value_of = dict(zip(names, values, strict=True))
    for marker in lacking:
        value = value_of[marker["name"]]
        marker["value"] = None if math.isnan(value) else value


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
    model: Model, description: Description, answer: Plain, markers: list[Plain]
) -> Plot | None:
    """Draw the patient's series or spectrum beside the cases', if there is one.

    Where no case's spectrum is shown, the classes' mean spectra take their place.
    """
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
        return beside_cases(traces, keys)

    spectra = [trace["values"] for trace in traces]
    if len(spectra) == 1:
        for label, _ in _likeliest_classes(answer):
            code = model.classes.index(label)
            spectra.append(description.spectra.means[code])
            keys.append(Key(f"mean of {label}", colour(code, model.positive)))
    peaks = [marker["name"] for marker in markers if "is_covariate" not in marker]
    return patients_spectra(spectra, keys, masses_of(description, peaks))
