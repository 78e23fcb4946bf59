"""Out-of-fold predictions, kept with a model so that its cut can move without retraining."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class
from protolvq.dataset.overlap import Fingerprint
from protolvq.dataset.stored import Document
from protolvq.errors import InvalidInputError
from protolvq.model.conformal import PredictionSets
from protolvq.model.operating_point import OperatingPoint, check_guarantee, choose_threshold, unreachable
from protolvq.model.rule import Model
from protolvq.model.stability import Stability
from protolvq.model.stopping import Stopping

NO_SETS = (
    "coverage: prediction sets are learned from held-out objects, and without validation there are none. "
    "Train with validation, or send coverage to /recalibrate with a labelled cohort."
)


@dataclass(frozen=True, eq=False)
class Validation:
    """A row for each training object, predicted by the fold that left it out.

    `inner_scores[f]` holds, for two classes, the positive responsibilities of fold f's training objects
    from its own inner folds: what that fold chooses its threshold from. `baseline` holds the responsibilities of
    nearest neighbours, and `covariates_alone` those of a model without the samples.
    """

    fold_of: Ints
    responsibilities: Floats
    outlier: Bools
    inner_scores: list[Floats]
    baseline: Floats | None
    twins: int
    covariates_alone: Floats | None = None

    @property
    def folds(self) -> int:
        return int(self.fold_of.max()) + 1

    def thresholds(self, point: OperatingPoint | None, is_case: Bools, groups: Ints | None = None) -> Floats:
        """Each object's threshold, from a fold that never saw it."""
        by_fold = []
        for fold, scores in enumerate(self.inner_scores):
            kept = self.fold_of != fold
            by_fold.append(choose_threshold(point, scores, is_case[kept], None if groups is None else groups[kept]))
        return np.array(by_fold)[self.fold_of]

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "fold_of": self.fold_of,
            "responsibilities": self.responsibilities,
            "outlier": self.outlier,
            "inner_scores": self.inner_scores,
            "baseline": self.baseline,
            "twins": self.twins,
            "covariates_alone": self.covariates_alone,
        }

    @classmethod
    def read(cls, source: Document, labels: Ints, n_classes: int) -> Self:
        """Check and open the stored form."""
        size = len(labels)
        fold_of, inner = stored.integers(source, "fold_of", (size,), 0, size), source["inner_scores"]
        stored.require(len(inner) == (fold_of.max() + 1 if n_classes == 2 else 0), "inner_scores")
        folds_per_class = units_per_class(labels, fold_of, n_classes)
        stored.require(folds_per_class.min() > 1 and np.bincount(fold_of).all(), "fold_of")

        def optional(name: str) -> Floats | None:
            return stored.floats(source, name, (size, n_classes), 0, 1) if stored.has(source, name) else None

        return cls(
            fold_of=fold_of,
            responsibilities=stored.floats(source, "responsibilities", (size, n_classes), 0, 1),
            outlier=stored.floats(source, "outlier", (size,), 0, 1).astype(bool),
            inner_scores=[
                stored.floats({"inner_scores": scores}, "inner_scores", (int((fold_of != fold).sum()),), 0, 1)
                for fold, scores in enumerate(inner)
            ],
            baseline=optional("baseline"),
            twins=int(stored.number(source, "twins", 0, size)),
            covariates_alone=optional("covariates_alone"),
        )


@dataclass(frozen=True, eq=False)
class DataMap:
    """A sample of training objects and all prototypes, placed in a plane."""

    points: Floats
    labels: Ints
    prototypes: Floats

    def write(self) -> Document:
        """Give the stored form."""
        return {"points": self.points, "labels": self.labels, "prototypes": self.prototypes}

    @classmethod
    def read(cls, source: Document, n_prototypes: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        points = stored.floats(source, "points", (None, 2))
        labels = stored.integers(source, "labels", points.shape[:1], 0, n_classes - 1)
        return cls(points, labels, stored.floats(source, "prototypes", (n_prototypes, 2)))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Labelled objects, with the responsibilities that a model gave them without having trained on them."""

    labels: Ints
    groups: Ints | None
    responsibilities: Floats

    def scored(self, positive: int) -> tuple[Floats, Bools, Ints | None]:
        """Give the positive class's scores, which objects are cases, and the groups."""
        return self.responsibilities[:, positive], self.labels == positive, self.groups


@dataclass(frozen=True, eq=False)
class Recalibration(HeldOut):
    """The cohort of another site, to which the calibration was fitted. It holds no ids.

    In `validation`, each fold is predicted with a calibration from the other folds. `is_separate` says that no
    overlap with the training objects was found.
    """

    validation: Validation
    subgroups: list[str] | None
    fingerprint: Fingerprint
    is_separate: bool
    warnings: list[str]

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "labels": self.labels,
            "groups": self.groups,
            "responsibilities": self.responsibilities,
            "validation": self.validation.write(),
            "subgroups": self.subgroups,
            "fingerprint": self.fingerprint.write(),
            "is_separate": self.is_separate,
            "warnings": self.warnings,
        }

    @classmethod
    def read(cls, source: Document, n_classes: int) -> Self:
        """Check and open the stored form."""
        labels, groups = _read_labels(source, n_classes)
        subgroups = stored.typed(source, "subgroups", list[str]) if stored.has(source, "subgroups") else None
        stored.require(subgroups is None or len(subgroups) == len(labels), "subgroups")
        return cls(
            labels,
            groups,
            stored.floats(source, "responsibilities", (len(labels), n_classes), 0, 1),
            Validation.read(source["validation"], labels, n_classes),
            subgroups,
            Fingerprint.read(source["fingerprint"]),
            stored.typed(source, "is_separate", bool),
            stored.typed(source, "warnings", list[str]),
        )


