"""Put a fitted ensemble together with everything that travels with it."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from lotcast.models.card import Card
from lotcast.models.ensemble import Ensemble
from lotcast.models.findings import Findings
from lotcast.models.model import FittedModel
from lotcast.training.dropped import dropped_notes
from lotcast.training.ensembling.selection import Choice
from lotcast.training.evaluation import Evaluation
from lotcast.training.intervals.in_lots import fit_errors
from lotcast.training.late import fit_measurements
from lotcast.training.monitoring_reference import fit_reference
from lotcast.training.tuning.search import Search


def loss_name(search: Search) -> str:
    return "log_loss" if search.prepared.data.classes else "mae" if search.absolute else "rmse"


def shown_loss(search: Search, loss: float) -> float:
    """A search's mean row loss, as the metric that `loss_name` names."""
    return float(np.sqrt(loss)) if loss_name(search) == "rmse" else loss


def leaderboard(choice: Choice) -> list[dict[str, Any]]:
    search = choice.search
    weights = {t.number: float(w) for t, w in zip(choice.trials, choice.weights, strict=True)}
    ranked = sorted(search.complete, key=lambda trial: trial.loss or 0)
    best_of_each = {trial.config.learner: trial.number for trial in reversed(ranked)}
    return [
        {
            "trial": trial.label,
            "learner": trial.config.learner,
            "views": ",".join(trial.config.transformers),
            "metric": loss_name(search),
            "loss": shown_loss(search, trial.loss or 0),
            "weight": round(weights.get(trial.number, 0.0), 4),
            "rounds": trial.rounds,
            "fit_seconds": round(trial.fit_seconds, 3),
        }
        for trial in ranked
        if trial.number in weights or trial.number in best_of_each.values()
    ]


def assemble(
    choice: Choice,
    ensemble: Ensemble,
    evaluation: Evaluation,
    findings: Findings,
    outer: list[Choice],
) -> FittedModel:
    """`outer` chose the evaluation's ensembles."""
    prepared = choice.search.prepared
    problem = prepared.problem
    card = Card(
        trained=datetime.now(UTC).isoformat(timespec="seconds"),
        rows=len(problem.truth),
        data_digest=problem.digest,
        recipe=problem.resolved_recipe,
        conventions=problem.conventions.model_dump(exclude_defaults=True),
        split=prepared.plan.kind,
        score=evaluation.score,
        method=choice.method,
        leaderboard=leaderboard(choice),
        leaks=prepared.leaks,
        notes=prepared.notes
        + choice.search.notes
        + dropped_notes(ensemble, prepared.preprocessor.sources),
    )
    noise, shared_error = fit_errors(choice, evaluation, outer)
    return FittedModel(
        problem.target,
        problem.roles,
        prepared.preprocessor,
        ensemble,
        card,
        findings,
        noise,
        shared_error,
        measurements=fit_measurements(problem, prepared.data),
        reference=fit_reference(prepared, evaluation),
    )
