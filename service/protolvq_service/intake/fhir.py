"""Answers as FHIR R4 resources."""

import re
import uuid
from datetime import datetime

from protolvq.answering.reply import Plain

MEDIA_TYPE = "application/fhir+json"
_REASONS = {
    "ambiguous": "Unclassified (ambiguous): the confidence is too low.",
    "outlier": "Unclassified (outlier): the sample is unlike those that the model was trained on.",
    "incomplete": "Unclassified (incomplete): more prototypes must be measured.",
}


def _markdown(text: str) -> str:
    """A note is Markdown, in which these signs would make a user's text markup."""
    return re.sub(r"([\\`*_\[\]<>&#|~!])", r"\\\1", _string(text))


def _string(text: str) -> str:
    """A FHIR string holds no control characters, and is never empty."""
    return re.sub(r"[\x00-\x1f]", " ", text).strip() or "?"


def bundle(now: datetime) -> Plain:
    """Give a Bundle, less its entries."""
    return {
        "resourceType": "Bundle",
        "id": str(uuid.uuid4()),
        "type": "collection",
        "timestamp": now,
    }


def entry(answer: Plain, reply: Plain, now: datetime, *, has_id: bool) -> Plain:
    """Give one object's RiskAssessment. The label's prediction comes first."""
    label, name, identity = answer["label"], _string(answer["id"]), str(uuid.uuid4())
    # The specification defines probability[x] as a percentage.
    predictions = [
        {
            "outcome": {"text": _string(each)},
            "probabilityDecimal": round(100 * share, 8),
        }
        for each, share in sorted(
            answer["responsibilities"].items(),
            key=lambda pair: (pair[0] != label, -pair[1]),
        )
    ]
    verdict = (
        _REASONS[answer["reason"]] if answer["reason"] else f"Classified as {label}."
    )
    predictions[0]["rationale"] = _string(
        " ".join(filter(None, [verdict, answer["reason_detail"]]))
    )
    notes = [predictions[0]["rationale"], *reply["warnings"]]
    resource = {
        "resourceType": "RiskAssessment",
        "id": identity,
        "status": "preliminary" if answer["unclassified"] else "final",
        "method": {"text": f"protolvq model {reply['model']}"},
        "subject": {"identifier": {"value": name}}
        if has_id
        else {"display": f"Object {name} of the request"},
        "occurrenceDateTime": now,
        "prediction": predictions,
        "note": [{"text": _markdown(text)} for text in notes],
    }
    return {"fullUrl": f"urn:uuid:{identity}", "resource": resource}


def operation_outcome(status: int, detail: str) -> Plain:
    """Give a refusal as FHIR clients expect it."""
    codes = {
        401: "login",
        403: "forbidden",
        404: "not-found",
        413: "too-long",
        422: "invalid",
        503: "transient",
    }
    issue = {
        "severity": "error",
        "code": codes.get(status, "processing"),
        "diagnostics": _string(detail),
    }
    return {"resourceType": "OperationOutcome", "issue": [issue]}
