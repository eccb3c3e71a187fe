"""The recipe key `file_columns`: which columns `lotcast predict` writes, under which names."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from lotcast.core.errors import UserError, suggestion
from lotcast.tables.keys import match_column

#: A row's place in the input, from 1.
ROW = "row"


def arranged(frames: Iterable[pd.DataFrame], layout: dict[str, str]) -> Iterator[pd.DataFrame]:
    """Pick and rename columns. `layout` maps output names to standard ones, or is empty for all."""
    first = 1
    for frame in frames:
        if layout:
            known = frame.assign(**{ROW: np.arange(first, first + len(frame))})
            frame = pd.DataFrame(
                {name: known[_find(wanted, list(known.columns))] for name, wanted in layout.items()}
            )
        first += len(frame)
        yield frame


def _find(wanted: str, columns: list[str]) -> str:
    if (found := match_column(wanted, columns)) is None:
        raise UserError(
            f"The recipe's `file_columns` asks for {wanted!r}, which is no column of these "
            f"predictions. {suggestion(wanted, columns)}"
        )
    return found
