"""Refuse a lot or time column that would let rows fall into folds as if independent."""

import pandas as pd

from lotcast.core.column_names import lot_naming
from lotcast.core.errors import UserError
from lotcast.models.roles import Roles
from lotcast.recipes.recipe import Recipe
from lotcast.tables import ReadOptions
from lotcast.tables.options import Learned


def check_lot_and_time(
    frame: pd.DataFrame, roles: Roles, recipe: Recipe, conventions: ReadOptions
) -> None:
    """Raise a `UserError` if the lot or time is mostly empty, or the time lacks its date."""
    columns = [("lot", roles.lot, "drop --lot"), ("time", roles.time, "drop --time")]
    if roles.lot is None and recipe.split == "auto":
        columns += [
            ("lot", name, f"add --ignore {name!r}")
            for name in roles.features
            if name not in roles.kept and _names_each_lot_once(frame[name])
        ]
    for role, name, remedy in columns:
        if name is not None and (empty := frame[name].isna().mean()) > 0.5:
            raise UserError(
                f"The {role} column {name!r} is empty in {empty:.0%} of the rows, so the score "
                f"would be too good. Give every row its {role}, or {remedy}."
            )
    for date, clock in conventions.clocks.items() if isinstance(conventions, Learned) else ():
        if roles.time == clock:
            raise UserError(
                f"{clock!r} holds only the time of day, which has been added to {date!r}. "
                f"Give --time {date!r}."
            )


def _names_each_lot_once(values: pd.Series) -> bool:
    """As a report does in each lot's first row, or merged cells that were saved as CSV."""
    if not lot_naming(str(values.name)) or len(filled := values.dropna()) < 2:
        return False
    return filled.is_unique and (filled.dtype.kind != "f" or bool((filled % 1 == 0).all()))
