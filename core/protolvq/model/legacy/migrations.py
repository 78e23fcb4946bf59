"""Brings the models of earlier format versions into the present format.

Their answers stay the same. Estimators of versions 1 and 2 were pickled field by
field. So `migrated` first puts such a document into that form, with a "type" for each
part, and `model_from_fields` then serves both.

Those releases kept the checks of new objects inside the space. Each `_split_` function
gives the space and its checks apart.
"""

import numpy as np

from protolvq.model.legacy import forests as forests  # The result names its classes.
from protolvq.model.legacy import undescribed as undescribed  # Likewise.
from protolvq.stored import Document, require

_RENAMED_FIELDS = {"centers": "center", "scales": "scale"}
# Those versions did not name the assignment, so each is told by a field that is its
# own. The joint vote has weights too, and so must come before the plain vote.
_ASSIGNMENT_BY_FIELD = {
    "anchors": "joint",
    "coefficients": "mixtures",
    "weights": "vote",
}


def migrated(document: Document) -> Document:
    """Give the present form of a document of an earlier version."""
    if document["format_version"] == 3:
        # Version 4 only adds fields and types, which an earlier release must not skip.
        return document
    model = document["model"]
    assignment = _tagged(_assignment_tag(model["assignment"]), model["assignment"])
    space = model["space"]
    kind = "dissimilarities"
    if space:
        space = _space_fields(space, document["feature_names"])
        kind = space["type"].replace("projected", "vectors")
    fields = model | {"assignment": assignment, "space": space}
    return document | {"kind": kind, "model": model_from_fields(fields)}


def model_from_fields(model: Document) -> Document:
    """Give the present form of a model, from the fields of its release's classes."""
    space = model["space"]
    covariates = model.get("covariates")
    checks: list[Document] = []
    if space is not None and space["type"] in _SPLIT_BY_TYPE:
        split = _SPLIT_BY_TYPE[space["type"]]
        space, checks = split(space)
    if model.get("ranges") is not None:
        checks = [_tagged("ranges", model["ranges"])]
    if covariates is not None:
        covariates = _covariate_term(covariates)
    return model | {"space": space, "checks": checks, "covariates": covariates}


def _tagged(tag: str, source: Document, *names: str) -> Document:
    """Copy the named fields, or else all of them, into a document of this type."""
    document: Document = {"type": tag}
    for name in names or source:
        document[_RENAMED_FIELDS.get(name, name)] = source[name]
    return document


def _assignment_tag(assignment: Document) -> str:
    for field, tag in _ASSIGNMENT_BY_FIELD.items():
        if field in assignment:
            return tag
    return "nearest"


def _space_fields(space: Document, features: list[str] | None) -> Document:
    """Put a document's space into the form in which estimators pickled it."""
    # Version 1 stored only one kind of space, and so did not name it.
    name = space.get("name", "vectors")
    fields = space | {"type": name}
    if name in ("abundances", "records"):
        return fields | _table_fields(space, features)
    if name == "series":
        return fields | _series_fields(space)
    if name == "sequences":
        return fields | _sequence_fields(space)
    return fields


def _table_fields(space: Document, features: list[str] | None) -> Document:
    rows = np.array(space["rows"], np.float64)
    gaps = np.array(space["gaps"], np.int64)
    rows.flat[gaps] = np.nan
    return {"names": features, "method": space, "rows": rows}


def _series_fields(space: Document) -> Document:
    metric = _tagged(space["metric"], space["measure"])
    metric["convolutions"] = space["measure"]
    # The prototypes stand end to end, as channels x points.
    ends = np.cumsum(space["lengths"], dtype=np.int64)
    prototypes = np.split(np.array(space["points"]), ends[:-1], axis=1)
    return {"metric": metric, "prototypes": prototypes}


def _sequence_fields(space: Document) -> Document:
    prototypes: list[str | list[str]] = []
    for prototype in space["prototypes"]:
        if isinstance(prototype, str):
            prototypes.append(prototype)
        else:
            prototypes.append([allele or "" for allele in prototype])
    metric = _tagged(space["metric"], space["measure"])
    metric["spelling"] = space["spelling"]
    return {"metric": metric, "prototypes": prototypes}


