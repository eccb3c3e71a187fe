"""Decide what each column is for: as the recipe says, and otherwise as the table suggests."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas.api import types

from lotcast.core.errors import UserError, listing
from lotcast.models.roles import Roles
from lotcast.recipes.recipe import Recipe
from lotcast.tables.column_lists import find_column, select_columns
from lotcast.tables.column_names import lot_naming, name_words

_ID_NAME = re.compile(
    r"(.*(\b|[^a-z]))?(id|uuid|serial|sn|index|编号|序号)( (no|nr|number))?|unnamed.*"
)
_TIME_NAME = re.compile(r".*(\b(year|date|timestamp|datetime|datum|jahr)|日期|日付)")
_FEWEST_LOTS = 5
_FEWEST_TIMES = 4
_COUNTER_ROWS = 200


def _is_whole(values: pd.Series) -> bool:
    if not types.is_numeric_dtype(values) or types.is_bool_dtype(values):
        return False
    if types.is_integer_dtype(values):
        return True
    numbers = (
        values.to_numpy() if isinstance(values.dtype, np.dtype) else values.dropna().to_numpy()
    )
    parts = (np.asarray(numbers[:end], np.float64) for end in (1_000, None))
    return all(
        (np.isnan(part) | (np.isfinite(part) & (part == part.round()))).all() for part in parts
    )


def _is_constant(values: pd.Series) -> bool:
    # A table can have thousands of columns, and most show at a glance that they vary.
    if (
        values.dtype in (np.float32, np.float64)
        and np.ptp(values.to_numpy()[:8].clip(-1e9, 1e9)) > 0
    ):
        return False
    return all(part.nunique(dropna=False) < 2 for part in (values.head(100), values))


def _is_id(name: str, values: pd.Series) -> bool:
    is_text, is_named = types.is_string_dtype(values), _ID_NAME.fullmatch(name_words(name))
    if not (is_text or _is_whole(values)):
        return False
    sample = values.iloc[:: len(values) // 50_000 + 1]
    if sample.nunique() < 0.95 * len(sample) or (is_text and values.nunique() < 0.95 * len(values)):
        return False
    if is_text or is_named:
        return True
    # A counter: a measurement would not hit nearly every number in its range exactly once.
    is_beyond_chance = len(values) >= _COUNTER_ROWS or values.is_monotonic_increasing
    return bool(
        is_beyond_chance and values.max() - values.min() < 2 * len(values) and values.is_unique
    )


def _evident_time(frame: pd.DataFrame, candidates: list[str]) -> str | None:
    def is_time(name: str) -> bool:
        values = frame[name]
        if not types.is_datetime64_any_dtype(values):
            is_named = _TIME_NAME.fullmatch(name_words(name)) and types.is_numeric_dtype(values)
            if not (is_named and values.is_monotonic_increasing):
                return False
        return bool(values.notna().mean() > 0.9 and values.nunique() >= _FEWEST_TIMES)

    times = [name for name in candidates if is_time(name)]
    return max(times, key=lambda name: frame[name].is_monotonic_increasing, default=None)


def _evident_lot(frame: pd.DataFrame, candidates: list[str]) -> str | None:
    ranked = []
    for name in candidates:
        values, words = frame[name], name_words(name)
        is_text = types.is_string_dtype(values)
        naming = lot_naming(name)
        if not (is_text or ((naming or _ID_NAME.fullmatch(words)) and _is_whole(values))):
            continue
        codes, lots = pd.factorize(values)
        if not _FEWEST_LOTS <= len(lots) <= len(values) / 1.5 or (codes < 0).mean() > 0.1:
            continue
        # Whatever its name, a code that runs for a while and never returns marks a lot.
        never_returns = len(lots) >= 20 and np.count_nonzero(np.diff(codes)) < len(lots)
        if naming or never_returns:
            ranked.append((naming, len(lots), name))
    return max(ranked)[2] if ranked else None


@dataclass
class _Claims:
    """Which setting each column was given to."""

    frame: pd.DataFrame
    owners: dict[str, str] = field(default_factory=dict)

    def one(self, name: str | None, setting: str) -> str | None:
        if name is None:
            return None
        column = find_column(name, self.frame, setting)
        # One row per lot or per time stamp makes the same column an id too.
        if self.owners.setdefault(column, setting) == "target" and setting != "target":
            raise UserError(f"{column!r} is the target, so it cannot also be `{setting}`.")
        return column

    def many(self, patterns: list[str], setting: str) -> list[str]:
        matches = select_columns(patterns, self.frame, setting)
        free = [name for name in matches if name not in self.owners]
        self.owners.update(dict.fromkeys(free, setting))
        return free

    def free(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.owners]


def assign_roles(frame: pd.DataFrame, target: str, recipe: Recipe) -> tuple[Roles, list[str]]:
    """The roles, and sentences on those that the recipe did not ask for."""
    claims = _Claims(frame)
    claims.one(target, "target")
    id_column = claims.one(recipe.id, "id")
    lot, time = claims.one(recipe.lot, "lot"), claims.one(recipe.time, "time")
    late = claims.many(recipe.late, "late")
    left_out = dict.fromkeys(claims.many(recipe.ignore, "ignore"), "ignored")
    kept = claims.many(recipe.keep, "keep")

    notes = []
    if recipe.split == "auto":
        if time is None and (time := claims.one(_evident_time(frame, claims.free()), "time")):
            notes.append(f"Took {time!r} as the time, so the past predicts the future.")
        if lot is None and (lot := claims.one(_evident_lot(frame, claims.free()), "lot")):
            notes.append(f"Took {lot!r} as the lot, so lots stay whole.")
        if notes:
            notes[-1] += " --split random turns this off."

    for name in [*kept, *claims.free()]:
        if _is_constant(frame[name]):
            left_out[name] = "constant" if frame[name].notna().any() else "empty"
        elif name not in kept and _is_id(name, frame[name]):
            left_out[name] = "id"
    for reason, what in (("id", "ids"), ("constant", "constant"), ("empty", "empty")):
        if names := [name for name, why in left_out.items() if why == reason]:
            notes.append(f"Left out as {what}: {listing(names)}.")
    if id_column is None:
        ids = [name for name, why in left_out.items() if why == "id"]
        id_column = max(
            ids, key=lambda name: bool(_ID_NAME.fullmatch(name_words(name))), default=None
        )

    usable = {*kept, *claims.free()} - set(left_out)
    if not usable:
        raise UserError(
            f"No column is left to predict {target!r} from. {' '.join(notes)} "
            "Add columns that vary, or list one under --keep."
        )
    features = [name for name in frame.columns if name in usable]
    return Roles(features, id_column, lot, time, late, kept, left_out), notes