def _read_labels(source: Document, n_classes: int) -> tuple[Ints, Ints | None]:
    labels = stored.integers(source, "labels", (None,), 0, n_classes - 1)
    has_groups = source["groups"] is not None
    return labels, stored.integers(source, "groups", labels.shape, 0, len(labels)) if has_groups else None


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of a model's performance, and what is set from that.

    Attributes
    ----------
    labels, groups : ndarray
        Of the training objects.
    scores : ndarray or None
        Out-of-fold positive responsibilities, where there are two classes and enough objects.
    repeats : tuple of Validation
        The repeats after the first, which is `validation`.
    sites : list of str or None
        The folds' names, where each fold is a site.
    ids : list of str or None
        The training objects' ids, where the request asked to keep them.
    """

    labels: Ints
    groups: Ints | None
    scores: Floats | None
    validation: Validation | None
    data_map: DataMap
    repeats: tuple[Validation, ...] = ()
    sites: list[str] | None = None
    ids: list[str] | None = None
    stability: Stability | None = None
    stopping: Stopping | None = None
    sets: PredictionSets | None = None
    recalibration: Recalibration | None = None

    def held_out(self, positive: int | None) -> HeldOut | None:
        """Give the objects that the threshold and the prediction sets are chosen on."""
        if self.recalibration:
            return self.recalibration
        if self.validation:
            return HeldOut(self.labels, self.groups, self.validation.responsibilities)
        if self.scores is None or positive is None:
            return None
        columns = (1 - self.scores, self.scores) if positive else (self.scores, 1 - self.scores)
        return HeldOut(self.labels, self.groups, np.column_stack(columns))

    def threshold(self, point: OperatingPoint | None, positive: int | None) -> float:
        """Give the threshold for an operating point that has passed `check_operating_point`."""
        if positive is None or (known := self.held_out(positive)) is None:
            return point.threshold if point and point.threshold else 0.5
        scores, is_case, groups = known.scored(positive)
        check_guarantee(point, is_case, groups)
        if point and point.confidence and (reason := unreachable(point, scores, is_case, groups)):
            raise InvalidInputError(f"operating_point: {reason} Lower the target, or leave out confidence.")
        return choose_threshold(point, scores, is_case, groups)

    def covering(self, coverage: float | None, positive: int | None) -> Self:
        """Give this evidence with prediction sets of that coverage; None is without sets."""
        if coverage is None:
            return replace(self, sets=None)
        if (known := self.held_out(positive)) is None:
            raise InvalidInputError(NO_SETS)
        return replace(self, sets=PredictionSets.fit(coverage, known.responsibilities, known.labels, known.groups))

    def shortfalls(self, point: OperatingPoint | None, model: Model) -> list[str]:
        """Warn of a target or a coverage that the held-out objects are too few for."""
        if (known := self.held_out(model.positive)) is None:
            return []
        of_target = None if model.positive is None else unreachable(point, *known.scored(model.positive))
        of_sets = self.sets.shortfall(model.classes, known.labels, known.groups) if self.sets else None
        return [each for each in (of_target, of_sets) if each]

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "labels": self.labels,
            "groups": self.groups,
            "scores": self.scores,
            "validation": self.validation and self.validation.write(),
            "data_map": self.data_map.write(),
            "repeats": [each.write() for each in self.repeats],
            "sites": self.sites,
            "ids": self.ids,
            "stability": self.stability and self.stability.model_dump(),
            "stopping": self.stopping and self.stopping.model_dump(),
            "sets": self.sets and self.sets.write(),
            "recalibration": self.recalibration and self.recalibration.write(),
        }

    @classmethod
    def read(cls, source: Document, n_prototypes: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        labels, groups = _read_labels(source, n_classes)
        size, has = len(labels), partial(stored.has, source)
        validation = Validation.read(source["validation"], labels, n_classes) if has("validation") else None
        stability = stored.typed(source, "stability", Stability) if has("stability") else None
        recurrence = stability.recurrence if stability else None
        stored.require(recurrence is None or len(recurrence) == n_prototypes, "stability")
        return cls(
            labels=labels,
            groups=groups,
            scores=None if source["scores"] is None else stored.floats(source, "scores", labels.shape, 0, 1),
            validation=validation,
            data_map=DataMap.read(source["data_map"], n_prototypes, n_classes),
            repeats=tuple(Validation.read(each, labels, n_classes) for each in source.get("repeats") or ()),
            sites=stored.names(source, "sites", validation.folds if validation else 0) if has("sites") else None,
            ids=stored.names(source, "ids", size) if has("ids") else None,
            stability=stability,
            stopping=stored.typed(source, "stopping", Stopping) if has("stopping") else None,
            sets=PredictionSets.read(source["sets"], n_classes) if has("sets") else None,
            recalibration=Recalibration.read(source["recalibration"], n_classes) if has("recalibration") else None,
        )
