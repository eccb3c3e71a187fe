"""Reading the column to predict, where a misread costs most."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.errors import UserError, listing, suggestion
from lotcast.tables.arrays import Cells, as_floats, as_text, is_text, without
from lotcast.tables.columns import Values, may_be_numbers, text_values, typed_values
from lotcast.tables.conventions import Conventions
from lotcast.tables.keys import match_column
from lotcast.tables.numbers import Numbers
from lotcast.tables.parts import Request
from lotcast.tables.spelling import is_ambiguous
from lotcast.tables.units import DURATION

MOST_LABELS = 1_000


def find_target(target: str, names: Collection[str], source: str) -> str:
    """The source's spelling of the target column, which must be among `names`."""
    if found := match_column(target, names):
        return found
    raise UserError(f"{source} has no column {target!r}. {suggestion(target, names)}")


def read_target(
    name: str,
    cells: Cells,
    conventions: Conventions,
    request: Request,
    *,
    typed: bool,
    classes: bool,
) -> Values:
    """Read the target column: as written if it could be classes, and otherwise as numbers."""
    # As text, a workbook's 1.234 could later be taken for thousands.
    is_regression = not classes and cells.type == pa.float64() and (as_floats(cells) % 1 > 0).any()
    if is_regression or (typed and not is_text(cells)):
        return typed_values(cells, conventions)
    words, numbers = conventions.words(cells), Numbers(name)
    if may_be_numbers(words):
        values = numbers.parse(conventions.in_one_spelling(name, cells), conventions)
        if not classes:
            check_target(numbers)
        if numbers.read and not numbers.unread:
            labels = pc.unique(words).drop_null()[: MOST_LABELS + 1].to_pylist()
            # Text is read again later, when it is no longer known what its file meant by 1,234.
            is_open = conventions.units.get(name) == DURATION or any(map(is_ambiguous, labels))
            if not classes and (request.for_model or len(labels) > (2 if is_open else MOST_LABELS)):
                return np.require(values, requirements="W")
            return text_values(name, without(words, np.isnan(values)))
    written = pc.unique(as_text(cells)).drop_null()
    is_missing, may_be = (
        conventions.words(written, among_values=v).is_null() for v in (False, True)
    )
    if dropped := written.filter(is_missing).to_pylist():
        request.note(f"In {name!r}, {listing(dropped)} means that a row has no label.")
    if kept := written.filter(pc.xor(is_missing, may_be)).to_pylist():
        request.note(f"In {name!r}, {listing(kept)} is a label. If not, list it under --missing.")
    return text_values(name, words)


def check_target(numbers: Numbers) -> None:
    """Refuse a mostly numeric target whose other cells are not known to mean missing."""
    words = numbers.unread - numbers.mangled
    if numbers.unread and (numbers.fits or numbers.read + numbers.mangled > words):
        damage = " A spreadsheet may have turned decimal marks into thousands separators."
        classes = " If they are classes, add --task classification."
        raise UserError(
            f"The target {numbers.strays('number', 8)}.{damage * bool(numbers.mangled)} Correct "
            "these cells, or list them under --missing to leave their rows out."
            f"{classes * (not numbers.fractions)}"
        )
