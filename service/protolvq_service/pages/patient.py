"""One patient's page."""

import math
from datetime import UTC, datetime

import matplotlib as mpl
from protolvq.answering.answers import Answers
from protolvq.answering.reply import Plain
from protolvq.kinds.vectors.space import VectorSpace
from protolvq.measures.table import TableSpace

from protolvq_service.pages.canvas import INK, STYLE, Key, Plot, colour
from protolvq_service.pages.features import case_values
from protolvq_service.pages.panel_plots import beside_cases
from protolvq_service.pages.render import render
from protolvq_service.pages.wording import short_names

_MOST_MARKERS, _MOST_CASES, _MOST_CLASSES = 10, 4, 5


def _nearest_cases(explanation: Plain, label: str) -> list[Plain]:
    """The nearest few, among them the nearest of the label and of the runner-up."""
    cases = explanation["cases"]
    firsts = [
        next(each for each in cases if each["label"] == name)
        for name in (label, explanation["against"])
    ]
    others = [each for each in cases if each not in firsts][: _MOST_CASES - len(firsts)]
    return [each for each in cases if each in firsts + others]


def _curves(answers: Answers, explanation: Plain, markers: list[Plain]) -> Plot | None:
    model, owners = (
        answers.target.bundle.model,
        {each["id"]: each["label"] for each in explanation["cases"]},
    )
    if not (traces := explanation.get("traces", [])[: 1 + _MOST_CLASSES]):
        return None
    keys = [
        Key("this patient", INK)
        if each["id"] is None
        else Key(
            f"{each['id']} ({owners[each['id']]})",
            colour(model.classes.index(owners[each["id"]]), model.positive),
        )
        for each in traces
    ]
    marked = [
        float(each["name"].removeprefix("m/z "))
        for each in markers
        if "mz" in explanation and each["name"].startswith("m/z ")
    ]
    with mpl.rc_context(STYLE):
        return beside_cases(traces, explanation.get("mz"), keys, marked)


def render_patient(answers: Answers, reply: Plain, name: str) -> str:
    """Draw the page for a reply with one answer, explained in full."""
    target, answer = answers.target, reply["predictions"][0]
    bundle, explanation, kind = (
        target.bundle,
        answer["explanation"],
        target.bundle.model.input_space.kind,
    )
    terms = (explanation["features"] or []) + [
        each | {"is_covariate": True} for each in explanation.get("covariates", [])
    ]
    terms = sorted(
        (each for each in terms if each["contribution"] is not None),
        key=lambda each: -abs(each["contribution"]),
    )
    markers, cases = terms[:_MOST_MARKERS], _nearest_cases(explanation, answer["label"])
    values = (
        []
        if target.withholds_cases
        else case_values(bundle.model.input_space.describe(), bundle.feature_names)
    )
    if answers.values is not None and isinstance(
        space := bundle.model.input_space, VectorSpace | TableSpace
    ):
        # Only a panel's terms carry the object's values.
        own = dict(
            zip(
                space.marker_names(target.names),
                space.marker_table(answers.values)[0].tolist(),
                strict=True,
            )
        )
        for term in (
            each for each in markers if "value" not in each and kind != "records"
        ):
            term["value"] = None if math.isnan(own[term["name"]]) else own[term["name"]]
    return render(
        "patient.html",
        home="../../",
        name=name if answers.objects.ids else None,
        now=datetime.now(UTC),
        kind=kind,
        reply=reply,
        answer=answer,
        explanation=explanation,
        shares=sorted(answer["responsibilities"].items(), key=lambda pair: -pair[1])[
            :_MOST_CLASSES
        ],
        markers=markers,
        rest=sum(each["contribution"] for each in terms[_MOST_MARKERS:]),
        cases=cases,
        case_values=dict(zip(bundle.prototype_ids, values, strict=False)),
        are_cases=bundle.model.prototype_indices is not None,
        withheld=target.withholds_cases and bundle.model.space is not None,
        short=short_names(each["name"] for each in markers)
        if kind == "abundances"
        else {},
        curves=_curves(answers, explanation, markers),
        intended_use=bundle.intended_use,
    )
