"""Predict from a table of any size into a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lotcast.model import Model
from lotcast.tables import ReadOptions, Source, write_table


@dataclass(frozen=True)
class Written:
    output: str
    rows: int
    model_version: int | None
    notes: list[str]


def predict_to_file(model: Model, source: Source, output: Path, options: ReadOptions) -> Written:
    notes: dict[str, None] = {}

    def predictions() -> Iterator[pd.DataFrame]:
        for table in model.batches(source, options):
            notes.update(dict.fromkeys(table.notes))
            yield model.predict_frame(table.frame)

    rows = write_table(predictions(), output, inputs=[source])
    return Written(
        str(output), rows, model.identity.version if model.identity else None, list(notes)
    )
