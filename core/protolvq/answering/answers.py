"""Measured objects, and the fields of their answers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from protolvq.answering.diagnosis import batch_warnings, outlier_detail
from protolvq.answering.explanation import explain, withhold_cases
from protolvq.answering.partial import Estimate, estimate
from protolvq.answering.patients import group_answers
from protolvq.answering.query import Target
from protolvq.answering.reply import Plain
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.model.rule import Predictions

_COLUMNS = (
    "scores",
    "responsibilities",
    "labels",
    "confidence",
    "ambiguous",
    "outlier",
    "nearest",
)


@dataclass
class Answers:
    """New objects, checked and measured against one model.

    Attributes
    ----------
    dissimilarities : ndarray
        Objects x prototypes. In a partial request, NaN stands for what was not measured.
    values : ndarray or None
        The objects themselves, where the model measured them.
    reasons : dict
        By row, what admission found implausible.
    notes : list of str
        The warnings of reading and admission.
    covariates : ndarray or None
        The objects' covariates, where the model takes some.
    unavailable : ndarray or None
        Set for a partial request: the prototypes that are never asked for.
    """

    target: Target
    objects: Dataset
    dissimilarities: Floats
    values: np.ndarray | None
    reasons: dict[int, str]
    notes: list[str]
    unclassified_below: float | None
    covariates: np.ndarray | None = None
    unavailable: Bools | None = None

    @cached_property
    def _estimates(self) -> dict[int, Estimate]:
        if self.unavailable is None:
            return {}
        model, table, covariates = (
            self.target.bundle.model,
            self.dissimilarities,
            self.covariates,
        )
        return {
            row: estimate(
                model,
                table[row],
                self.unavailable,
                None if covariates is None else covariates[[row]],
            )
            for row in np.flatnonzero(np.isnan(table).any(axis=1)).tolist()
        }

    @cached_property
    def _completed(self) -> Floats:
        """A partial row stands as its expected complete row."""
        table = self.dissimilarities.copy() if self._estimates else self.dissimilarities
        for row, found in self._estimates.items():
            table[row] = found.row
        return table

    @cached_property
    def arrays(self) -> Predictions:
        """The answers, with one array for each field."""
        bundle, profile = self.target.bundle, self.target.bundle.model.profile
        # Only measured cells can make a partial row an outlier.
        estimated = {
            row: (
                found.responsibilities,
                bool(profile and profile.partial_fault(self.dissimilarities[row])),
            )
            for row, found in self._estimates.items()
        }
        found = bundle.model.answer(
            self._completed,
            self.values,
            self.covariates,
            features=bundle.feature_names,
            reasons=self.reasons,
            unclassified_below=self.unclassified_below,
            estimated=estimated,
        )
        for row in estimated:
            found.nearest[row] = np.nanargmin(self.dissimilarities[row])
        return found

    @cached_property
    def warnings(self) -> list[str]:
        """What the sender should check."""
        model, (reasons, of_checks) = self.target.bundle.model, self.arrays.flags
        of_batch = batch_warnings(
            model, self.dissimilarities, reasons, measured_here=self.values is not None
        )
        return [*self.notes, *of_checks, *of_batch]

    def subset(self, rows: Ints) -> Self:
        """Give the answers for some of the objects."""
        values, covariates = (
            None if each is None else each[rows]
            for each in (self.values, self.covariates)
        )
        objects = self.objects.subset(rows.tolist())
        reasons = {
            place: self.reasons[row]
            for place, row in enumerate(rows.tolist())
            if row in self.reasons
        }
        table = self.dissimilarities[rows]
        return replace(
            self,
            objects=objects,
            dissimilarities=table,
            values=values,
            covariates=covariates,
            reasons=reasons,
        )

    def drift_bins(self) -> np.ndarray:
        """Give, for each object, the bytes that drift is judged from."""
        bundle, rows = self.target.bundle, self.dissimilarities
        if (reference := bundle.evidence.reference) is None:
            return np.empty((len(rows), 0), np.uint8)
        # Which cells a partial row has depends on the object, so they are no fair sample.
        rows = (
            rows
            if self.unavailable is None
            else np.where(np.isnan(rows).any(axis=1, keepdims=True), np.nan, rows)
        )
        return reference.bins(
            bundle.model.input_space, self.values, self.covariates, rows
        )

    def _plain(self, start: int, stop: int) -> list[Plain]:
        """The fields of an ordinary object. This runs for every row, so it holds nothing that is rare."""
        bundle, ids, arrays = self.target.bundle, self.objects.ids, self.arrays
        columns = [getattr(arrays, name)[start:stop].tolist() for name in _COLUMNS]
        classes, positive, prototype_ids = (
            bundle.model.classes,
            bundle.model.positive,
            bundle.prototype_ids,
        )
        return [
            {
                "id": name,
                "label": classes[label],
                "score": None if positive is None else scores[positive],
                "scores": dict(zip(classes, scores)),  # noqa: B905
                "responsibilities": dict(zip(classes, responsibilities)),  # noqa: B905
                "confidence": confidence,
                "unclassified": outlier or ambiguous,
                "reason": "outlier" if outlier else "ambiguous" if ambiguous else None,
                "reason_detail": None,
                "nearest_prototype": prototype_ids[nearest],
            }
            for name, scores, responsibilities, label, confidence, ambiguous, outlier, nearest in zip(
                ids[start:stop] if ids else map(str, range(start, stop)),
                *columns,
                strict=True,
            )
        ]

    def _add_progress(self, answer: Plain, row: int, partial: Estimate | None) -> None:
        asked = partial.next_prototype if partial else None
        answer["settled"] = partial is None or partial.settled
        answer["next_prototype"] = (
            None if asked is None else self.target.bundle.prototype_ids[asked]
        )
        answer["measured"] = int((~np.isnan(self.dissimilarities[row])).sum())
        if not answer["settled"] and answer["reason"] != "outlier":
            answer["unclassified"], answer["reason"] = True, "incomplete"

    def _explanation(self, row: int, most: int) -> Plain:
        """The cells of a partial row that nobody measured are given as null."""
        value, covariates = (
            None if each is None else each[row : row + 1]
            for each in (self.values, self.covariates)
        )
        label, bundle = int(self.arrays.labels[row]), self.target.bundle
        found = explain(
            bundle,
            self._completed[row],
            label,
            self.arrays.responsibilities[row],
            value,
            covariates,
            most,
        )
        unmeasured = {
            bundle.prototype_ids[r]
            for r in np.flatnonzero(np.isnan(self.dissimilarities[row]))
        }
        for term in (term for term in found["prototypes"] if term["id"] in unmeasured):
            term["dissimilarity"] = None
        found["cases"] = [
            case for case in found["cases"] if case["id"] not in unmeasured
        ][:most]
        if self.target.withholds_cases:
            withhold_cases(found)
        return found

    def rows(self, start: int, stop: int, *, explained: int = 0) -> list[Plain]:
        """Answer a stretch of the objects.

        `explained` is how many entries an explanation lists, or 0 for none.
        """
        model, sets, reasons = (
            self.target.bundle.model,
            self.target.bundle.evidence.sets,
            self.arrays.flags.reasons,
        )
        answers = self._plain(start, min(stop, len(self.dissimilarities)))
        for row, answer in enumerate(answers, start):
            if answer["reason"] == "outlier":
                answer["reason_detail"] = reasons.get(row) or outlier_detail(
                    model,
                    self.dissimilarities[row],
                    measured_here=self.values is not None,
                )
            if self.unavailable is not None:
                self._add_progress(answer, row, self._estimates.get(row))
            if sets:
                # An unsettled row has no guarantee, so it rules nothing out.
                is_settled = answer.get("settled", True)
                answer["prediction_set"] = (
                    sets.of(answer["responsibilities"])
                    if is_settled
                    else [*model.classes]
                )
            if explained:
                answer["explanation"] = self._explanation(row, explained)
        return answers

    def outline(self, predictions: list[Plain] | None = None) -> Plain:
        """Give the reply around these predictions. A request with groups needs them all."""
        bundle = self.target.bundle
        reply: Plain = {
            "model": self.target.ref,
            "classes": list(bundle.model.classes),
            "positive_class": bundle.positive_class,
            "threshold": bundle.threshold,
            "predictions": predictions or [],
            "warnings": self.warnings,
        }
        if predictions and (groups := self.objects.text.get("group")):
            reply["groups"] = group_answers(
                bundle.model, predictions, groups, self.unclassified_below
            )
        return reply

    def reply(self, *, explained: int = 0) -> Plain:
        """Give the whole reply."""
        return self.outline(
            self.rows(0, len(self.dissimilarities), explained=explained)
        )
