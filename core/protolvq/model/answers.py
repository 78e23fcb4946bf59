"""Measured objects, and the fields of their answers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.objects import Dataset
from protolvq.model.diagnosis import outlier_detail
from protolvq.model.explanation import explain
from protolvq.model.partial import Estimate, estimate
from protolvq.model.patients import group_answers
from protolvq.model.query import Target
from protolvq.model.reply import Answer, Reply
from protolvq.model.rule import Predictions, decide
from protolvq.model.single import Row, predict_rows


@dataclass
class Answers:
    """New objects, checked and measured against one model.

    Attributes
    ----------
    dissimilarities : ndarray
        Objects x prototypes. In a partial request, NaN stands for what was not measured.
    values : ndarray or None
        The objects themselves, where the model measured them.
    doubts : dict
        By row, why the object itself is implausible.
    covariates : ndarray or None
        The objects' covariates, where the model takes some.
    unavailable : ndarray or None
        Set for a partial request: the prototypes that are never asked for.
    """

    target: Target
    objects: Dataset
    dissimilarities: Floats
    values: np.ndarray | None
    doubts: dict[int, str]
    warnings: list[str]
    unclassified_below: float | None
    covariates: np.ndarray | None = None
    unavailable: Bools | None = None

    @cached_property
    def arrays(self) -> Predictions:
        """The answers to complete rows, with one array for each field."""
        found = self.target.bundle.model.predict(self.dissimilarities, self.unclassified_below, self.covariates)
        return found.doubting(self.doubts)

    def _covariates_of(self, start: int, stop: int) -> np.ndarray | None:
        return None if self.covariates is None else self.covariates[start:stop]

    def _estimates(self, start: int, stop: int) -> dict[int, Estimate]:
        if self.unavailable is None:
            return {}
        model, lacking = self.target.bundle.model, np.isnan(self.dissimilarities[start:stop]).any(axis=1)
        return {
            row: estimate(model, self.dissimilarities[row], self.unavailable, self._covariates_of(row, row + 1))
            for row in (start + np.flatnonzero(lacking)).tolist()
        }

    def _estimated(self, row: int, scores: list[float], found: Estimate) -> Row:
        """The rule's last steps, for a partial row. Only measured cells can make it an outlier."""
        model, given = self.target.bundle.model, self.dissimilarities[row]
        assert model.profile is not None
        (label,), (confidence,) = decide(found.responsibilities[None], model.positive, model.threshold)
        below = model.unclassified_below if self.unclassified_below is None else self.unclassified_below
        outlier, nearest = bool(model.profile.partial_fault(given)), int(np.nanargmin(given))
        return (
            scores,
            found.responsibilities.tolist(),
            int(label),
            float(confidence),
            bool(confidence < below),
            outlier,
            nearest,
        )

    def _plain(self, found: Iterable[Row], start: int, stop: int) -> list[Answer]:
        """The fields of an ordinary object. This runs for every row, so it holds nothing that is rare."""
        bundle, ids = self.target.bundle, self.objects.ids
        classes, positive, prototype_ids = bundle.model.classes, bundle.model.positive, bundle.prototype_ids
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
            for name, (scores, responsibilities, label, confidence, ambiguous, outlier, nearest) in zip(
                ids[start:stop] if ids else map(str, range(start, stop)), found, strict=True
            )
        ]

    def _flag(self, answer: Answer, row: int) -> None:
        model, measured_here = self.target.bundle.model, self.values is not None
        detail = self.doubts.get(row) or outlier_detail(model, self.dissimilarities[row], measured_here=measured_here)
        answer["unclassified"], answer["reason"], answer["reason_detail"] = True, "outlier", detail

    def _add_progress(self, answer: Answer, row: int, partial: Estimate | None) -> None:
        asked = partial.next_prototype if partial else None
        answer["settled"] = partial is None or partial.settled
        answer["next_prototype"] = None if asked is None else self.target.bundle.prototype_ids[asked]
        answer["measured"] = int((~np.isnan(self.dissimilarities[row])).sum())
        if not answer["settled"] and answer["reason"] != "outlier":
            answer["unclassified"], answer["reason"] = True, "incomplete"

    def _explain(self, answers: list[Answer], table: Floats, start: int) -> None:
        """A partial row is explained as its expected complete row, without the cells that nobody measured."""
        bundle, stop = self.target.bundle, start + len(answers)
        covariates, values = self._covariates_of(start, stop), None if self.values is None else self.values[start:stop]
        labels = np.array([bundle.model.classes.index(answer["label"]) for answer in answers])
        found = replace(bundle.model.predict(table, None, covariates), labels=labels)
        explanations = explain(bundle, table, found, values, covariates)
        for answer, explanation, given in zip(answers, explanations, self.dissimilarities[start:stop], strict=True):
            unmeasured = {bundle.prototype_ids[r] for r in np.flatnonzero(np.isnan(given))}
            for term in (term for term in explanation["prototypes"] if term["id"] in unmeasured):
                term["dissimilarity"] = None
            answer["explanation"] = explanation

    def rows(self, start: int, stop: int, *, explained: bool = False) -> list[Answer]:
        """Answer a stretch of the objects, as plain values: validating our own output would triple the cost."""
        bundle, table, estimates = self.target.bundle, self.dissimilarities[start:stop], self._estimates(start, stop)
        if estimates:
            table = table.copy()
            table[np.array(list(estimates)) - start] = [each.row for each in estimates.values()]
        found = predict_rows(bundle.model, table, self.unclassified_below, self._covariates_of(start, stop))
        if estimates:
            found = [
                self._estimated(row, fields[0], estimates[row]) if row in estimates else fields
                for row, fields in enumerate(found, start)
            ]
        answers, doubts, sets = self._plain(found, start, start + len(table)), self.doubts, bundle.evidence.sets
        for row, answer in enumerate(answers, start):
            if answer["reason"] == "outlier" or row in doubts:
                self._flag(answer, row)
            if self.unavailable is not None:
                self._add_progress(answer, row, estimates.get(row))
            if sets:
                # An unsettled row has no guarantee, so it rules nothing out.
                is_settled = answer.get("settled", True)
                answer["prediction_set"] = (
                    sets.of(answer["responsibilities"]) if is_settled else [*bundle.model.classes]
                )
        if explained:
            self._explain(answers, table, start)
        return answers

    def outline(self, predictions: list[Answer] | None = None) -> Reply:
        """Give the reply around these predictions. A request with groups needs them all."""
        bundle = self.target.bundle
        reply: Reply = {
            "model": self.target.ref,
            "classes": list(bundle.model.classes),
            "positive_class": bundle.positive_class,
            "threshold": bundle.threshold,
            "predictions": predictions or [],
            "warnings": self.warnings,
        }
        if predictions and (groups := self.objects.text.get("group")):
            reply["groups"] = group_answers(bundle.model, predictions, groups, self.unclassified_below)
        return reply

    def reply(self, *, explained: bool = False) -> Reply:
        """Give the whole reply."""
        return self.outline(self.rows(0, len(self.dissimilarities), explained=explained))
