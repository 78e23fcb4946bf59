"""Measured objects, and the fields of their answers."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from protolvq.answering.diagnosis import batch_warnings, outlier_detail
from protolvq.answering.explanation import explain
from protolvq.answering.partial import Estimate, estimate
from protolvq.answering.patients import group_answers
from protolvq.answering.reply import Plain
from protolvq.answering.target import Target
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.objects import Dataset
from protolvq.model.rule import PredictionArrays


@dataclass
class Answers:
    """New objects, checked and measured against one model.

    The prediction rule runs once, when an answer is first asked for. `reply` gives the
    whole reply, and `rows` with `outline` give a large one in pieces.

    Attributes
    ----------
    dissimilarities : ndarray
        Objects x prototypes. In a partial request, NaN stands for a missing cell.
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
        """By row, what each partial row shows."""
        if self.unavailable is None:
            return {}
        model = self.target.bundle.model
        is_partial = np.isnan(self.dissimilarities).any(axis=1)
        estimates = {}
        for row in np.flatnonzero(is_partial).tolist():
            cells = self.dissimilarities[row]
            covariates = None if self.covariates is None else self.covariates[[row]]
            estimates[row] = estimate(model, cells, self.unavailable, covariates)
        return estimates

    @cached_property
    def _completed(self) -> Floats:
        """The dissimilarities, with each partial row as its expected complete row."""
        if not self._estimates:
            return self.dissimilarities
        completed = self.dissimilarities.copy()
        for row, partial in self._estimates.items():
            completed[row] = partial.row
        return completed

    @cached_property
    def arrays(self) -> PredictionArrays:
        """The answers, with one array for each field."""
        bundle = self.target.bundle
        profile = bundle.model.profile
        estimated = {}
        for row, partial in self._estimates.items():
            assert profile is not None
            # Only measured cells can make a partial row an outlier.
            is_unusual = bool(profile.partial_fault(self.dissimilarities[row]))
            estimated[row] = (partial.responsibilities, is_unusual)

        predictions = bundle.model.answer(
            self._completed,
            self.values,
            self.covariates,
            features=bundle.feature_names,
            reasons=self.reasons,
            unclassified_below=self.unclassified_below,
            estimated=estimated,
        )
        # A partial row's nearest prototype is the nearest of those that were measured.
        for row in estimated:
            predictions.nearest[row] = np.nanargmin(self.dissimilarities[row])
        return predictions

    @cached_property
    def warnings(self) -> list[str]:
        """What the sender should check."""
        flags = self.arrays.flags
        of_batch = batch_warnings(
            self.target.bundle.model,
            self.dissimilarities,
            flags.reasons,
            measured_here=self.values is not None,
        )
        return [*self.notes, *flags.warnings, *of_batch]

    @cached_property
    def signatures(self) -> Floats:
        """Rows by which a fingerprint knows these objects again."""
        if self.values is None:
            return self.dissimilarities
        space = self.target.bundle.model.input_space
        return space.signatures(self.values, self.dissimilarities)

    def subset(self, rows: Ints) -> Self:
        """Give the answers for some of the objects."""
        old_rows = rows.tolist()
        reasons = {
            new_row: self.reasons[old_row]
            for new_row, old_row in enumerate(old_rows)
            if old_row in self.reasons
        }
        return replace(
            self,
            objects=self.objects.subset(old_rows),
            dissimilarities=self.dissimilarities[rows],
            values=None if self.values is None else self.values[rows],
            covariates=None if self.covariates is None else self.covariates[rows],
            reasons=reasons,
        )

    def drift_bins(self) -> np.ndarray:
        """Give, for each object, the bytes that drift is judged from."""
        bundle = self.target.bundle
        reference = bundle.evidence.reference
        rows = self.dissimilarities
        if reference is None:
            return np.empty((len(rows), 0), np.uint8)
        if self.unavailable is not None:
            # Which cells a partial row has depends on the object, so they are no fair
            # sample.
            is_partial = np.isnan(rows).any(axis=1, keepdims=True)
            rows = np.where(is_partial, np.nan, rows)
        space = bundle.model.input_space
        return reference.bins(space, self.values, self.covariates, rows)

    def reply(self, *, explained: int = 0) -> Plain:
        """Give the whole reply. `explained` is as in `rows`."""
        predictions = self.rows(0, len(self.dissimilarities), explained=explained)
        return self.outline(predictions)

    def outline(self, predictions: list[Plain] | None = None) -> Plain:
        """Give the reply around these predictions.

        A request with groups needs them all.
        """
        bundle = self.target.bundle
        reply: Plain = {
            "model": self.target.ref,
            "classes": list(bundle.model.classes),
            "positive_class": bundle.positive_class,
            "threshold": bundle.threshold,
            "predictions": predictions or [],
            "warnings": self.warnings,
        }
        if bundle.endpoint is not None:
            reply["horizon"] = bundle.endpoint.horizon
            reply["time_unit"] = bundle.endpoint.unit
        groups = self.objects.text.get("group")
        if predictions and groups:
            reply["groups"] = group_answers(
                bundle.model, predictions, groups, self.unclassified_below
            )
        return reply

    def rows(self, start: int, stop: int, *, explained: int = 0) -> list[Plain]:
        """Answer the objects from `start` up to, but not including, `stop`.

        `explained` is how many entries an explanation lists, or 0 for none.
        """
        model = self.target.bundle.model
        sets = self.target.bundle.evidence.sets
        reasons = self.arrays.flags.reasons
        measured_here = self.values is not None

        answers = self._common_fields(start, min(stop, len(self.dissimilarities)))
        for row, answer in enumerate(answers, start):
            if answer["reason"] == "outlier":
                answer["reason_detail"] = reasons.get(row) or outlier_detail(
                    model, self.dissimilarities[row], measured_here=measured_here
                )
            if model.algorithm == "card":
                answer["points"] = self._points(row)
            if self.unavailable is not None:
                self._add_progress(answer, row)
            if sets is not None:
                if answer.get("settled", True):
                    answer["prediction_set"] = sets.of(answer["responsibilities"])
                else:
                    # An unsettled row has no guarantee, so it rules nothing out.
                    answer["prediction_set"] = list(model.classes)
            if explained:
                answer["explanation"] = self._explanation(row, explained)
        return answers

    def _common_fields(self, start: int, stop: int) -> list[Plain]:
        """Give the fields that every answer has.

        The loop runs for every row, so it holds nothing that is rare. Its `zip`s are
        not strict, since that keyword makes them slower.
        """
        bundle = self.target.bundle
        classes = bundle.model.classes
        positive = bundle.model.positive
        prototype_ids = self.target.prototype_ids
        ids = self.objects.ids
        names = ids[start:stop] if ids else map(str, range(start, stop))

        arrays = self.arrays
        rows = zip(
            names,
            arrays.labels[start:stop].tolist(),
            arrays.scores[start:stop].tolist(),
            arrays.responsibilities[start:stop].tolist(),
            arrays.confidence[start:stop].tolist(),
            arrays.outlier[start:stop].tolist(),
            arrays.ambiguous[start:stop].tolist(),
            arrays.nearest[start:stop].tolist(),
            strict=True,
        )
        answers = []
        for name, label, scores, shares, confidence, outlier, unsure, nearest in rows:
            if outlier:
                reason = "outlier"
            elif unsure:
                reason = "ambiguous"
            else:
                reason = None
            answer = {
                "id": name,
                "label": classes[label],
                "score": None if positive is None else scores[positive],
                "scores": dict(zip(classes, scores)),  # noqa: B905
                "responsibilities": dict(zip(classes, shares)),  # noqa: B905
                "confidence": confidence,
                "unclassified": outlier or unsure,
                "reason": reason,
                "reason_detail": None,
                "nearest_prototype": prototype_ids[nearest],
            }
            answers.append(answer)
        return answers

    def _points(self, row: int) -> float | None:
        """Give a card's total, which is the dissimilarity to its negative prototype."""
        positive = self.target.bundle.model.positive
        assert positive is not None
        total = float(self.dissimilarities[row, 1 - positive])
        if math.isnan(total):
            return None
        return int(total) if total.is_integer() else total

    def _add_progress(self, answer: Plain, row: int) -> None:
        """Add the fields of a partial request: how far measuring has come."""
        partial = self._estimates.get(row)
        settled = partial is None or partial.settled
        next_prototype = None
        if partial is not None and partial.next_prototype is not None:
            next_prototype = self.target.prototype_ids[partial.next_prototype]
        is_measured = ~np.isnan(self.dissimilarities[row])

        answer["settled"] = settled
        answer["next_prototype"] = next_prototype
        answer["measured"] = int(is_measured.sum())
        if not settled and answer["reason"] != "outlier":
            answer["unclassified"] = True
            answer["reason"] = "incomplete"

    def _explanation(self, row: int, most: int) -> Plain:
        """Explain one answer, with only what was measured and may be shown."""
        only_row = slice(row, row + 1)
        explanation = explain(
            self.target,
            self._completed[row],
            int(self.arrays.labels[row]),
            self.arrays.responsibilities[row],
            value=None if self.values is None else self.values[only_row],
            covariates=None if self.covariates is None else self.covariates[only_row],
            most=most,
        )

        # The estimated cells of a partial row must not pass for measured ones.
        gaps = np.flatnonzero(np.isnan(self.dissimilarities[row]))
        unmeasured = {self.target.prototype_ids[place] for place in gaps}
        for term in explanation["prototypes"]:
            if term["id"] in unmeasured and "dissimilarity" in term:
                term["dissimilarity"] = None
        cases = [case for case in explanation["cases"] if case["id"] not in unmeasured]
        explanation["cases"] = cases[:most]
        return explanation
