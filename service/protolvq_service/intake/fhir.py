"""Answers as FHIR R4 resources."""

import re
import uuid
from collections.abc import Sequence
from datetime import datetime

import orjson
from protolvq.answering.reply import Plain
from protolvq.dataset.follow_up import by_horizon
from protolvq.errors import quoted

from protolvq_service.intake.fhir_subjects import (
    CONTROL_CHARACTER,
    Subjects,
    identifier_query,
)

MEDIA_TYPE = "application/fhir+json"
_REASONS = {
    "ambiguous": "Unclassified (ambiguous): the confidence is too low.",
    "outlier": (
        "Unclassified (outlier): the sample is unlike those that the model was "
        "trained on."
    ),
    "incomplete": "Unclassified (incomplete): more prototypes must be measured.",
}
_NOT_LINKED = "The request had no patient_system, so this is linked to no patient."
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
# FHIR's system for identifiers that are URIs.
_URI_SYSTEM = "urn:ietf:rfc:3986"
# Assessments' identifiers derive from it, so another would file them all again.
_NAMESPACE = uuid.UUID("6f1c0b7e-52d4-4a39-9c1e-8d27a4f3b605")


def _string(text: str) -> str:
    """Make a FHIR string, which holds no control characters and is never empty."""
    return CONTROL_CHARACTER.sub(" ", text).strip() or "?"


def _markdown(text: str) -> str:
    """Escape a user's text for a note, which is Markdown."""
    return re.sub(r"([\\`*_\[\]<>&#|~!])", r"\\\1", _string(text))


class Transaction:
    """Makes the parts of a Bundle that files one reply.

    `outline` is that reply, less its predictions.
    """

    def __init__(self, outline: Plain, subjects: Subjects, now: datetime) -> None:
        self._outline = outline
        self._subjects = subjects
        self._now = now
        self._id = str(uuid.uuid4())
        self._named_in_warnings = subjects.named_in(outline["warnings"])

    def bundle(self) -> Plain:
        """Give the Bundle, less its entries."""
        return {
            "resourceType": "Bundle",
            "id": self._id,
            "type": "transaction",
            "timestamp": self._now,
        }

    def entry(self, answer: Plain, members: Sequence[Plain] = ()) -> Plain:
        """Give the entry that files one patient's RiskAssessment.

        `answer` is an object's, or a group's with its objects' answers as `members`.
        """
        samples = sorted(member["id"] for member in members)
        verdict = self._verdict(answer)
        assessment: Plain = {
            "resourceType": "RiskAssessment",
            "status": "preliminary" if answer["unclassified"] else "final",
            "method": {"text": f"protolvq model {self._outline['model']}"},
            "subject": self._subjects.patient(answer["id"]),
        }
        if samples:
            assessment["basis"] = [self._subjects.specimen(name) for name in samples]
        # R4's rule ras-2 is not met by a prediction without a probability.
        if answer["reason"] != "outlier":
            assessment["prediction"] = self._predictions(answer)
            assessment["prediction"][0]["rationale"] = _string(verdict)

        own_names = {answer["id"], *samples}
        own_notes = [verdict, *sorted(_outliers_among(members))]
        notes = [*own_notes, *self._warnings(own_names)]
        if not self._subjects.are_linked:
            notes.append(_NOT_LINKED)

        urn = self._identifier(assessment, own_notes)
        assessment["note"] = [{"text": _markdown(text)} for text in notes]
        assessment["identifier"] = [{"system": _URI_SYSTEM, "value": urn}]
        assessment["occurrenceDateTime"] = self._now
        # An update, since a create would leave a wrong answer as the latest where the
        # right one was sent both before and after it.
        url = f"RiskAssessment?{identifier_query(_URI_SYSTEM, urn)}"
        request = {"method": "PUT", "url": url}
        # It is not the identifier, since servers replace a fullUrl where they meet it.
        full_url = uuid.uuid4().urn
        return {"fullUrl": full_url, "resource": assessment, "request": request}

    def _identifier(self, assessment: Plain, own_notes: list[str]) -> str:
        """Name an assessment by all that it says of its own patient, and by its day.

        So a repeat takes the place of its equal, and of nothing else. The next request
        has a row 1 too, so a row's assessment is equal only within its own Bundle.
        """
        is_lasting = self._subjects.are_lasting
        occasion = self._now.date().isoformat() if is_lasting else self._id
        content = orjson.dumps([occasion, assessment, own_notes])
        return uuid.uuid5(_NAMESPACE, content.decode()).urn

    def _outcome(self, name: str) -> str:
        """Name a class. A risk means nothing without its horizon."""
        horizon = self._outline.get("horizon")
        if horizon is None:
            return name
        return f"{name} {by_horizon(horizon, self._outline['time_unit'])}"

    def _predictions(self, answer: Plain) -> list[Plain]:
        """Give each class's prediction: the label's first, and then by probability."""
        label = answer["label"]
        ranked = sorted(
            answer["responsibilities"].items(),
            key=lambda pair: (pair[0] != label, -pair[1]),
        )
        # The specification defines probability[x] as a percentage.
        return [
            {
                "outcome": {"text": _string(self._outcome(name))},
                "probabilityDecimal": round(100 * share, _PERCENT_DECIMALS),
            }
            for name, share in ranked
        ]

    def _verdict(self, answer: Plain) -> str:
        """Say what the patient was classified as, or why not."""
        if not answer["reason"]:
            return f"Classified as {self._outcome(answer['label'])}."
        text = _REASONS[answer["reason"]]
        detail = answer.get("reason_detail")
        return f"{text} {detail}" if detail else text

    def _warnings(self, own_names: set[str]) -> list[str]:
        """Give the request's warnings, as they may stand in one patient's record."""
        others = sorted(self._named_in_warnings - own_names)
        warnings = []
        for warning in self._outline["warnings"]:
            for name in others:
                warning = warning.replace(quoted(name), "(another)")
            warnings.append(f"About the whole request: {warning}")
        return warnings


def _outliers_among(members: Sequence[Plain]) -> list[str]:
    """Say which of a patient's samples do not count, and why."""
    return [
        f"{quoted(member['id'])} is an outlier, and does not count. "
        + member["reason_detail"]
        for member in members
        if member["reason"] == "outlier"
    ]


def operation_outcome(status: int, detail: str) -> Plain:
    """Give a refusal as FHIR clients expect it."""
    issue = {
        "severity": "error",
        "code": _ISSUE_CODES.get(status, "processing"),
        "diagnostics": _string(detail),
    }
    return {"resourceType": "OperationOutcome", "issue": [issue]}
