"""Why rows are unusual, in words: per row, per lot, and as notes on a whole table."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.core.errors import counted
from lotcast.models.applicability_domain import ApplicabilityDomain
from lotcast.models.imputation.dead_inputs import is_blank

#: The last two columns of every table of predictions or reasons.
REASON, UNUSUAL = "unusual_reason", "unusual"
_EMPTY = "is empty"
_MOST_REASONS = 5

#: Each reason, such as "oven_c is empty", with the positions of the rows that it holds for.
Reasons = dict[str, Rows]


def find_reasons(
    domain: ApplicabilityDomain,
    names: list[str],
    frame: pd.DataFrame,
    features: Matrix,
    dead: Array,
) -> Reasons:
    """The reasons why rows of a batch are unusual. `names` has each feature's column."""
    reasons: Reasons = {}
    for feature in np.flatnonzero(dead.any(axis=0)):
        rows, name = np.flatnonzero(dead[:, feature]), names[feature]
        is_empty = is_blank(frame[name])[rows] if feature in domain.closed else dead[rows, feature]
        reasons[f"{name} {_EMPTY}"] = rows[is_empty]
        reasons[f"{name} is a category that training never saw"] = rows[~is_empty]
    for column, why, rows in domain.violations(features):
        reasons[f"{names[column]} {why}"] = rows
    return {reason: rows for reason, rows in reasons.items() if len(rows)}


def _joined(reasons: list[str]) -> str:
    more = len(reasons) - _MOST_REASONS
    return "; ".join(reasons[:_MOST_REASONS]) + (f"; and {more:,} more" if more > 0 else "")


def _columns(reasons: Iterable[tuple[int, str]], count: int) -> dict[str, Any]:
    listed = defaultdict(list)
    for place, reason in reasons:
        listed[place].append(reason)
    places = np.full(count, -1)
    places[list(listed)] = np.arange(len(listed))
    texts = pd.array([*map(_joined, listed.values()), ""], dtype="str")
    return {REASON: texts.take(places), UNUSUAL: places >= 0}


def row_columns(reasons: Reasons, count: int) -> dict[str, Any]:
    """The columns `unusual_reason` and `unusual` for a batch of `count` rows."""
    return _columns(((row, why) for why, rows in reasons.items() for row in rows.tolist()), count)


@dataclass
class UnusualTally:
    """Counts the rows with each reason, over any number of batches."""

    #: By lot and reason.
    _counts: Counter[tuple[int, str]] = field(default_factory=Counter)

    @classmethod
    def of(cls, reasons: Reasons) -> "UnusualTally":
        """The tally of one batch."""
        tally = cls()
        tally.add(reasons)
        return tally

    def add(self, reasons: Reasons, lots: Rows | None = None) -> None:
        """Count a batch. `lots` has the number of each row's lot."""
        for reason, rows in reasons.items():
            counts = {0: len(rows)} if lots is None else Counter(lots[rows].tolist())
            self._counts.update({(lot, reason): count for lot, count in counts.items()})

    def lot_columns(self, sizes: Array) -> dict[str, Any]:
        """The columns `unusual_reason` and `unusual` for lots of these sizes."""
        reasons = (
            (lot, f"{reason} ({count:,} of {counted(sizes[lot], 'row')})")
            for (lot, reason), count in _commonest_first(self._counts)
        )
        return _columns(reasons, len(sizes))

    @property
    def notes(self) -> list[str]:
        """Sentences on all the unusual rows, if there are any."""
        totals: Counter[str] = Counter()
        for (_, reason), count in self._counts.items():
            totals[reason] += count
        if not totals:
            return []
        reasons = [f"{why} ({counted(count, 'row')})" for why, count in _commonest_first(totals)]
        notes = [f"Unusual rows: {_joined(reasons)}."]
        if any(reason.endswith(_EMPTY) for reason in totals):
            notes.append(
                "Where an input is empty that training hardly ever lacked, the row is predicted "
                "from its other columns, and so less surely."
            )
        return notes


def _commonest_first(counts: Counter[Any]) -> list[tuple[Any, int]]:
    """Ties go by name, so that the order does not depend on the batches."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))
