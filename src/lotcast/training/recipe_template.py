"""The commented recipe that `lotcast init` writes."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lotcast.training.ingestion.stages import Prepared


def _line(key: str, value: Any, comment: str, is_set: bool = True) -> str:
    # Flow style and no line limit keep any value on its one line.
    mapping = yaml.safe_dump([value], allow_unicode=True, default_flow_style=True, width=2**31)
    text = f"{'' if is_set else '# '}{key}: {mapping.strip()[1:-1]}"
    return f"{text:<38} # {comment}" if comment else text


def commented_recipe(prepared: Prepared, folder: Path) -> str:
    """The text of a recipe that lies in `folder` and repeats what was inferred."""
    problem, recipe = prepared.problem, prepared.problem.recipe
    roles, target = problem.roles, problem.target

    def located(key: str, comment: str) -> list[str]:
        location = getattr(recipe, key)
        if not location:
            return []
        is_list = isinstance(location, list)
        paths = [
            p if "://" in p else os.path.relpath(p, folder)
            for p in np.atleast_1d(location).tolist()
        ]
        return [_line(key, paths if is_list else paths[0], comment)]

    def role(key: str, comment: str) -> str:
        name = roles.ids if key == "id" and roles.more_ids else getattr(roles, key)
        return _line(key, name or "COLUMN", comment, is_set=name is not None)

    classes = [str(label) for label in target.classes]
    lines = [
        "# A Lotcast recipe. Remove the # before a setting to use it. Flags beat this file.",
        *located("data", "relative to this file"),
        *located("labels", "holds the target"),
        *located("traces", "sensor readings"),
        *(
            _line(key, given, "")
            for key in ("trace_time", "step")
            if (given := getattr(recipe, key))
        ),
        *(_line(k, v, "") for k, v in recipe.reading.model_dump(exclude_defaults=True).items()),
        _line("name", problem.name, "in the MLflow registry"),
        _line("target", target.name, "the column to predict"),
        _line("task", target.task, "classification or regression"),
        _line(
            "metric",
            problem.metric.name,
            "log_loss, accuracy, f1 or roc_auc" if classes else "rmse, mae or r2",
        ),
    ]
    if len(classes) > 2:
        lines.append(_line("grades", classes, "if ordered: from worst to best", is_set=False))
    if target.positive is not None:
        lines.append(_line("positive", classes[target.positive], "for precision and recall"))
        costs = {"escape": 20, "false_reject": 1}
        lines.append(_line("costs", costs, "choose the cheapest threshold", is_set=False))
    if not classes:
        limits = {"lower": float(problem.truth.min()), "upper": float(problem.truth.max())}
        lines.append(_line("spec", limits, "your limits, for yield and Ppk", is_set=False))
    lines += [
        "",
        "# Roles. Every other column is a feature. Lists take patterns such as 'Sensor*'.",
        role("id", "copied to the predictions"),
        role("lot", "lots stay whole in every fold"),
        role("time", "the past predicts the future"),
        _line("ignore", list(roles.left_out), "other ids and constants are left out too"),
        _line("late", [], "known only after production"),
        _line("keep", prepared.leaks, "features that are no id or leak", not prepared.leaks),
        "",
        "# Training.",
        _line("budget", problem.budget_seconds, "seconds of wall time, at most"),
        _line("learners", list(prepared.portfolio.specs), "", is_set=False),
        _line("ensemble", "auto", "auto, blend, stack or best"),
        _line("split", "auto", "random stops looking for a lot or time"),
        _line("window", "90d", "learn from recent rows only", is_set=False),
        _line("approval", "manual", "only `lotcast promote` makes a champion", is_set=False),
        "",
        *(f"# {' '.join(note.split())}" for note in prepared.notes),
    ]
    return "\n".join(lines).rstrip() + "\n"
