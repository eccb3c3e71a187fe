"""The plots of a training run, as SVG."""

import numpy as np

from lotcast.analysis.report import figures
from lotcast.core.charts import Axis, Bar, Series, bars, matrix, plane
from lotcast.models.findings import Checks, Driver
from lotcast.models.target import Target
from lotcast.models.wording import percent
from lotcast.training.assembly import loss_name, shown_loss
from lotcast.training.ensembling.selection import Choice
from lotcast.training.tuning.search import Search

_MOST_DRIVERS_SHOWN = 15


def tuning_history(search: Search) -> str:
    series = []
    for learner in dict.fromkeys(trial.config.learner for trial in search.complete):
        trials = [trial for trial in search.complete if trial.config.learner == learner]
        losses = [shown_loss(search, trial.loss or 0) for trial in trials]
        series.append(Series([trial.number for trial in trials], losses, learner, "dots"))
    loss = Axis(f"Validation {loss_name(search)}")
    return plane(series, Axis("Trial", including=(0, 10)), loss, title="Tuning history")


def learning_curves(choice: Choice) -> str:
    is_regression = not choice.search.prepared.data.classes
    series = []
    for trial in choice.trials:
        rounds, losses = np.array(trial.curve).T
        losses = np.sqrt(losses) if is_regression else losses
        series.append(Series(rounds, losses, trial.label, "line" if len(rounds) > 1 else "dots"))
    loss = Axis(f"Validation {'rmse' if is_regression else 'log_loss'}")
    return plane(series, Axis("Rounds", including=(0, 10)), loss, title="Learning curves")


def confusion_matrix(checks: Checks, target: Target) -> str:
    labels = [str(target.classes[position]) for position in checks.classes]
    return matrix(checks.confusion, labels, "Held-out rows")


def residuals(checks: Checks, target: Target) -> str:
    return figures.residuals(checks, target, size=(640, 400), title="Held-out rows")


def importances(drivers: list[Driver]) -> str:
    rows = [
        Bar(driver.label, driver.share, percent(driver.share), driver.direction)
        for driver in drivers[:_MOST_DRIVERS_SHOWN]
    ]
    return bars(rows, "Drivers on held-out rows: associations, not causes")
