"""Whether a model is good enough to use, and what was wrong with its data, in plain words."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.errors import listing
from lotcast.metrics.scores import METRICS
from lotcast.models.costs import describe_decision
from lotcast.models.model import FittedModel
from lotcast.models.wording import class_name, figure, percent

METRIC_NAMES = {
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "roc_auc": "ROC AUC",
    "quadratic_kappa": "Quadratic kappa",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "r2": "R²",
}
#: Closing less than this share of the way from the baseline to perfection is weak.
_WEAK = 0.1
#: A bias is worth a sentence from this many standard errors and this share of the error.
_CLEAR_BIAS, _LARGE_BIAS = 2.5, 0.1
_MANY_MISSING = 0.1
_FEW_ROWS = 30
_FEW_CAUGHT = 0.1


@dataclass(frozen=True)
class Assessment:
    """Whether a model is good enough to use, as a headline and a few sentences."""

    #: "good", "weak" or "bad".
    tone: str
    headline: str
    sentences: list[str]


def skill(model: FittedModel) -> float:
    """The model's score on a scale from 0, the naive baseline, to 1, a perfect score."""
    score = model.card.score
    perfect = METRICS[score.metric].perfect
    if np.isinf(perfect):
        # An unbounded metric has no perfect score, so the gain is relative to the baseline.
        perfect = score.baseline + np.sign(perfect) * (abs(score.baseline) or 1)
    return (score.value - score.baseline) / ((perfect - score.baseline) or 1)


def judge(model: FittedModel) -> Assessment:
    """Assess a model by its leaks, its floors and its lead over the naive baseline."""
    sentences = [
        _performance(model),
        *_bias(model),
        *describe_decision(model, model.card.score.others),
    ]
    if model.card.leaks:
        why = (
            f"{listing(model.card.leaks)} gives the answer away almost perfectly. If that is known "
            "only after production, the score here is too good to be true."
        )
        return Assessment("bad", "Not ready: check for a leak first", [why, *sentences])
    if _is_clearly_worse(model):
        uses_results = model.history and model.history.forecaster
        guess = "going by the last results" if uses_results else "giving every row the same answer"
        why = (
            f"That is clearly worse than {guess}. Look for a change in the process, or for faults "
            "in the data."
        )
        return Assessment("bad", "Not good enough to use: worse than guessing", [*sentences, why])
    if not model.findings.checks.beats_baseline:
        why = "That is not clearly better than a guess. More rows or other columns may help."
        return Assessment("bad", "Not good enough to use", [*sentences, why])
    if missed := model.findings.checks.missed_floor:
        return Assessment("bad", "Not good enough to use", [*sentences, missed])
    # After a shift, a model can beat the old mean and still follow little of the variation.
    if min(skill(model), model.card.score.others.get("r2", 1)) < _WEAK:
        why = (
            "The gain over a guess is real, but too small to base decisions on. "
            "Most of what decides the outcome is not in these columns."
        )
        return Assessment("weak", "Better than guessing, but weak", [*sentences, why])
    return Assessment("good", "Good enough to use: it clearly beats guessing", sentences)


def _is_clearly_worse(model: FittedModel) -> bool:
    """By training's paired test or, as earlier releases made none, by the score's interval."""
    score = model.card.score
    is_outside = not score.interval[0] <= score.baseline <= score.interval[1]
    return model.findings.loses_to_baseline or (is_outside and skill(model) < 0)


def _bias(model: FittedModel) -> list[str]:
    """A sentence if the held-out predictions are clearly too high or too low on the whole."""
    target, checks = model.target, model.findings.checks
    predicted, actual = np.array([checks.overall.predicted, checks.overall.actual])
    if target.classes:
        errors = np.sqrt(np.maximum(predicted * (1 - predicted), 1e-12))
    else:
        errors = np.array([model.card.score.others["rmse"] or 1.0])
    sizes = np.abs(predicted - actual) / errors
    at = int(sizes.argmax())
    if target.positive is not None:
        at = checks.classes.index(target.positive)
    if sizes[at] < max(_CLEAR_BIAS / np.sqrt(model.reference.loss.independent_rows), _LARGE_BIAS):
        return []
    if target.classes:
        return [
            f"It has a bias: it expected {percent(predicted[at])} of the rows to be "
            f"{class_name(target, checks.classes[at])}, and {percent(actual[at])} were."
        ]
    side = "high" if predicted[0] > actual[0] else "low"
    bias = figure(abs(predicted[0] - actual[0]))
    return [f"It has a bias: its predictions were {bias} too {side} on average."]


def _performance(model: FittedModel) -> str:
    score, target, checks = model.card.score, model.target, model.findings.checks
    tested, others = f"On {score.rows:,} rows that it had never seen, the model", score.others
    if not target.classes:
        explained = f"explained {percent(others['r2'])} of its variation"
        if others["r2"] < 0:
            explained = f"did worse than the mean of those rows would (R² {figure(others['r2'])})"
        return (
            f"{tested} missed {target.name} by {figure(others['mae'])} on average, and {explained}."
        )
    commonest = max(checks.overall.actual)
    if target.positive is not None and commonest > 0.8:
        # Accuracy says little where nearly every row has the same outcome.
        rare = class_name(target, target.positive)
        if others["recall"] >= _FEW_CAUGHT:
            return (
                f"{tested} caught {percent(others['recall'])} of those with {rare}, and was right "
                f"{percent(others['precision'])} of the times that it predicted {rare}."
            )
        return (
            f"{tested} gave a row with {rare} a higher chance than "
            f"a row without in {percent(others['roc_auc'])} of comparisons. A guess manages 50%."
        )
    return (
        f"{tested} got {target.name} right {percent(others['accuracy'])} of the time. "
        f"Always answering the commonest is right {percent(commonest)} of the time."
    )


def data_problems(model: FittedModel) -> list[str]:
    """Sentences on the training data: its notes, often empty columns and rare classes."""
    problems, checks = list(model.card.notes), model.findings.checks
    empty = np.isnan(model.findings.domain.sample).mean(axis=0)
    empty_shares = {
        model.preprocessor.sources[feature]: empty[feature]
        for feature in np.argsort(-empty)
        if empty[feature] >= _MANY_MISSING
    }
    if empty_shares:
        problems.append(
            f"Often empty: {listing(empty_shares, 5)}. The emptiest lacks about "
            f"{percent(max(empty_shares.values()))} of its values."
        )
    counts = np.multiply(checks.overall.actual, checks.overall.rows).round()
    if rare := [c for c, count in zip(checks.classes, counts, strict=False) if count < _FEW_ROWS]:
        problems.append(
            f"Fewer than {_FEW_ROWS} held-out rows are "
            f"{listing(class_name(model.target, c) for c in rare)}, so their figures are rough."
        )
    return problems