def _split_table(space: Document) -> tuple[Document, list[Document]]:
    """Give the space and the checks of a model of abundances or records."""
    names = space["names"]
    method = space["method"]
    learned = method["encoding"]
    embedding = method["embedding"]
    is_records = space["type"] == "records"

    if is_records:
        encoding = _tagged("schema", space["schema"])
    else:
        encoding = {"type": "taxa", "names": names, "follows_renaming": False}

    new_space = {"encoding": encoding, "rows": space["rows"]}
    if method["metric"] is not None:
        units = learned.get("spans", [learned.get("floor")])
        new_space |= {"type": "metric", "metric": method["metric"], "units": units}
        reliance = None
    else:
        scorer = _forest_scorer(embedding["scorer"], learned, len(names))
        new_space |= _tagged("forest measure", embedding)
        new_space |= {"scorer": scorer, "classes": space["classes"]}
        reliance = scorer["relevances"]

    if is_records:
        check = _field_check("records", space["schema"], learned, reliance)
    else:
        kept = ("floor", "richness", "prevalence", "least_familiar", "least_uneven")
        check = _tagged("community", learned, *kept)
    return new_space, [check]


def _split_series(space: Document) -> tuple[Document, list[Document]]:
    checks = [
        _tagged("signal", space["ranges"]) | {"spread": space["spread"]},
        _tagged("orientation", space["posture"]),
    ]
    if space["shape"] is not None:
        reason = "Its shape is unlike that of any training series."
        checks.append(_novelty_check(space["shape"], offset=1, reason=reason))

    new_space = _tagged("series", space, "metric")
    new_space["prototypes"] = list(space["prototypes"])
    return new_space, checks


def _split_sequences(space: Document) -> tuple[Document, list[Document]]:
    metric = space["metric"]
    alphabet = space["alphabet"]

    # One list of ranges holds the three traits of the letters, then that of the loci.
    checks = []
    if alphabet is not None:
        letters = _tagged("letters", alphabet)
        letters |= _slice_ranges(space["ranges"], slice(0, 3))
        letters["spelling"] = metric["spelling"]
        checks.append(letters)
    if metric["type"] == "hamming":
        ranges = _slice_ranges(space["ranges"], slice(-1, None))
        checks.append({"type": "loci", "measure": metric} | ranges)
    if space["novelty"] is not None:
        reason = "Its k-mers are unlike those of any training sequence."
        checks.append(_novelty_check(space["novelty"], offset=0.1, reason=reason))

    new_space = _tagged("sequences", space, "metric")
    new_space["prototypes"] = list(space["prototypes"])
    return new_space, checks


_SPLIT_BY_TYPE = {
    "abundances": _split_table,
    "records": _split_table,
    "series": _split_series,
    "sequences": _split_sequences,
}


def _slice_ranges(ranges: Document, traits: slice) -> Document:
    return {"low": ranges["low"][traits], "high": ranges["high"][traits]}


def _novelty_check(ranges: Document, *, offset: float, reason: str) -> Document:
    return _tagged("novelty", ranges) | {"offset": offset, "reason": reason}


def _field_check(
    part: str, schema: Document, fields: Document, reliance: object
) -> Document:
    """Give the check of records or covariates. Without `reliance`, all count alike."""
    n_fields = len(schema["names"])
    check = _tagged("fields", fields, "plausible", "most_gaps")
    check["part"] = part
    check["columns"] = list(range(n_fields))
    check["names"] = schema["names"]
    check["is_category"] = [levels is not None for levels in schema["categories"]]
    if reliance is None:
        reliance = np.full(n_fields, 1 / n_fields)
    check["reliance"] = reliance
    return check


def _covariate_term(covariates: Document) -> Document:
    schema = covariates["schema"]
    fields = covariates["fields"]
    scorer = _forest_scorer(covariates["scorer"], fields, len(schema["names"]))
    check = _field_check("covariates", schema, fields, scorer["relevances"])
    parts = {"schema": _tagged("schema", schema), "scorer": scorer, "check": check}
    return covariates | parts


def _forest_scorer(scorer: Document, encoding: Document, n_columns: int) -> Document:
    """Give a `ForestScorer`, whose relevances are by column and not by feature."""
    if "floor" in encoding:
        kept = ["sources", "center", "scale", "floor"]
        features = _tagged("log shares", encoding, *kept)
    else:
        kept = ["sources", "centers", "scales", "roles", "parameters", "fills"]
        features = _tagged("coded fields", encoding, *kept)
    sources = encoding["sources"]
    require(0 <= min(sources) <= max(sources) < n_columns, "sources")

    new_scorer = _tagged("forests", scorer, "coefficients", "bias")
    new_scorer["relevances"] = np.bincount(
        np.array(sources, np.int64), weights=scorer["relevances"], minlength=n_columns
    )
    new_scorer["features"] = features
    new_scorer["forests"] = [_weighted_forest(entry) for entry in scorer["forests"]]
    return new_scorer


def _weighted_forest(entry: Document | list[Document]) -> Document:
    """Give a forest that holds its weight, from one that may be (weight, forest)."""
    if isinstance(entry, dict):
        return entry
    return entry[1] | {"weight": entry[0]}
