"""What a caller must measure a new object against."""

from pydantic import JsonValue

from protolvq.answering.partial import first_prototype
from protolvq.answering.query import Target
from protolvq.model.mixture import Mixtures
from protolvq.model.rule import Model


def _calibration(model: Model) -> JsonValue:
    offsets = dict(zip(model.classes, model.calibration.log_pi.tolist(), strict=True))
    return {"slope": model.calibration.gamma, "offsets": offsets}


def list_prototypes(target: Target) -> dict[str, JsonValue]:
    """Give the body of `/prototypes`, without the fields that do not apply."""
    bundle, model = target.bundle, target.bundle.model
    description, mixtures = model.input_space.describe(), model.assignment
    withheld = ("object", "vector", "positions") if target.withholds_cases else ()
    prototypes: list[JsonValue] = [
        {
            "id": name,
            "label": model.classes[model.prototype_classes[r]],
            "fuzzy_label": dict(
                zip(model.classes, model.fuzzy_labels[r].tolist(), strict=True)
            ),
            "undecided": undecided,
            **{
                field: values[r]
                for field, values in description.per_prototype.items()
                if field not in withheld
            },
        }
        for r, (name, undecided) in enumerate(
            zip(bundle.prototype_ids, model.undecided.tolist(), strict=True)
        )
    ]
    fields: dict[str, JsonValue] = {
        "model": target.ref,
        "prototypes": prototypes,
        "feature_names": None
        if bundle.feature_names is None
        else [*bundle.feature_names],
        "metric": description.metric,
        "mixtures": mixtures.listed(bundle.prototype_ids, model.classes)
        if isinstance(mixtures, Mixtures)
        else None,
        "first_prototype": bundle.prototype_ids[first_prototype(model)]
        if model.profile
        else None,
        "calibration": _calibration(model) if "panel" in description.shared else None,
        **description.shared,
    }
    return {name: value for name, value in fields.items() if value is not None}
