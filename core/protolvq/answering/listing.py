"""What a caller must measure a new object against."""

from pydantic import JsonValue

from protolvq.answering.card import list_card
from protolvq.answering.partial import first_prototype
from protolvq.answering.target import Target
from protolvq.answering.withholding import without_patients_values
from protolvq.measures.description import Description
from protolvq.model.mixture import Mixtures
from protolvq.model.rule import Model


def list_prototypes(target: Target) -> dict[str, JsonValue]:
    """Give the body of `/prototypes`, without the fields that do not apply."""
    bundle = target.bundle
    model = bundle.model
    ids = target.prototype_ids
    description = model.input_space.describe()

    # All are named here, since this is their order in the reply.
    body: dict[str, JsonValue] = {
        "model": target.ref,
        "prototypes": _prototypes(target, description),
        "feature_names": None,
        "metric": description.metric,
        "mixtures": None,
        "first_prototype": None,
        "calibration": None,
    }
    if bundle.feature_names is not None:
        body["feature_names"] = [*bundle.feature_names]
    if isinstance(model.assignment, Mixtures):
        body["mixtures"] = model.assignment.listed(ids, model.classes)
    if model.profile is not None:
        body["first_prototype"] = ids[first_prototype(model)]
    if "panel" in description.shared:
        body["calibration"] = _calibration(model)
    if target.withholds_cases:
        body.update(without_patients_values(description.shared, bundle))
    else:
        body.update(description.shared)
    if "card" in description.shared:
        body["card"] = list_card(model, bundle.dictionary)
    return {name: value for name, value in body.items() if value is not None}


def _prototypes(target: Target, description: Description) -> list[JsonValue]:
    """Give each prototype's fields, as far as this caller may see them."""
    model = target.bundle.model
    own_fields = {} if target.withholds_cases else description.per_prototype
    undecided = model.undecided.tolist()

    prototypes: list[JsonValue] = []
    for place, name in enumerate(target.prototype_ids):
        fuzzy_label = model.fuzzy_labels[place].tolist()
        prototype: dict[str, JsonValue] = {
            "id": name,
            "label": model.classes[model.prototype_classes[place]],
            "fuzzy_label": dict(zip(model.classes, fuzzy_label, strict=True)),
            "undecided": undecided[place],
        }
        for field, values in own_fields.items():
            prototype[field] = values[place]
        prototypes.append(prototype)
    return prototypes


def _calibration(model: Model) -> JsonValue:
    offsets = dict(zip(model.classes, model.calibration.log_pi.tolist(), strict=True))
    return {"slope": model.calibration.gamma, "offsets": offsets}
