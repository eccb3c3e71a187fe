"""Segments: the tools or products whose rows are followed and scored apart."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lotcast.core.arrays import Rows
from lotcast.core.errors import UserError, listing
from lotcast.models.column_lists import named_column
from lotcast.storage import stored
from lotcast.tables import text_key

MAX_SEGMENTS = 2_000


@stored("segment score")
@dataclass(frozen=True)
class SegmentScore:
    """How a model did on one segment's rows."""

    name: str
    rows: int
    #: NaN where the metric needs a class that these rows lack.
    score: float
    #: The naive baseline within the segment.
    baseline: float
    #: The share of each clear driver, strongest first.
    drivers: dict[str, float] = field(default_factory=dict)


def segment_name(labels: pd.DataFrame, row: int) -> str:
    """What to call the segment of a row, given the segment columns alone."""
    cells = (labels[name].iloc[row] for name in labels.columns)
    return " / ".join("(empty)" if text_key(cell) is None else str(cell).strip() for cell in cells)


def rows_by_segment(frame: pd.DataFrame, columns: list[str]) -> dict[str, Rows]:
    """The positions of each segment's rows, by a key that any spelling of its values gives."""
    keys, codes = [""], np.zeros(len(frame), np.intp)
    for name in columns:
        if (values := named_column(frame, name)) is None:
            raise UserError(f"The rows lack {name!r}, which names their segment. Add the column.")
        own, labels = pd.factorize(values, use_na_sentinel=False)
        codes, pairs = pd.factorize(codes * len(labels) + own)
        if len(pairs) > MAX_SEGMENTS:
            raise UserError(
                f"{listing(columns)} divide the rows into over {MAX_SEGMENTS:,} segments, the "
                "limit. A segment is a tool or a product. For production lots use --lot."
            )
        spelt = [text_key(label) or "" for label in labels]
        keys = [f"{keys[pair // len(spelt)]}{spelt[pair % len(spelt)]}\t" for pair in pairs]
    distinct, same = np.unique(keys, return_inverse=True)
    order = np.argsort(same[codes], kind="stable")
    ends = np.bincount(same[codes], minlength=len(distinct)).cumsum()
    return {
        key: rows
        for key, rows in zip(distinct.tolist(), np.split(order, ends), strict=False)
        if len(rows)
    }
