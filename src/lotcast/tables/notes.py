"""The sentences that tell how the cells were read."""

from collections.abc import Iterable

from lotcast.tables.conventions import Conventions
from lotcast.tables.dates import Dates
from lotcast.tables.tally import Tally

_MOST_COLUMNS = 5


def cell_notes(tallies: Iterable[Tally], conventions: Conventions, empty_rows: int) -> list[str]:
    notes = []
    if empty_rows:
        notes.append(f"Skipped {empty_rows:,} empty row{'s' * (empty_rows > 1)}.")
    if conventions.decimal == ",":
        notes.append("Numbers have decimal commas.")
    if conventions.day_first is not None:
        notes.append(f"Dates have the {'day' if conventions.day_first else 'month'} first.")
    flawed = [tally for tally in tallies if tally.unread]
    for tally in flawed[:_MOST_COLUMNS]:
        kind = "date" if isinstance(tally, Dates) else "number"
        notes.append(f"Column {tally.strays(kind, 3)}. Read as missing.")
    if more := flawed[_MOST_COLUMNS:]:
        notes.append(f"Unreadable cells in {len(more):,} more columns were read as missing too.")
    return notes
