"""Check a table against a recipe, and settle what is to be learnt from which rows."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.core.errors import UserError, counted, listing
from lotcast.metrics.scores import METRICS, Metric
from lotcast.models.floors import check_floors
from lotcast.models.history import History
from lotcast.models.roles import Roles
from lotcast.models.row_keys import hash_labels, hash_rows, make_unique
from lotcast.models.target import Target, infer_target
from lotcast.recipes.recipe import Recipe
from lotcast.tables import ReadOptions, Table, to_dates
from lotcast.traces.joined import Joined
from lotcast.training.budget import default_seconds
from lotcast.training.ingestion.data_warnings import data_warnings
from lotcast.training.ingestion.dependence.structure import Structure, find_structure
from lotcast.training.ingestion.lot_and_time import check_lot_and_time
from lotcast.training.ingestion.roles import assign_roles, describe_roles

MIN_ROWS = 20
_SECONDS_PER = {"h": 3_600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class WildRows:
    """The rows that are left out for their wild labels. The fields are those of `Problem`."""

    frame: pd.DataFrame
    table_rows: pd.Index
    truth: Array


@dataclass(frozen=True)
class Problem:
    """What is to be learnt, from which rows and columns."""

    name: str
    recipe: Recipe
    #: The labelled rows.
    frame: pd.DataFrame
    #: Where they are in the table as it was read.
    table_rows: pd.Index
    conventions: ReadOptions
    target: Target
    #: Per row: its class's position, or its value.
    truth: Array
    metric: Metric
    roles: Roles
    #: Per row: a hash of its id or content, never of its label.
    keys: Array
    #: Per row: a hash shared by its lot, or by the rows it errs with. None if rows stand alone.
    group_keys: Array | None
    #: Per row: seconds since 1970, or the time column's own number.
    times: Array | None
    digest: str
    notes: list[str]
    budget_seconds: float
    #: If the table is a sample for a cluster: where its rows are in the whole one.
    positions: Rows | None = None
    wild: WildRows | None = None
    #: Per row: a hash shared by several lots, where they err together and so go to one fold.
    block_keys: Array | None = None
    #: Whether new rows may belong to known groups. Only the score then assumes that they do not,
    #: and the learners are free to learn each group's level.
    groups_may_recur: bool = False
    #: Which rows were found to err together.
    structure: Structure | None = None
    history: History | None = None
    #: With a history: every row of the table, labelled or not.
    timeline: pd.DataFrame | None = None
    #: Per flag that was not given, what it would have predicted for the newest rows.
    previews: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: The sources whose summaries are among the columns.
    traces: Sequence[Joined] = ()

    @property
    def has_dates(self) -> bool:
        """Whether there is a time column, and it holds dates rather than plain numbers."""
        time = self.roles.time
        return time is not None and not pd.api.types.is_numeric_dtype(self.frame[time])

    @property
    def resolved_recipe(self) -> dict[str, Any]:
        """The recipe with what was worked out from the table, so that it repeats this training."""
        return self.recipe.model_dump(mode="json", exclude_defaults=True) | {
            "name": self.name,
            "target": self.target.name,
            "task": self.target.task,
            "metric": self.metric.name,
            **{role: name for role in ("lot", "time") if (name := getattr(self.roles, role))},
        }


def define_problem(table: Table, recipe: Recipe, traces: Sequence[Joined] = ()) -> Problem:
    """Check the table, and settle its target, rows, roles and groups."""
    assert table.target is not None
    frame, conventions, notes = table.frame, table.conventions, list(table.notes)
    labels = frame[table.target]
    if len(frame) < MIN_ROWS:
        raise _too_few(len(frame), "rows")
    target = infer_target(labels, conventions, recipe.task, recipe.grades, recipe.positive)
    _check_acceptance(recipe, target)
    check_floors(recipe.floors, target)
    truth = target.encode(labels, conventions)
    if unlabelled := int(np.isnan(truth).sum()):
        some = f"{counted(unlabelled, 'row')} with no {target.name!r}"
        notes.append(f"Took {some} as history." if recipe.has_history else f"Left out {some}.")
        frame, truth = frame[~np.isnan(truth)], truth[~np.isnan(truth)]
    if len(frame) < MIN_ROWS:
        raise _too_few(len(frame), "labelled rows")

    # With a history, the readings may lie in other rows than the results.
    rows = table.frame if recipe.has_history else frame
    measured = {name for joined in traces for name in joined.measured}
    roles, _ = assign_roles(rows, target.name, recipe, measured)
    check_lot_and_time(frame, roles, recipe, conventions)
    notes += data_warnings(frame, truth, target, roles, recipe)
    times = None if roles.time is None else read_times(frame[roles.time], conventions)
    if recipe.window is not None:
        recent = _within_window(recipe.window, times, frame, roles)
        notes.append(f"The window {recipe.window} keeps {recent.sum():,} of {len(frame):,} rows.")
        frame, truth, times = frame[recent], truth[recent], None if times is None else times[recent]
        if len(frame) < MIN_ROWS:
            raise _too_few(len(frame), "rows inside the window")
    if truth.min() == truth.max():
        raise UserError(
            f"Every row has the same {target.name!r}, so there is nothing to learn. "
            "Add rows with other outcomes, or choose another target."
        )

    table_rows, frame = frame.index, frame.reset_index(drop=True)
    structure = Structure(roles)
    if recipe.split == "auto":
        structure = find_structure(frame, truth, bool(target.classes), roles, recipe)
    if (time := structure.roles.time) != roles.time:
        times = None if time is None else read_times(frame[time], conventions)
    roles = structure.roles
    if recipe.has_history and roles.time is None:
        raise UserError(
            "--history and --lab-delay need each row's time. Name its column with --time. "
            f"The columns are {listing(frame.columns, 30)}."
        )
    content = content_keys(frame, target.name, roles)
    group_keys, block_keys = _group_keys(frame, structure, content)
    has_ids = bool(recipe.ids) and not frame.duplicated(roles.ids).any()
    identity = hash_rows(frame, roles.ids) if has_ids else content
    digest = hashlib.sha256(repr((sorted(frame.columns), target.classes)).encode())
    for part in (content, identity, truth):
        digest.update(np.ascontiguousarray(part).data)
    return Problem(
        name=recipe.model_name(target.name),
        recipe=recipe,
        frame=frame,
        table_rows=table_rows,
        conventions=conventions,
        target=target,
        truth=truth.astype(np.intp) if target.classes else truth,
        metric=_metric(recipe, target),
        roles=roles,
        keys=make_unique(identity),
        group_keys=group_keys,
        times=times,
        digest=digest.hexdigest()[:32],
        notes=notes + describe_roles(roles, recipe) + structure.notes,
        budget_seconds=recipe.budget or default_seconds(*table.frame.shape),
        block_keys=block_keys,
        groups_may_recur=bool(structure.finding and structure.finding.may_recur),
        traces=traces,
        structure=structure,
    )


def content_keys(frame: pd.DataFrame, target: str, roles: Roles) -> Array:
    """Per row, a hash of everything but its target."""
    # A row counter is no part of a row: it changes when the file is sorted or trimmed.
    ids = [name for name, reason in roles.left_out.items() if reason == "id"]
    counters = {name for name in ids if pd.api.types.is_numeric_dtype(frame[name])}
    return hash_rows(frame, set(frame.columns) - {target} - counters)


def read_times(values: pd.Series, conventions: ReadOptions) -> Array:
    """A row without a time counts as the oldest, so it is learnt from but never scored."""
    if pd.api.types.is_numeric_dtype(values):
        times = values.to_numpy(np.float64, na_value=np.nan)
    else:
        times = (to_dates(values, conventions) - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if not np.isfinite(times).any():
        raise UserError(f"The time column {values.name!r} holds no dates or numbers.")
    return np.where(np.isfinite(times), times, times[np.isfinite(times)].min())


def _check_acceptance(recipe: Recipe, target: Target) -> None:
    """Refuse sections that do not suit the target, before any time goes into training."""
    if recipe.spec is not None and target.classes:
        raise UserError(
            f"`spec` limits a numeric target, and {target.name!r} was read as the classes "
            f"{listing(target.classes)}. Drop `spec`, or give --task regression."
        )
    if recipe.costs is not None:
        if not target.classes:
            raise UserError(
                f"`costs` needs a pass/fail target, and {target.name!r} is numeric. "
                "Drop `costs`: with `spec`, every row gets its chance of being in spec."
            )
        recipe.costs.bad_class(target)
    recipe.lot_rates.layout(target.classes, recipe.spec is not None)


def _too_few(count: int, what: str) -> UserError:
    return UserError(
        f"The table has {count} {what}, too few to train on and score honestly. "
        f"Bring at least {MIN_ROWS}."
    )


def _metric(recipe: Recipe, target: Target) -> Metric:
    metric = METRICS[recipe.metric or ("log_loss" if target.classes else "rmse")]
    if metric.classification != bool(target.classes):
        fitting = "log_loss, accuracy, f1 or roc_auc" if target.classes else "rmse, mae or r2"
        raise UserError(
            f"The metric {metric.name} does not suit {target.task}, the task for "
            f"{target.name!r}. Use {fitting}, or set --task."
        )
    return metric


def _within_window(window: str, times: Array | None, frame: pd.DataFrame, roles: Roles) -> Array:
    parsed = re.fullmatch(r"(\d{1,9}) *(h|d|w|hours?|days?|weeks?|rows)?", window.strip().lower())
    if parsed is None or not int(parsed[1]):
        raise UserError(
            f"The window {window!r} is neither a number of rows, such as 5000, "
            "nor a span in hours, days or weeks, such as 90d."
        )
    count, unit = int(parsed[1]), parsed[2]
    if unit in (None, "rows"):
        order = np.arange(len(frame)) if times is None else times
        return np.asarray(order >= np.sort(order)[-min(count, len(order))])
    if times is None or pd.api.types.is_numeric_dtype(frame[str(roles.time)]):
        raise UserError(
            f"The window {window!r} needs a column of dates. Name one with --time, "
            f"or give a number of rows. The columns are {listing(frame.columns)}."
        )
    return np.asarray(times > times.max() - count * _SECONDS_PER[unit[0]])


def _group_keys(
    frame: pd.DataFrame, structure: Structure, content: Array
) -> tuple[Array | None, Array | None]:
    """Per row the key of its lot or group, and that of its block of lots if there are such."""
    lot, groups = structure.roles.lot, structure.groups
    keys = content
    if lot is not None:
        # A row without a lot is a lot of its own.
        keys = np.where(frame[lot].isna(), content, hash_labels(frame[lot], frame))
    if groups is None or (lot is not None and structure.finding is None):
        return None if lot is None else keys, None
    # A group goes by its lowest key, whatever the order of the rows.
    lowest = pd.Series(keys).groupby(groups).transform("min").to_numpy()
    return (lowest, None) if lot is None else (keys, None if (lowest == keys).all() else lowest)
