"""Keep one copy of a large table, and refuse one that training could not hold."""

from pathlib import Path

import numpy as np
import pandas as pd

from lotcast.core.arrays import Matrix
from lotcast.core.errors import UserError
from lotcast.models.preprocessing import LARGEST, Preprocessor
from lotcast.tables.limits import available_memory

#: From here on the matrix lies in a file, which the workers map as well.
MAPPED_CELLS = 4_000_000
#: The workers' libraries, Prefect's server and MLflow.
_PROCESS_BYTES = 900_000_000
#: Keys and positions, and a booster's gradients and scores for each output.
_BYTES_PER_ROW, _BYTES_PER_OUTPUT = 70, 24
#: Bins in two layouts, and the copies that a transformer makes.
_BYTES_PER_BINNED_CELL, _BYTES_PER_TRANSFORMED_CELL = 4, 12


def check_room(
    frame: pd.DataFrame, preprocessor: Preprocessor, outputs: int, transformers: bool
) -> None:
    """Raise UserError if training on the frame would need more memory than is free."""
    rows, cells = len(frame), len(frame) * len(preprocessor.sources)
    if cells < MAPPED_CELLS and rows * outputs < MAPPED_CELLS:
        return
    freed = 4 * rows * len(_narrow_numbers(frame, preprocessor))
    has_transformers = transformers or bool(preprocessor.categories)
    per_cell = _BYTES_PER_BINNED_CELL + _BYTES_PER_TRANSFORMED_CELL * has_transformers
    fitting = cells * per_cell + rows * (_BYTES_PER_ROW + _BYTES_PER_OUTPUT * outputs)
    needed = 4 * cells + max(_PROCESS_BYTES + fitting - freed, 0)
    if needed > (room := available_memory()):
        raise UserError(
            f"Training on {rows:,} rows of {len(preprocessor.sources):,} features will not fit in "
            f"memory: it needs about {needed / 1e9:,.1f} GB more, and {max(room, 0) / 1e9:,.1f} GB "
            "is free. Keep fewer rows with --window, leave columns out with --ignore, use a "
            "larger machine, or spread it with --cluster."
        )


def mapped_matrix(folder: Path, rows: int, width: int) -> Matrix:
    """An empty feature matrix that lies in a file in the folder."""
    path = folder / "features.npy"
    matrix = np.lib.format.open_memmap(path, "w+", np.float32, (rows, width))
    return np.asarray(matrix)


def _narrow_numbers(frame: pd.DataFrame, preprocessor: Preprocessor) -> dict[str, int]:
    """The columns that may be in the matrix exactly as they are, and their places there."""
    kinds = dict(frame.dtypes.items())
    return {
        column.name: place
        for place, column in enumerate(preprocessor.numbers)
        if kinds[column.name] == np.float32 and not column.offset
    }


def backed_by(frame: pd.DataFrame, preprocessor: Preprocessor, matrix: Matrix) -> pd.DataFrame:
    """An equal frame, whose float32 columns are views of the matrix made from it."""
    columns: dict[object, object] = dict(frame.items())
    for name, place in _narrow_numbers(frame, preprocessor).items():
        values = frame[name].to_numpy()
        # Preprocessing changes infinite and enormous values, and no others.
        if max(np.fmax.reduce(values), -np.fmin.reduce(values)) < LARGEST:
            columns[name] = matrix[:, place]
    return pd.DataFrame(columns, copy=False)
