"""Parquet too large for one worker: the usual stages run on a sample of its rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from lotcast.core.arrays import Array, Rows
from lotcast.core.column_names import lot_naming
from lotcast.core.errors import UserError, listing
from lotcast.learners import learner_name
from lotcast.learners.spec import LearnerSpec, Start
from lotcast.models.row_keys import hash_labels, hash_rows
from lotcast.operations.cluster.batches import mapper_at
from lotcast.recipes.recipe import Recipe
from lotcast.tables import available_memory, find_files, is_url, match_column
from lotcast.tables.parts import Request
from lotcast.tables.sources import read_parts
from lotcast.training.ingestion.roles import assign_roles
from lotcast.training.ingestion.stages import Ingested, ingest
from lotcast.training.portfolio import spec_for

if TYPE_CHECKING:
    from distributed import Client

_BOOSTERS = ("lightgbm", "xgboost")
#: The frame, the matrix, and the rows and bins of the folds that a worker keeps.
_BYTES_PER_CELL = 24
#: Most of a worker's memory is for its share of the other rows.
_SAMPLES_PER_WORKER = 8
_USUAL_SAMPLE_ROWS = 2_000_000
_FEWEST_WHOLE_LOTS = 200
_SALT = np.uint64(0x5A17)


def ingest_for_cluster(
    client: "Client", recipe: Recipe, frame: pd.DataFrame | None = None
) -> Ingested:
    """Read the table, or a sample if it is Parquet with more rows than every worker can hold."""
    if recipe.traces and recipe.cluster:
        # The readings are many, and their results few.
        return replace(ingest(recipe, frame), mapper=mapper_at(recipe.cluster))
    if recipe.data is None or recipe.labels is not None or is_url(recipe.data):
        return ingest(recipe, frame)
    try:
        footers = map(parquet.read_metadata, find_files(recipe.data))
        shapes = [(footer.num_rows, footer.num_columns) for footer in footers]
    except (pa.ArrowInvalid, OSError):
        return ingest(recipe)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    memory = min([available_memory(), *filter(None, (w["memory_limit"] for w in workers))])
    rows, width = sum(r for r, _ in shapes), max((w for _, w in shapes), default=1)
    room = memory // (_BYTES_PER_CELL * width)
    if rows <= (recipe.sample_rows or room):
        return ingest(recipe)
    if not recipe.open_ports and all(w["host"].startswith(("127.", "::1")) for w in workers):
        raise UserError(
            f"A fit of {rows:,} rows is split over the workers, and LightGBM and XGBoost then "
            "listen on every network interface, though this cluster keeps to loopback. Allow "
            "that with `open_ports: true` in the recipe, or give the workers more memory."
        )
    size = recipe.sample_rows or min(room // _SAMPLES_PER_WORKER, _USUAL_SAMPLE_ROWS)
    return ingest_sample(_for_boosters(recipe), rows, size / rows)


def _for_boosters(recipe: Recipe) -> Recipe:
    """One booster on the plain columns is what the libraries can fit across workers."""
    named = list(map(learner_name, recipe.learners))
    refused = {
        f"the learners {listing(n for n in named if n not in _BOOSTERS)}": {*named} - {*_BOOSTERS},
        f"--ensemble {recipe.ensemble}": recipe.ensemble in ("blend", "stack"),
        "`preprocess`": recipe.preprocess,
        "`final`": recipe.final,
        "`refit: folds`": recipe.refit == "folds",
        "a --window in rows": (recipe.window or "").lower().removesuffix("rows").strip().isdigit(),
    }
    if asked := [what for what, is_asked in refused.items() if is_asked]:
        raise UserError(
            "This table is too large for one worker, so it trains one LightGBM or XGBoost model "
            f"across them all. That rules out {' and '.join(asked)}. Change the settings."
        )

    def plain(spec: LearnerSpec) -> LearnerSpec:
        starts = [s for s in spec.starts if set(s.transformers) <= {"encode"}] or [Start()]
        starts = [start.model_copy(update={"transformers": []}) for start in starts]
        return spec.model_copy(update={"transformers": [], "starts": starts})

    configs = {name: plain(spec_for(name, recipe)) for name in named or _BOOSTERS}
    return recipe.model_copy(
        update={"learners": list(configs), "configs": configs, "ensemble": "best"}
    )


def is_varied(keys: Array) -> bool:
    """Whether equal rows are copies, as opposed to the few combinations that there are."""
    return len(pd.unique(keys)) >= 0.9 * len(keys)


def _to_frame(cells: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = cells.to_pandas(integer_object_nulls=True)
    return frame


def ingest_sample(recipe: Recipe, rows: int, share: float) -> Ingested:
    """Rows are drawn by hash, so that the versions of a growing table hold out the same ones."""
    lot, counters = _look_at_neighbours(recipe)
    sample, positions = _draw(recipe, share, lot, counters)
    # A few large lots would leave the sample with next to none.
    if lot is not None and sample[lot].nunique() < _FEWEST_WHOLE_LOTS:
        sample, positions = _draw(recipe, share, None, counters)
    # With numbers left out, a counter would pass for a measurement.
    sample = sample.assign(**dict.fromkeys(counters, np.arange(len(sample))))
    table = ingest(recipe, sample).table
    table.notes.append(
        f"The table's {rows:,} rows are too many for one worker. Tuning and the held-out "
        f"rows come from a sample of {len(sample):,}, and the model learns from them all."
    )
    return Ingested(recipe, table, positions)


def _parts(recipe: Recipe) -> Iterator[pa.Table]:
    parts = read_parts(str(recipe.data), Request(recipe.reading))
    return (part.cells for part in parts if part.cells.num_rows)


def _look_at_neighbours(recipe: Recipe) -> tuple[str | None, list[str]]:
    """Lots and row counters show in consecutive rows, and a sample would hide them."""
    first = ingest(recipe, _to_frame(next(_parts(recipe)))).table
    roles, _ = assign_roles(first.frame, str(first.target), recipe)
    lot = roles.lot
    if lot is None and recipe.split == "auto":
        lot = next(filter(lot_naming, first.frame.columns.drop(str(first.target))), None)
    numbers = set(first.frame.select_dtypes("number")) - {lot, *recipe.ids}
    return lot, [c for c, why in roles.left_out.items() if why == "id" and c in numbers]


def _draw(
    recipe: Recipe, share: float, lot: str | None, counters: list[str]
) -> tuple[pd.DataFrame, Rows]:
    """Whole lots or single rows, and where they are in the table. No label has a say."""
    drawn, positions, offset = [], [], 0
    for cells in _parts(recipe):
        frame = _to_frame(cells)
        target = match_column(str(recipe.target), cells.column_names)
        keys = hash_rows(frame, set(frame.columns) - {target, *counters})
        if not is_varied(keys):
            keys = np.arange(offset, offset + len(frame), dtype=np.uint64)
        if lot is not None and lot in frame:
            keys = np.where(frame[lot].isna(), keys, hash_labels(frame[lot]))
        rows = np.flatnonzero(pd.util.hash_array(keys + _SALT) < share * 2.0**64)
        drawn.append(frame.iloc[rows])
        positions.append(offset + rows)
        offset += len(frame)
    return pd.concat(drawn, ignore_index=True), np.concatenate(positions)
