"""The sentences that tell how the cells were read."""

import re
from collections.abc import Callable, Iterable

from lotcast.core.errors import counted, listing
from lotcast.tables.arrays import Cells, as_text, spread
from lotcast.tables.conventions import Conventions
from lotcast.tables.dates import Dates
from lotcast.tables.numbers import Numbers
from lotcast.tables.tally import Tally
from lotcast.tables.units import DURATION, unit_of

_MOST_COLUMNS = 5
_LIMITS = "numbers, with a result below a limit as half of it and one above as the limit"
_DAMAGED = re.compile(r"\d{1,3}(\.\d{3}){2,}")


def cell_notes(tallies: Iterable[Tally], conventions: Conventions, empty_rows: int) -> list[str]:
    """Sentences on the empty rows, conventions, units and unreadable cells of a source."""
    notes = []
    if empty_rows:
        notes.append(f"Skipped {counted(empty_rows, 'empty row')}.")
    if conventions.decimal == ",":
        notes.append("Numbers have decimal commas.")
    if conventions.day_first is not None:
        notes.append(f"Dates have the {'day' if conventions.day_first else 'month'} first.")
    tallies = list(tallies)
    units = {t.name: unit for t in tallies if (unit := conventions.units.get(t.name))}
    readings = {
        "numbers, without the unit in the cells": [n for n in units if units[n] != DURATION],
        "seconds": [name for name in units if units[name] == DURATION],
        _LIMITS: [t.name for t in tallies if isinstance(t, Numbers) and t.limits],
    }
    notes += [f"Read {listing(names)} as {how}." for how, names in readings.items() if names]
    flawed = [tally for tally in tallies if tally.unread]
    for tally in flawed[:_MOST_COLUMNS]:
        kind = "date" if isinstance(tally, Dates) else "number"
        notes.append(f"Column {tally.strays(kind, 3)}. Read as missing.")
    if more := flawed[_MOST_COLUMNS:]:
        notes.append(f"Unreadable cells in {len(more):,} more columns were read as missing too.")
    return notes


def text_note(name: str, cells: Cells) -> str | None:
    """A warning for a column of text that was perhaps meant as numbers."""
    sample = as_text(spread(cells, 20)).drop_null().to_pylist()
    suspicions: dict[Callable[[str], object], str] = {
        _DAMAGED.fullmatch: "is a code, or a number that a spreadsheet has damaged",
        unit_of: "has a unit that other cells lack. To use the numbers, convert them to one",
    }
    for shows, suspicion in suspicions.items():
        if 2 * len(found := list(filter(shows, sample))) > len(sample):
            return f"Column {name!r} is read as text: {found[0]!r} {suspicion}."
    return None
