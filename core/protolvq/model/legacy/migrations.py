"""Brings the models of format versions 1 and 2 into today's form. Their answers stay what they were.

Estimators of those releases were pickled field by field. So a document is first put into that form, with a "type"
for each part, and one step then serves both.
"""

import numpy as np

from protolvq.model.legacy import forests as forests  # The result names its classes.
from protolvq.stored import Document, require

_RENAMED = {"centers": "center", "scales": "scale"}


def _typed(kind: str, source: Document, *names: str) -> Document:
    return {"type": kind} | {
        _RENAMED.get(name, name): source[name] for name in names or source
    }


def _part(ranges: Document, start: int, stop: int | None) -> Document:
    return {end: ranges[end][start:stop] for end in ("low", "high")}


def _field_check(
    part: str, schema: Document, fields: Document, reliance: object
) -> Document:
    count = len(schema["names"])
    return _typed("fields", fields, "plausible", "most_gaps") | {
        "part": part,
        "columns": list(range(count)),
        "names": schema["names"],
        "is_category": [each is not None for each in schema["categories"]],
        "reliance": np.full(count, 1 / count) if reliance is None else reliance,
    }


def _scorer(scorer: Document, encoding: Document, width: int) -> Document:
    if "floor" in encoding:
        features = _typed("log shares", encoding, "sources", "center", "scale", "floor")
    else:
        features = _typed(
            "coded fields",
            encoding,
            "sources",
            "centers",
            "scales",
            "roles",
            "parameters",
            "fills",
        )
    require(
        0 <= min(encoding["sources"]) <= max(encoding["sources"]) < width, "sources"
    )
    return _typed("forests", scorer, "coefficients", "bias") | {
        "relevances": np.bincount(
            np.array(encoding["sources"], np.int64), scorer["relevances"], width
        ),
        "features": features,
        "forests": [
            each if isinstance(each, dict) else each[1] | {"weight": each[0]}
            for each in scorer["forests"]
        ],
    }


def _table(space: Document) -> tuple[Document, list[Document]]:
    names, method = space["names"], space["method"]
    learned, embedding, is_records = (
        method["encoding"],
        method["embedding"],
        space["type"] == "records",
    )
    encoding = (
        _typed("schema", space["schema"])
        if is_records
        else {"type": "taxa", "names": names, "follows_renaming": False}
    )
    found, reliance = {"encoding": encoding, "rows": space["rows"]}, None
    if method["metric"] is not None:
        found |= {
            "type": "metric",
            "metric": method["metric"],
            "units": learned.get("spans", [learned.get("floor")]),
        }
    else:
        scorer = _scorer(embedding["scorer"], learned, len(names))
        found |= _typed("forest measure", embedding) | {
            "scorer": scorer,
            "classes": space["classes"],
        }
        reliance = scorer["relevances"]
    if is_records:
        return found, [_field_check("records", space["schema"], learned, reliance)]
    return found, [
        _typed(
            "community",
            learned,
            "floor",
            "richness",
            "prevalence",
            "least_familiar",
            "least_uneven",
        )
    ]


def _novelty(ranges: Document | None, offset: float, reason: str) -> list[Document]:
    return (
        []
        if ranges is None
        else [_typed("novelty", ranges) | {"offset": offset, "reason": reason}]
    )


def _series(space: Document) -> tuple[Document, list[Document]]:
    checks = [
        _typed("signal", space["ranges"]) | {"spread": space["spread"]},
        _typed("orientation", space["posture"]),
    ]
    shape = _novelty(
        space["shape"], 1, "Its shape is unlike that of any training series."
    )
    return _typed("series", space, "metric") | {
        "prototypes": list(space["prototypes"])
    }, checks + shape


def _sequences(space: Document) -> tuple[Document, list[Document]]:
    metric, alphabet, checks = space["metric"], space["alphabet"], []
    if alphabet is not None:
        checks.append(
            _typed("letters", alphabet)
            | _part(space["ranges"], 0, 3)
            | {"spelling": metric["spelling"]}
        )
    if metric["type"] == "hamming":
        checks.append(
            {"type": "loci", "measure": metric} | _part(space["ranges"], -1, None)
        )
    words = _novelty(
        space["novelty"], 0.1, "Its k-mers are unlike those of any training sequence."
    )
    return _typed("sequences", space, "metric") | {
        "prototypes": list(space["prototypes"])
    }, checks + words


def model_from_fields(model: Document) -> Document:
    """Give today's form of a model whose parts stand as its release's classes held them."""
    space, checks, covariates = (
        model["space"],
        list[Document](),
        model.get("covariates"),
    )
    steps = {
        "abundances": _table,
        "records": _table,
        "series": _series,
        "sequences": _sequences,
    }
    if space is not None and space["type"] in steps:
        space, checks = steps[space["type"]](space)
    if model.get("ranges") is not None:
        checks = [_typed("ranges", model["ranges"])]
    if covariates is not None:
        schema, fields = covariates["schema"], covariates["fields"]
        scorer = _scorer(covariates["scorer"], fields, len(schema["names"]))
        covariates = covariates | {
            "scorer": scorer,
            "check": _field_check("covariates", schema, fields, scorer["relevances"]),
        }
    return model | {"space": space, "checks": checks, "covariates": covariates}


def _space_fields(space: Document, features: list[str] | None) -> Document:
    """Version 1 stored only one space, and so did not name it."""
    found = space | {"type": (name := space.get("name", "vectors"))}
    if name in ("abundances", "records"):
        rows = np.array(space["rows"], np.float64)
        rows.flat[np.array(space["gaps"], np.int64)] = np.nan
        return found | {"names": features, "method": space, "rows": rows}
    if name == "series":
        measure, ends = (
            _typed(space["metric"], space["measure"]),
            np.cumsum(space["lengths"], dtype=np.int64),
        )
        metric = measure | {"convolutions": space["measure"]}
        return found | {
            "metric": metric,
            "prototypes": np.split(np.array(space["points"]), ends[:-1], axis=1),
        }
    if name == "sequences":
        prototypes = [
            each if isinstance(each, str) else [cell or "" for cell in each]
            for each in space["prototypes"]
        ]
        metric = _typed(space["metric"], space["measure"]) | {
            "spelling": space["spelling"]
        }
        return found | {"metric": metric, "prototypes": prototypes}
    return found


def migrated(document: Document) -> Document:
    """Give today's form of a document of version 1 or 2."""
    model, marks = (
        document["model"],
        {"anchors": "joint", "coefficients": "mixtures", "weights": "vote"},
    )
    # Those versions did not name the assignment, so each is told by a field that is its own.
    assignment = _typed(
        next((marks[name] for name in marks if name in model["assignment"]), "nearest"),
        model["assignment"],
    )
    space = model["space"] and _space_fields(model["space"], document["feature_names"])
    kind = space["type"].replace("projected", "vectors") if space else "dissimilarities"
    return document | {
        "kind": kind,
        "model": model_from_fields(model | {"assignment": assignment, "space": space}),
    }
