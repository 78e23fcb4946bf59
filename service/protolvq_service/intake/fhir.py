"""Answers as FHIR R4 resources."""

import re
import uuid
from datetime import datetime

from protolvq.answering.reply import Plain
from protolvq.dataset.follow_up import by_horizon

MEDIA_TYPE = "application/fhir+json"
_REASONS = {
    "ambiguous": "Unclassified (ambiguous): the confidence is too low.",
    "outlier": (
        "Unclassified (outlier): the sample is unlike those that the model was "
        "trained on."
    ),
    "incomplete": "Unclassified (incomplete): more prototypes must be measured.",
}
# From an HTTP status to FHIR's IssueType.
_ISSUE_CODES = {
    401: "login",
    403: "forbidden",
    404: "not-found",
    413: "too-long",
    422: "invalid",
    503: "transient",
}
_PERCENT_DECIMALS = 8


def _string(text: str) -> str:
    """Make a FHIR string, which holds no control characters and is never empty."""
    return re.sub(r"[\x00-\x1f]", " ", text).strip() or "?"


def _markdown(text: str) -> str:
    """Escape a user's text for a note, which is Markdown."""
    return re.sub(r"([\\`*_\[\]<>&#|~!])", r"\\\1", _string(text))


def bundle(now: datetime) -> Plain:
    """Give a Bundle, less its entries."""
    return {
        "resourceType": "Bundle",
        "id": str(uuid.uuid4()),
        "type": "collection",
        "timestamp": now,
    }


def _outcome(name: str, reply: Plain) -> str:
    """Name a class. A risk means nothing without its horizon."""
    if reply.get("horizon") is None:
        return _string(name)
    return _string(f"{name} {by_horizon(reply['horizon'], reply['time_unit'])}")


def _predictions(answer: Plain, reply: Plain) -> list[Plain]:
    """Give each class's prediction: the label's first, and then by probability."""
    label = answer["label"]
    ranked = sorted(
        answer["responsibilities"].items(),
        key=lambda pair: (pair[0] != label, -pair[1]),
    )
    # The specification defines probability[x] as a percentage.
    return [
        {
            "outcome": {"text": _outcome(name, reply)},
            "probabilityDecimal": round(100 * share, _PERCENT_DECIMALS),
        }
        for name, share in ranked
    ]


def _rationale(answer: Plain) -> str:
    """Say what the object was classified as, or why it was not."""
    if answer["reason"]:
        text = _REASONS[answer["reason"]]
    else:
        text = f"Classified as {answer['label']}."
    if answer["reason_detail"]:
        text += " " + answer["reason_detail"]
    return _string(text)


def entry(answer: Plain, reply: Plain, now: datetime, *, has_id: bool) -> Plain:
    """Give one object's RiskAssessment, as an entry of a Bundle."""
    resource_id = str(uuid.uuid4())
    name = _string(answer["id"])
    subject: Plain
    if has_id:
        subject = {"identifier": {"value": name}}
    else:
        subject = {"display": f"Object {name} of the request"}
    rationale = _rationale(answer)
    predictions = _predictions(answer, reply)
    predictions[0]["rationale"] = rationale
    notes = [rationale, *reply["warnings"]]
    resource = {
        "resourceType": "RiskAssessment",
        "id": resource_id,
        "status": "preliminary" if answer["unclassified"] else "final",
        "method": {"text": f"protolvq model {reply['model']}"},
        "subject": subject,
        "occurrenceDateTime": now,
        "prediction": predictions,
        "note": [{"text": _markdown(text)} for text in notes],
    }
    return {"fullUrl": f"urn:uuid:{resource_id}", "resource": resource}


def operation_outcome(status: int, detail: str) -> Plain:
    """Give a refusal as FHIR clients expect it."""
    issue = {
        "severity": "error",
        "code": _ISSUE_CODES.get(status, "processing"),
        "diagnostics": _string(detail),
    }
    return {"resourceType": "OperationOutcome", "issue": [issue]}
