"""Whom the answers of a FHIR Bundle are about, and which samples they rest on."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from protolvq.answering.identity import Identity, identity_of_groups
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.dataset.ids import names_patients
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import NOTHING_READ
from protolvq.errors import InvalidInputError, asking, choice, listing, question, quoted
from protolvq.io.source import FileLimits, Files

from protolvq_service.schemas.requests import FhirOptions, PredictOrFhirRequest

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")
"""No FHIR string of ours holds one."""
# R4, "Escaping Search Parameters". Unescaped, a,b would find the patient a or b.
_SEARCH_SEPARATOR = re.compile(r"[\\,|$]")
_NO_PATIENTS_IDS = (
    "fhir.patient_system: {}, so the answers could be filed under other patients. "
    "Send each patient's id in ids, or in groups."
)
_IF_MEANT = (
    " If these are the patients' ids, set row_numbers to false (--no-row-numbers)."
)


class _Naming(NamedTuple):
    """What the ids of patients, or of samples, are worth."""

    identity: Identity
    system: str | None

    def reference(self, name: str, noun: str) -> Plain:
        """Refer to something by its id, or in words if that only numbers a row."""
        if not self.identity.has_ids:
            return {"display": f"{noun} {name} of the request"}
        if self.system is None or self.identity is not Identity.LASTING:
            return {"identifier": {"value": name}}
        return {"identifier": {"system": self.system, "value": name}}


class Subjects:
    """The patients and samples of one request, as FHIR references.

    With groups, those are the patients. Without them, each object is one.

    Raises
    ------
    InvalidInputError
        Where an answer could be filed under another patient.
    """

    def __init__(
        self, request: PredictOrFhirRequest, objects: Dataset, identity: Identity
    ) -> None:
        options = request.fhir or FhirOptions()
        groups = objects.text.get("group")
        of_patients = identity_of_groups(groups, request) if groups else identity

        self._patients = _Naming(of_patients, options.patient_system)
        self._specimens = _Naming(identity, options.specimen_system)
        self._names = {*objects.names, *(groups or ())}
        _check_spelling(self._names)
        if options.patient_system is not None and not self.are_lasting:
            # Groups that count from 0 are never taken for patients.
            can_insist = not groups or of_patients is Identity.COUNTED
            raise _not_patients(groups or objects.ids or [], can_insist=can_insist)

    @property
    def are_lasting(self) -> bool:
        """Whether a patient's id means the same patient in another request."""
        return self._patients.identity is Identity.LASTING

    @property
    def are_linked(self) -> bool:
        """Whether a server can find each patient's record."""
        return self._patients.system is not None

    def patient(self, name: str) -> Plain:
        """Refer to a patient.

        The reference is conditional: unless the server knows exactly one such patient,
        it files nothing. Without a system there is none, since it would match this id
        in any system.
        """
        reference = self._patients.reference(name, "Object")
        if self._patients.system is not None:
            query = identifier_query(self._patients.system, name)
            reference["reference"] = f"Patient?{query}"
        return reference

    def specimen(self, name: str) -> Plain:
        """Refer to a sample by its id alone, since a server may not hold it."""
        return {"type": "Specimen", **self._specimens.reference(name, "Sample")}

    def named_in(self, texts: Iterable[str]) -> set[str]:
        """Find the patients and samples that these messages quote."""
        whole = " ".join(texts)
        return {name for name in self._names if quoted(name) in whole}


def check_ids_are_patients(
    request: PredictOrFhirRequest,
    files: Files,
    objects: Dataset,
    target: Target,
    limits: FileLimits,
) -> None:
    """Ask where the ids would be filed as patients', though another column names those.

    A sample's number may well be someone else's number as a patient.
    """
    is_linked = request.fhir is not None and request.fhir.patient_system is not None
    is_stated = request.id_column or request.ids or "group" in objects.text
    id_column = objects.reading.id_column
    if not files or not is_linked or is_stated or names_patients(id_column or ""):
        return
    from protolvq.io.table import headings

    trained = (target.bundle.reading or NOTHING_READ).group_column
    for name in headings(files.values(), limits):
        if name != id_column and (name == trained or names_patients(name)):
            choices = [choice(quoted(name), group_column=name)]
            if id_column:
                choices.append(choice(quoted(id_column), id_column=id_column))
            text = "Which column holds the ids by which the server knows the patients?"
            raise asking(question(name, text, *choices))


def identifier_query(system: str, value: str) -> str:
    """Write the search for exactly this identifier."""
    return f"identifier={_search_value(system)}%7C{_search_value(value)}"


def _search_value(text: str) -> str:
    """Escape a text for FHIR's searches, and then for a URL."""
    escaped = _SEARCH_SEPARATOR.sub(r"\\\g<0>", text)
    return quote(escaped, safe=":/")


def _check_spelling(names: Iterable[str]) -> None:
    """Refuse ids that FHIR cannot hold as they are. Tidied, they may be another's."""
    unfit = [
        name for name in names if name != name.strip() or CONTROL_CHARACTER.search(name)
    ]
    if unfit:
        raise InvalidInputError(
            "An id in FHIR can neither hold a control character, nor begin or end "
            f"with a space. Correct {listing(sorted(unfit))}."
        )


def _not_patients(names: list[str], *, can_insist: bool) -> InvalidInputError:
    """Make the refusal of ids that may only be places in this request."""
    if not names:
        return InvalidInputError(_NO_PATIENTS_IDS.format("the objects have no ids"))
    shown = listing(dict.fromkeys(names), 3)
    message = _NO_PATIENTS_IDS.format(f"{shown} may only be places in this request")
    if can_insist:
        message += _IF_MEANT
    return InvalidInputError(message)
