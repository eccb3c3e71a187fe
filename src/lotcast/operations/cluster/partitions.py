"""The rows outside the sample: held by the workers, and kept away from whatever is held out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError
from lotcast.models.preprocessing import Preprocessor
from lotcast.models.roles import Roles
from lotcast.models.row_keys import hash_labels
from lotcast.models.target import Target
from lotcast.operations.cluster.job_queue import send
from lotcast.operations.cluster.sampling import is_varied
from lotcast.tables import ReadOptions, read_batches
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.problem import read_times
from lotcast.training.ingestion.stages import Prepared

if TYPE_CHECKING:
    from distributed import Client, Future


@dataclass(frozen=True)
class Partition:
    """Some of the table's rows, preprocessed and held by one worker."""

    features: Matrix
    truth: Array
    lots: Array | None = None
    times: Array | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def __sizeof__(self) -> int:
        return self.features.nbytes


def _content(features: Matrix) -> Array:
    return pd.util.hash_pandas_object(pd.DataFrame(features), index=False).to_numpy()


@dataclass(frozen=True)
class Embargo:
    """The rows that a fit must not see if its split's test rows are to give an honest score."""

    lots: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    copies: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    from_time: float = math.inf

    @classmethod
    def of(cls, split: Split, prepared: Prepared) -> "Embargo":
        if not len(split.test):
            return cls()
        problem, order, none = prepared.problem, prepared.plan.order, np.zeros(0, np.uint64)
        keys, has_lots = problem.group_keys, problem.roles.lot is not None
        content = _content(prepared.data.features)
        has_copies = is_varied(content) or (keys is not None and not has_lots)
        start = math.inf if order is None else order[split.test].min()
        unseen = split.test if order is None else order >= start
        return cls(
            lots=pd.unique(keys[unseen]) if has_lots and keys is not None else none,
            copies=content[split.test] if has_copies else none,
            from_time=start,
        )

    def allows(self, rows: Partition) -> Array:
        allowed = np.ones(len(rows), bool)
        if len(self.copies):
            allowed &= ~np.isin(_content(rows.features), self.copies)
        if rows.lots is not None:
            allowed &= ~np.isin(rows.lots, self.lots)
        if rows.times is not None:
            allowed &= rows.times < self.from_time
        return allowed


@dataclass(frozen=True)
class _Encoding:
    """What a worker needs to treat rows as the sample's were."""

    preprocessor: Preprocessor
    conventions: ReadOptions
    target: Target
    roles: Roles
    window_start: float

    def apply(self, frame: pd.DataFrame) -> Partition:
        try:
            truth = self.target.encode(frame[self.target.name], self.conventions)
        except UserError as error:
            raise UserError(
                f"{error} A class this rare may have missed the sample: raise `sample_rows`."
            ) from None
        kept, times = ~np.isnan(truth), None
        if (time := self.roles.time) is not None:
            times, known = np.full(len(frame), -np.inf), frame[time].notna().to_numpy()
            if known.any():
                times[known] = read_times(frame[time][known], self.conventions)
            kept &= times >= self.window_start
        return Partition(
            self.preprocessor.transform(frame[kept], self.conventions),
            truth[kept],
            None if self.roles.lot is None else hash_labels(frame[self.roles.lot][kept]),
            None if times is None else times[kept],
        )


def _other_rows(prepared: Prepared) -> Iterator[pd.DataFrame]:
    problem, positions = prepared.problem, prepared.problem.positions
    assert positions is not None
    roles, kinds = problem.roles, dict(prepared.preprocessor.kinds)
    as_written = [problem.target.name]
    for name in filter(None, (roles.lot, roles.time)):
        if pd.api.types.is_datetime64_any_dtype(problem.frame[name]):
            kinds[name] = "date"
        elif name == roles.time:
            kinds[name] = "number" if pd.api.types.is_numeric_dtype(problem.frame[name]) else "date"
        else:
            as_written.append(name)
    wanted, offset = [*dict.fromkeys([*kinds, *as_written])], 0
    for table in read_batches(
        str(problem.recipe.data),
        problem.recipe.reading,
        expected=kinds | dict.fromkeys(as_written, "text"),
        verbatim=as_written,
        fallback=problem.conventions,
    ):
        first, last = np.searchsorted(positions, [offset, offset + len(table.frame)])
        yield table.frame.drop(index=pd.Index(positions[first:last] - offset))[wanted]
        offset += len(table.frame)


def spread_rows(prepared: Prepared, client: "Client") -> list["Future[Any]"]:
    """Deal the labelled rows outside the sample to the workers in turn, as `Partition`s."""
    problem, addresses = prepared.problem, sorted(client.nthreads())
    is_windowed = problem.recipe.window is not None and problem.times is not None
    start = float(np.min(problem.times)) if is_windowed else -math.inf  # type: ignore[arg-type]
    encoding = _Encoding(
        prepared.preprocessor, problem.conventions, problem.target, problem.roles, start
    )
    homes = [(address, send(client, encoding, address)) for address in addresses]
    partitions = []
    for frame in _other_rows(prepared):
        # Row by row: LightGBM bins a column from one worker's rows, and a table may be sorted.
        for turn, (address, copy) in enumerate(homes[: len(frame)]):
            rows = send(client, frame.iloc[turn :: len(homes)], address)
            partitions.append(client.submit(_Encoding.apply, copy, rows, pure=False))
    return partitions
