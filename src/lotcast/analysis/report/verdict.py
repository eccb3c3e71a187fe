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
    "mae": "Mean error",
    "r2": "R²",
}
#: Closing less than this share of the way from the baseline to perfection is weak.
_WEAK = 0.1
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
    sentences = [_performance(model), *describe_decision(model, model.card.score.others)]
    if model.card.leaks:
        why = (
            f"{listing(model.card.leaks)} gives the answer away almost perfectly. If that is known "
            "only after production, the score here is too good to be true."
        )
        return Assessment("bad", "Not ready: check for a leak first", [why, *sentences])
    if not model.findings.checks.beats_baseline:
        why = "That is not clearly better than a guess. More rows or other columns may help."
        return Assessment("bad", "Not good enough to use", [*sentences, why])
    if missed := model.findings.checks.missed_floor:
        return Assessment("bad", "Not good enough to use", [*sentences, missed])
    if skill(model) < _WEAK:
        why = "The gain over a guess is real but small, so trust it for trends, not single parts."
        return Assessment("weak", "Better than guessing, but weak", [*sentences, why])
    return Assessment("good", "Good enough to use: it clearly beats guessing", sentences)


def _performance(model: FittedModel) -> str:
    score, target, checks = model.card.score, model.target, model.findings.checks
    tested, others = f"On {score.rows:,} rows that it had never seen, the model", score.others
    if not target.classes:
        return (
            f"{tested} missed {target.name} by {figure(others['mae'])} on average, and explained "
            f"{percent(max(others['r2'], 0))} of its variation."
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
