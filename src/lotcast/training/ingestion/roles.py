"""Decide what each column is for: as the recipe says, and otherwise as the table suggests."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api import types

from lotcast.core.column_names import lot_naming, name_words
from lotcast.core.errors import UserError, listing
from lotcast.models.column_lists import find_column, select_columns
from lotcast.models.roles import Roles
from lotcast.recipes.recipe import Recipe
from lotcast.tables.ids import split_names

_ID_NAME = re.compile(
    r"(.*(\b|[^a-z]))?(id|uuid|serial|sn|index|编号|序号)( (no|nr|number))?|unnamed.*"
)
_TIME_NAME = re.compile(r".*(\b(year|date|timestamp|datetime|datum|jahr)|日期|日付)")
_LOT_HINT = re.compile(r".*(order|job|run|campaign|sample|auftrag|ticket|shipment)( \w+)?")
_CATEGORY_NAME = re.compile(
    r"(.* )?(machine|maschine|tool|line|station|chamber|cavity|mou?ld|press|oven|furnace|equipment"
    r"|operator|shift|product|sku|recipe|material|grade|supplier|vendor|customer|plant|site|type"
    r"|model|category|region|city|country|设备|机台|产品)( (id|no|nr|number|code|name))?"
)
FEWEST_LOTS = 5
_GLANCED_ROWS = 20_000
_FEWEST_TIMES = 4
#: A part of an id with no more values than this names a kind of thing, such as a stage.
FEW_LEVELS = 25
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


def is_code(values: pd.Series) -> bool:
    """Whether a column could name things: it holds text or whole numbers."""
    return types.is_string_dtype(values) or _is_whole(values)


def names_lot(name: str) -> bool:
    """Whether a name hints at lots. It counts only where the rows leave the question open."""
    return bool(lot_naming(name) or _LOT_HINT.fullmatch(name_words(name)))


def names_category(name: str) -> bool:
    """Whether a name hints at things that come back, such as machines or products."""
    return bool(_CATEGORY_NAME.fullmatch(name_words(name))) and not lot_naming(name)


def is_own_time(values: pd.Series) -> bool:
    """Whether a date looks like the rows' own: they are sorted by it, or it seldom repeats."""
    is_sorted = values.is_monotonic_increasing or values.is_monotonic_decreasing
    return is_sorted or values.head(_GLANCED_ROWS).nunique() > len(values.head(_GLANCED_ROWS)) / 2


