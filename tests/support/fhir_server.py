"""A FHIR server that only takes transactions, written literally from R4.

It follows "Transaction Processing Rules" and "Conditional update" in http.html,
"Escaping Search Parameters" in search.html, and the invariants of Bundle and
RiskAssessment. It shares no code with the service.
"""

import copy
import json
from urllib.parse import parse_qsl, urlsplit

from fhir.resources.R4B.bundle import Bundle


class RejectedError(Exception):
    """The whole transaction failed, and nothing was filed."""


def require(condition, rule):
    if not condition:
        raise RejectedError(rule)


def alternatives(value):
    """Read a token search: a comma parts alternatives, and a bar system and code."""
    found = [[""]]
    letters = iter(value)
    for letter in letters:
        require(letter != "$", "a token is no composite")
        if letter == ",":
            found.append([""])
        elif letter == "|":
            found[-1].append("")
        elif letter == "\\":
            escaped = next(letters, "?")
            require(escaped in "\\,|$", "illegal escape")
            found[-1][-1] += escaped
        else:
            found[-1][-1] += letter
    require(all(len(parts) <= 2 for parts in found), "too many bars")
    return found


def has_identifier(resource, token):
    """A token without a bar matches its value in any system."""
    return any(
        token in ([each["value"]], [each.get("system", ""), each["value"]])
        for each in resource.get("identifier", ())
    )


def elements(value):
    """Give a JSON value, and all that lies within it."""
    yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from elements(child)


def check_invariants(bundle):
    Bundle.model_validate_json(json.dumps(bundle))
    require(bundle["type"] == "transaction", "only a transaction is processed")
    require(not any(each in (None, "", [], {}) for each in elements(bundle)), "ele-1")
    require("total" not in bundle, "bdl-1")
    urls = [entry["fullUrl"] for entry in bundle["entry"]]
    require(len(set(urls)) == len(urls), "bdl-7")
    for entry in bundle["entry"]:
        require("search" not in entry, "bdl-2")
        require("request" in entry, "bdl-3")
        require("response" not in entry, "bdl-4")
        require("resource" in entry, "a PUT has a resource")
        require("/_history/" not in entry["fullUrl"], "bdl-8")
        for prediction in entry["resource"].get("prediction", ()):
            # Without a probability the expression is empty, which is not true.
            require(prediction.get("probabilityDecimal", 101) <= 100, "ras-2")


class Server:
    """Holds resources under addresses such as Patient/3."""

    def __init__(self):
        self.resources = {}

    def _new_address(self, kind):
        return f"{kind}/{len(self.resources)}"

    def admit(self, system, value):
        """Add a patient, and give the address."""
        address = self._new_address("Patient")
        identifier = {"system": system, "value": value}
        self.resources[address] = {
            "resourceType": "Patient",
            "identifier": [identifier],
        }
        return address

    def search(self, url):
        require(url.isascii() and " " not in url, "not a URL")
        parts = urlsplit(url)
        ((name, value),) = parse_qsl(parts.query, strict_parsing=True)
        require(name == "identifier", "unknown parameter")
        tokens = alternatives(value)
        return [
            address
            for address, resource in self.resources.items()
            if resource["resourceType"] == parts.path
            and any(has_identifier(resource, token) for token in tokens)
        ]

    def assessments(self, patient=None):
        """List what was filed, for all or under one patient's address."""
        return [
            each
            for each in self.resources.values()
            if each["resourceType"] == "RiskAssessment"
            and patient in (None, each["subject"].get("reference"))
        ]

    def process(self, bundle):
        """File all entries or none."""
        check_invariants(bundle)
        before = dict(self.resources)
        try:
            entries = copy.deepcopy(bundle["entry"])
            addresses = [self._update(entry) for entry in entries]
            require(len(set(addresses)) == len(addresses), "identities overlap")
            for address in addresses:
                self._resolve_references(self.resources[address])
        except RejectedError:
            self.resources = before
            raise

    def _update(self, entry):
        request = entry["request"]
        resource = entry["resource"]
        require(request["method"] == "PUT", "unknown method")
        require(request["url"].startswith(resource["resourceType"] + "?"), "wrong type")
        require("id" not in resource, "an id must be that of the match")
        matches = self.search(request["url"])
        require(len(matches) <= 1, "several matches")
        address = matches[0] if matches else self._new_address(resource["resourceType"])
        self.resources[address] = resource
        return address

    def _resolve_references(self, resource):
        for each in elements(resource):
            if isinstance(each, dict) and "reference" in each:
                matches = self.search(each["reference"])
                require(len(matches) == 1, f"{len(matches)} matches")
                each["reference"] = matches[0]
