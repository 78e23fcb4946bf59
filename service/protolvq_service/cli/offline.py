"""Training with no service."""

import json
import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import protolvq
from protolvq.dataset.ids import NAME_PATTERN
from protolvq.evaluation.report_types import Report

from protolvq_service.cli.figures import print_headline
from protolvq_service.cli.output import emit, print_reading, progress_bar, warn
from protolvq_service.cli.questions import asking_for
from protolvq_service.pages.card import render_card
from protolvq_service.pages.report import render_report
from protolvq_service.schemas.replies import DryRun, ModelInfo
from protolvq_service.store.artefacts import pack


def _report_of(model: protolvq.LoadedModel) -> Report | None:
    return Report.model_validate(model.report) if model.report else None


def info_of(model: protolvq.LoadedModel) -> ModelInfo:
    """Describe a model as the service would a first version."""
    artefact = pack(model.target.bundle, _report_of(model))
    # What the registry would add to the summary.
    as_version = {
        "model": model.ref,
        "name": model.ref,
        "version": 1,
        "aliases": [],
        "sha256": "",
        "created_at": datetime.now(UTC),
    }
    return ModelInfo.model_validate(dict(artefact.summary) | as_version)


def card_page(model: protolvq.LoadedModel) -> str:
    """Draw a card as a page without links."""
    return render_card(model.target, _report_of(model), home=None)


def _name_after(path: Path | None) -> str:
    """Name a model after its file, if that makes a valid name."""
    if path is not None and re.fullmatch(NAME_PATTERN, path.stem):
        return path.stem
    return "model"


def dry_run_here(fields: dict[str, Any]) -> DryRun:
    """Say what the fields of `/train` would read."""
    fields.pop("name", None)
    found = asking_for(fields, lambda given: protolvq.dry_run(**given))
    return DryRun.model_validate(found)


def train_here(
    fields: dict[str, Any],
    output: Path | None,
    page: Path | None,
    card: Path | None,
    *,
    as_json: bool,
) -> None:
    """Train from the fields of `/train`, and write the model, its report and card."""
    name = fields.pop("name", None) or _name_after(output or page)

    def train(given: dict[str, Any]) -> protolvq.LoadedModel:
        with progress_bar() as show:
            return protolvq.train(name=name, on_progress=show, **given)

    model = asking_for(fields, train)
    report = Report.model_validate(model.report) if model.report else None
    if output:
        model.save(output)
    if page:
        emit(render_report(info_of(model), model.target, report, home=None), page)
    if card:
        emit(card_page(model), card)

    print_reading(model.target.bundle.reading, sys.stderr)
    warn(model.warnings)
    if as_json:
        print(json.dumps(model.report, indent=2))
        return
    if report:
        print_headline(report)
    else:
        print(f"{name}: not validated")
    if output:
        print(f"Model: {output}")
    if page:
        print(f"Report: {page}")
    if card:
        print(f"Card: {card}")
