"""Put a fitted ensemble together with everything that travels with it."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from lotcast.models.card import Card
from lotcast.models.findings import Findings
from lotcast.models.model import FittedModel
from lotcast.training.context import RunContext
from lotcast.training.dropped import dropped_notes
from lotcast.training.ensembling.selection import Choice
from lotcast.training.evaluation import Evaluation
from lotcast.training.history.preview import history_advice
from lotcast.training.inspection.misses import find_misses, wild_notes
from lotcast.training.inspection.over_time import held_out_over_time
from lotcast.training.intervals.in_lots import fit_errors
from lotcast.training.measurements import fit_measurements
from lotcast.training.monitoring_reference import fit_reference
from lotcast.training.refit.pending import Refit
from lotcast.training.traces.overlays import find_overlays
from lotcast.training.tuning.search_result import SearchResult


def leaderboard(search: SearchResult, choice: Choice) -> list[dict[str, Any]]:
    """The shipped members and each learner's best trial, by validation loss."""
    weights = {t.number: float(w) for t, w in zip(choice.trials, choice.weights, strict=True)}
    ranked = sorted(search.complete, key=lambda trial: trial.loss or 0)
    best_of_each = {trial.config.learner: trial.number for trial in reversed(ranked)}
    return [
        {
            "trial": trial.label,
            "learner": trial.config.learner,
            "views": ",".join(trial.config.transformers),
            "metric": search.plan.loss_name,
            "loss": search.plan.shown_loss(trial.loss or 0),
            "weight": round(weights.get(trial.number, 0.0), 4),
            "rounds": trial.rounds,
            "fit_seconds": round(trial.fit_seconds, 3),
        }
        for trial in ranked
        if trial.number in weights or trial.number in best_of_each.values()
    ]


def assemble(
    shipped: Refit, evaluation: Evaluation, findings: Findings, context: RunContext
) -> FittedModel:
    """Add intervals, the monitoring reference and the model's card to the shipped ensemble."""
    search, prepared, ensemble = evaluation.choices.search, evaluation.prepared, shipped.ensemble
    problem = prepared.problem
    notes = list(dict.fromkeys([*search.notes, *shipped.notes, *evaluation.notes]))
    misses = find_misses(evaluation, ensemble)
    notes += wild_notes(misses, evaluation) + dropped_notes(ensemble, prepared.preprocessor.sources)
    notes += history_advice(evaluation)
    context.progress.note(*notes)
    card = Card(
        trained=datetime.now(UTC).isoformat(timespec="seconds"),
        rows=len(problem.truth) + context.workers.extra_rows,
        data_digest=problem.digest,
        recipe=problem.resolved_recipe,
        conventions=problem.conventions.model_dump(exclude_defaults=True),
        split=prepared.plan.kind,
        score=evaluation.score,
        method=shipped.choice.method,
        leaderboard=leaderboard(search, shipped.choice),
        leaks=prepared.leaks,
        notes=prepared.notes + notes,
        misses=misses,
    )
    noise, shared_error = fit_errors(evaluation, ensemble)
    return FittedModel(
        problem.target,
        problem.roles,
        prepared.preprocessor,
        ensemble,
        card,
        replace(
            findings,
            over_time=held_out_over_time(evaluation, noise),
            overlays=find_overlays(problem, findings.drivers),
        ),
        noise,
        shared_error,
        measurements=fit_measurements(problem, prepared.data),
        reference=fit_reference(prepared, evaluation),
        history=problem.history,
        traces=[joined.summarizer for joined in problem.traces],
    )
