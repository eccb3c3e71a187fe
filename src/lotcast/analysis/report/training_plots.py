"""The plots of a training run, as SVG."""

import numpy as np

from lotcast.analysis.report import figures
from lotcast.core.charts import Axis, Bar, Series, bars, matrix, plane
from lotcast.models.findings import Driver
from lotcast.models.model import FittedModel
from lotcast.models.wording import percent
from lotcast.training.ensembling.selection import Choice, Choices
from lotcast.training.tuning.search_result import SearchResult

_MOST_DRIVERS_SHOWN = 15


def training_plots(model: FittedModel, choices: Choices) -> dict[str, str]:
    """Each plot by its name."""
    checks, target = model.findings.checks, model.target
    plots = {
        "tuning_history": _tuning_history(choices.search),
        "learning_curves": _learning_curves(choices.shipped),
        "importances": _importances(model.findings.drivers),
    }
    if rows := model.findings.over_time:
        plots["over_time"] = figures.over_time(rows, model)
    if target.classes:
        labels = [str(target.classes[position]) for position in checks.classes]
        return plots | {"confusion_matrix": matrix(checks.confusion, labels, "Held-out rows")}
    residuals = figures.residuals(checks, target, size=(640, 400), title="Held-out rows")
    return plots | {"residuals": residuals}


def _tuning_history(search: SearchResult) -> str:
    series = []
    for learner in dict.fromkeys(trial.config.learner for trial in search.complete):
        trials = [trial for trial in search.complete if trial.config.learner == learner]
        losses = [search.plan.shown_loss(trial.loss or 0) for trial in trials]
        series.append(Series([trial.number for trial in trials], losses, learner, "dots"))
    loss = Axis(f"Validation {search.plan.loss_name}")
    return plane(series, Axis("Trial", including=(0, 10)), loss, title="Tuning history")


def _learning_curves(choice: Choice) -> str:
    is_regression = not choice.validation.plan.prepared.data.classes
    series = []
    for trial in choice.trials:
        rounds, losses = np.array(trial.curve).T
        losses = np.sqrt(losses) if is_regression else losses
        series.append(Series(rounds, losses, trial.label, "line" if len(rounds) > 1 else "dots"))
    loss = Axis(f"Validation {'rmse' if is_regression else 'log_loss'}")
    return plane(series, Axis("Rounds", including=(0, 10)), loss, title="Learning curves")


def _importances(drivers: list[Driver]) -> str:
    rows = [
        Bar(driver.label, driver.share, percent(driver.share), driver.direction)
        for driver in drivers[:_MOST_DRIVERS_SHOWN]
    ]
    return bars(rows, "Drivers on held-out rows: associations, not causes")