def time_candidates(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """The columns that could be the time: dates, then numbers that tick or are named like one."""
    dates, clocks = [], []
    for name in names:
        values = frame[name]
        if types.is_datetime64_any_dtype(values):
            dates.append(name)
        elif types.is_numeric_dtype(values) and (
            _TIME_NAME.fullmatch(name_words(name)) or _ticks(values)
        ):
            clocks.append(name)
    return [name for name in dates + clocks if _is_mostly_timed(frame[name])]


def _ticks(values: pd.Series) -> bool:
    """Whether numbers never repeat and mostly lie one fixed step apart, as no measurement does."""
    first = values.to_numpy()[:_GLANCED_ROWS]
    if first.dtype.kind not in "fiu" or len(first) < _COUNTER_ROWS:
        return False
    steps = np.diff(np.sort(first).astype(float))
    return bool(steps.min() > 0 and np.mean(steps < 1.1 * steps.min()) > 0.8)


def _is_mostly_timed(values: pd.Series) -> bool:
    return bool(values.notna().mean() > 0.9 and values.nunique() >= _FEWEST_TIMES)


def _evident_time(frame: pd.DataFrame, candidates: list[str]) -> str | None:
    def is_time(name: str) -> bool:
        values = frame[name]
        if not types.is_datetime64_any_dtype(values):
            is_named = _TIME_NAME.fullmatch(name_words(name)) and types.is_numeric_dtype(values)
            if not (is_named and values.is_monotonic_increasing):
                return False
        return _is_mostly_timed(values)

    def rank(name: str) -> tuple[bool, bool]:
        return frame[name].is_monotonic_increasing, is_own_time(frame[name])

    return max(filter(is_time, candidates), key=rank, default=None)


def _evident_lot(frame: pd.DataFrame, candidates: list[str]) -> str | None:
    ranked = []
    for name in candidates:
        values, words = frame[name], name_words(name)
        is_text = types.is_string_dtype(values)
        naming = lot_naming(name)
        if not (is_text or ((naming or _ID_NAME.fullmatch(words)) and _is_whole(values))):
            continue
        codes, lots = pd.factorize(values)
        if not FEWEST_LOTS <= len(lots) <= len(values) / 1.5 or (codes < 0).mean() > 0.1:
            continue
        # A code that runs for a while and never returns marks a lot, or the file is sorted by it.
        never_returns = len(lots) >= 20 and np.count_nonzero(np.diff(codes)) < len(lots)
        if naming or (never_returns and not names_category(name)):
            ranked.append((naming, len(lots), name))
    return max(ranked)[2] if ranked else None


def reassign(frame: pd.DataFrame, roles: Roles, lot: str | None, time: str | None) -> Roles:
    """The roles with this lot and time. Former ones become features, unless they are left out."""
    usable = {*roles.features, roles.lot, roles.time} - {lot, time, *roles.left_out}
    return replace(roles, lot=lot, time=time, features=[c for c in frame.columns if c in usable])


def describe_roles(roles: Roles, recipe: Recipe) -> list[str]:
    """Sentences on the roles that the recipe did not ask for."""
    notes = []
    if roles.time and not recipe.time:
        notes.append(f"Took {roles.time!r} as the time, so the past predicts the future.")
    if roles.lot and not recipe.lot:
        notes.append(f"Took {roles.lot!r} as the lot, so lots stay whole.")
    if notes:
        notes[-1] += " --split random turns this off."
    for reason, what in (("id", "ids"), ("constant", "constant"), ("empty", "empty")):
        if names := [name for name, why in roles.left_out.items() if why == reason]:
            notes.append(f"Left out as {what}: {listing(names)}.")
    return notes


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

    def free(self, but: Collection[str] = ()) -> list[str]:
        return [name for name in self.frame.columns if name not in self.owners and name not in but]


def assign_roles(
    frame: pd.DataFrame, target: str, recipe: Recipe, summaries: Collection[str] = ()
) -> tuple[Roles, list[str]]:
    """The roles, and sentences on those that the recipe did not ask for.

    `summaries` are measured on traces, and so are no id, lot or time, whatever their names.
    """
    claims = _Claims(frame)
    claims.one(target, "target")
    ids = [find_column(name, frame, "id") for name in split_names(recipe.ids, frame.columns)]
    # One part of several may also be the lot, the time, or a feature such as the stage.
    if target in ids or len(ids) == 1:
        claims.one(target if target in ids else ids[0], "id")
    lot, time = claims.one(recipe.lot, "lot"), claims.one(recipe.time, "time")
    late = claims.many(recipe.late, "late")
    left_out = dict.fromkeys(claims.many(recipe.ignore, "ignore"), "ignored")
    segments = claims.many(recipe.segment, "segment")
    kept = [*segments, *claims.many(recipe.keep, "keep")]

    if recipe.split == "auto":
        time = time or claims.one(_evident_time(frame, claims.free(summaries)), "time")
        lot = lot or claims.one(_evident_lot(frame, claims.free(summaries)), "lot")

    for name in (name for name in ids if frame[name].nunique() > FEW_LEVELS):
        claims.one(name, "id")

    for name in [*kept, *claims.free()]:
        if _is_constant(frame[name]):
            left_out[name] = "constant" if frame[name].notna().any() else "empty"
        elif name not in kept and name not in summaries and _is_id(name, frame[name]):
            left_out[name] = "id"
    if not ids:
        found = [name for name, why in left_out.items() if why == "id"]
        ids = sorted(found, key=lambda name: not _ID_NAME.fullmatch(name_words(name)))[:1]

    usable = {*kept, *claims.free()} - set(left_out)
    features = [name for name in frame.columns if name in usable]
    roles = Roles(
        features, next(iter(ids), None), lot, time, late, kept, left_out, segments, ids[1:]
    )
    notes = describe_roles(roles, recipe)
    if not usable:
        raise UserError(
            f"No column is left to predict {target!r} from. {' '.join(notes)} "
            "Add columns that vary, or list one under --keep."
        )
    return roles, notes
