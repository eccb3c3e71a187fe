"""The plots of a training run, as SVG. Their text stays text, so the viewer's fonts draw it."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lotcast.metrics import Predictions
from lotcast.target import Target
from lotcast.training.assembly import loss_name, shown_loss
from lotcast.training.search import Search
from lotcast.training.selection import Choice

_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_MOST_CLASSES_SHOWN = 20

Arguments = ParamSpec("Arguments")


def svg(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
    @wraps(draw)
    def render(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            figure = Figure(figsize=(7, 4.2), layout="tight")
            draw(figure.add_subplot(), *args, **kwargs)
            text = io.StringIO()
            figure.savefig(text, format="svg")
        return text.getvalue()

    return render


@svg
def tuning_history(axes: Axes, search: Search) -> None:
    for learner in dict.fromkeys(trial.config.learner for trial in search.complete):
        trials = [trial for trial in search.complete if trial.config.learner == learner]
        losses = [shown_loss(search, trial.loss or 0) for trial in trials]
        axes.plot([trial.number for trial in trials], losses, "o", markersize=4, label=learner)
    axes.set(title="Tuning history", xlabel="Trial", ylabel=f"Validation {loss_name(search)}")
    axes.legend()


@svg
def learning_curves(axes: Axes, choice: Choice) -> None:
    is_regression = not choice.search.prepared.data.classes
    for trial in choice.trials:
        rounds, losses = np.array(trial.curve).T
        losses = np.sqrt(losses) if is_regression else losses
        axes.plot(np.maximum(rounds, 1), losses, "-" if trial.rounds else "o", label=trial.label)
    loss = "rmse" if is_regression else "log_loss"
    axes.set(title="Learning curves", xlabel="Rounds", ylabel=f"Validation {loss}")
    axes.legend()


@svg
def confusion_matrix(axes: Axes, predictions: Predictions, target: Target) -> None:
    cells = predictions.confusion()
    shown = np.sort(np.argsort(-cells.sum(axis=1))[:_MOST_CLASSES_SHOWN])
    cells, labels = cells[np.ix_(shown, shown)], [str(target.classes[c])[:24] for c in shown]
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(cells):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", color=colour)
    ticks = np.arange(len(shown)) + 0.5
    axes.set_xticks(ticks, labels, rotation=30, ha="right")
    axes.set_yticks(ticks, labels)
    axes.invert_yaxis()
    axes.set(title="Held-out rows", xlabel="Predicted", ylabel="True")


@svg
def residuals(axes: Axes, predictions: Predictions, target: Target) -> None:
    every = len(predictions.truth) // 1_500 + 1
    predicted, truth = predictions.chosen[::every], predictions.truth[::every]
    axes.plot(predicted, truth - predicted, ".", alpha=0.4)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(title="Held-out rows", xlabel=f"Predicted {target.name}", ylabel="True less predicted")
