"""Boost through a table part by part, each part correcting the trees of those before it.

A part stays in the processor's cache, so its rounds cost far less per row than the whole table's.
The steps shrink from visit to visit, which averages the parts' noise away.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.trees import Forest

#: Few rounds per visit, so that no part's noise is learnt far.
_PASSES = 4
#: The last visit's learning rate, as a share of the first's.
_LAST_RATE = 0.03
#: The step of all rounds together is at least this share of as many rounds at the full rate.
STEP_SHARE = 0.4

#: Fits more trees to some rows, on top of their margins so far.
Boost = Callable[[Dataset, dict[str, Any], Control, Array | None], Forest]


def _summed(forests: list[Forest]) -> Forest:
    mean, count = Forest.average(forests), len(forests)
    return replace(mean, tree_weights=count * mean.tree_weights, bias=count * mean.bias)


@dataclass
class _BoostedPart:
    rows: Array
    #: Its bins, and the sum of the first `known` forests for its rows.
    memo: dict[Any, Any] = field(default_factory=dict)
    margins: Array | None = None
    known: int = 0

    def visit(self, train: Dataset, forests: list[Forest], threads: int) -> Dataset:
        part = train.take(self.rows)
        if forests:
            blocks = np.array_split(part.features, threads)
            with ThreadPoolExecutor(threads) as pool:
                new = np.concatenate(list(pool.map(_summed(forests[self.known :]).predict, blocks)))
            self.margins = np.asarray(
                new if self.margins is None else self.margins + new, np.float32
            )
            self.known = len(forests)
        part.memo.update(self.memo)
        self.memo = part.memo
        return part


def fit_in_parts(
    boost: Boost, train: Dataset, params: dict[str, Any], control: Control, rows: int
) -> Forest:
    """Boost in parts of `rows` rows. The learning rate falls with the rounds or the time used."""
    assert control.rounds is not None
    count, started = math.ceil(len(train) / rows), time.monotonic()
    # At random, since a table may be sorted or repeat with a period.
    part_of = np.random.default_rng(control.seed).integers(count, size=len(train), dtype=np.uint16)
    parts = [
        _BoostedPart(np.flatnonzero(part_of == number).astype(np.uint32)) for number in range(count)
    ]
    visits = min(_PASSES * count, control.rounds)
    forests: list[Forest] = []
    for visit, rounds in enumerate(np.array_split(range(control.rounds), visits)):
        if forests and control.out_of_time:
            break
        used = (time.monotonic() - started) / max(control.deadline - started, 1e-3)
        progress = min(max(visit / visits, used), 1)
        rate = params["learning_rate"] * (1 - (1 - _LAST_RATE) * progress)
        part = parts[visit % count]
        own = Control(control.seed + visit, control.threads, control.deadline, len(rounds))
        seen = part.visit(train, forests, control.threads)
        forests.append(boost(seen, params | {"learning_rate": rate}, own, part.margins))
    return _summed(forests)
