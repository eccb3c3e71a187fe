"""Split each prediction into a baseline and one contribution per driver."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lotcast.arrays import Array, Matrix
from lotcast.ensemble import choose
from lotcast.errors import UserError, suggestion
from lotcast.reasons.probing import BATCH_VALUES, features_by_column
from lotcast.reasons.territory import standardised
from lotcast.tables import match_column

if TYPE_CHECKING:
    from lotcast.model import Model

REFERENCES = 16
MOST_DRIVERS = 12
OTHERS = "other_effects"
_REFERENCE_CANDIDATES = 500


class Explainer:
    """Shapley values by sampling.

    Each of a few reference rows is turned into the row to explain, one driver at a time. The steps
    of the prediction add up exactly. Every order of the drivers is also walked backwards.
    """

    def __init__(self, model: "Model", label: object = None, references: int = REFERENCES) -> None:
        if references < 1:
            raise UserError(f"`references` must be at least 1, not {references}.")
        if label is not None and not model.target.classes:
            raise UserError(f"{model.target.name!r} is an amount and has no classes. Drop --class.")
        self._model, target = model, model.target
        self._class = target.positive if label is None else target.position(label, "--class")
        self.drivers = model.findings.drivers[:MOST_DRIVERS]
        by_column = features_by_column(model.preprocessor)
        group_of = np.full(len(model.preprocessor.sources), len(self.drivers))
        for group, driver in enumerate(self.drivers):
            group_of[[f for name in driver.columns for f in by_column[name]]] = group
        self._group_of, self._groups = group_of, int(group_of.max()) + 1
        self._references, self._starts = self._pick_references(references)
        random = np.random.default_rng(0)
        orders = [random.permutation(self._groups) for _ in self._references[::2]]
        both_ways = [way for order in orders for way in (order, self._groups - 1 - order)]
        #: Per reference and group, the step at which the group is switched.
        self._steps = np.array(both_ways[: len(self._references)])

    def _pick_references(self, count: int) -> tuple[Matrix, Array]:
        """Training rows whose means, spreads and predictions match those of all, greedily."""
        model = self._model
        rows = model.findings.territory.sample[:_REFERENCE_CANDIDATES]
        scores = model.ensemble.predict(rows)
        traits = [3 * standardised(scores) / np.sqrt(scores.shape[1])]
        for driver in self.drivers:
            lead = model.preprocessor.sources.index(driver.columns[0])
            values, levels = rows[:, [lead]], model.preprocessor.cardinalities[lead]
            scaled = standardised(values == np.arange(min(levels, 8)) if levels else values)
            both = scaled if levels else np.hstack([scaled, standardised(scaled**2)])
            traits.append(both * np.sqrt(driver.share + 0.02))
        described = np.hstack(traits)
        picked: list[int] = []
        for _ in range(min(count, len(rows))):
            imbalance = np.square(described + described[picked].sum(axis=0)).sum(axis=1)
            imbalance[picked] = np.inf
            picked.append(int(imbalance.argmin()))
        return rows[picked], scores[picked]

    def _parts(self, features: Matrix) -> Iterator[tuple[slice, Array, Array]]:
        """A few rows at a time: which, their scores, and rows by groups by outputs."""
        references, groups, width = len(self._references), self._groups, features.shape[1]
        # References by steps by features: whether the value is the explained row's by then.
        switched = self._steps[:, None, self._group_of] < np.arange(1, groups)[:, None]
        outputs = self._starts.shape[1]
        size = max(BATCH_VALUES // (references * groups * max(width, 4 * outputs)), 1)
        for start in range(0, len(features), size):
            rows = features[start : start + size]
            scores = self._model.ensemble.predict(rows)
            path = np.empty((len(rows), references, groups + 1, outputs))
            path[:, :, 0], path[:, :, -1] = self._starts, scores[:, None]
            if groups > 1:
                mixed = np.where(switched, rows[:, None, None], self._references[:, None])
                between = self._model.ensemble.predict(mixed.reshape(-1, width))
                path[:, :, 1:-1] = between.reshape(len(rows), references, groups - 1, outputs)
            steps = np.diff(path, axis=2)[:, np.arange(references)[:, None], self._steps]
            yield slice(start, start + size), scores, steps.mean(axis=1)

    def _table(self, scores: Array, effects: Array, chosen: Array) -> pd.DataFrame:
        """`chosen` is the class to explain where none was asked for."""
        target, rows = self._model.target, np.arange(len(scores))
        shown = np.zeros(len(scores), np.intp)
        columns: dict[str, Any] = {}
        if target.classes:
            shown += chosen if self._class is None else self._class
            columns = {"class": target.labels(shown), "probability": scores[rows, shown]}
        effects = effects[rows, :, shown]
        leads = [driver.columns[0] for driver in self.drivers]
        columns["baseline"] = self._starts.mean(axis=0)[shown]
        columns.update(zip([*(f"effect_{n}" for n in leads), OTHERS], effects.T, strict=False))
        columns["main_reason"] = np.array([*leads, OTHERS])[np.abs(effects).argmax(axis=1)]
        return pd.DataFrame(columns)

    def _nothing(self) -> tuple[Array, Array]:
        outputs = self._starts.shape[1]
        return np.empty((0, outputs)), np.empty((0, self._groups, outputs))

    def rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        model, tables = self._model, []
        parts = (part[1:] for part in self._parts(model.features(frame)))
        for scores, effects in parts if len(frame) else [self._nothing()]:
            chosen = choose(scores, model.ensemble.threshold)
            table = self._table(scores, effects, chosen)
            labels = model.target.labels(chosen) if model.target.classes else chosen
            table.insert(0, "prediction", labels)
            tables.append(table)
        table = pd.concat(tables).set_axis(frame.index)
        if model.roles.id and (found := _find(model.roles.id, frame)) is not None:
            _put_first(table, model.roles.id, frame[found].array)
        return table

    def lots(self, frames: Iterable[pd.DataFrame], lot: str | None) -> pd.DataFrame:
        """The mean over each lot's rows, in the order that the lots first appear."""
        name = lot or self._model.roles.lot
        if name is None:
            raise UserError("The model knows no lot column. Name one with --lot.")
        sums = []
        for frame in frames:
            if (found := _find(name, frame)) is None:
                raise UserError(
                    f"The rows lack the lot column {name!r}. {suggestion(name, frame.columns)}"
                )
            for rows, scores, effects in self._parts(self._model.features(frame)):
                values = np.hstack([scores[:, :1] * 0 + 1, scores, *effects.swapaxes(0, 1)])
                sums.append(_sum_by_lot(pd.DataFrame(values, frame[found].array[rows])))
        if not sums:
            raise UserError("There are no rows to explain.")
        totals = _sum_by_lot(pd.concat(sums))
        counts, values = totals.to_numpy()[:, 0], totals.to_numpy()[:, 1:]
        means = (values / counts[:, None]).reshape(len(totals), self._groups + 1, -1)
        table = self._table(means[:, 0], means[:, 1:], means[:, 0].argmax(axis=1))
        if not self._model.target.classes:
            table.insert(0, "mean", means[:, 0, 0])
        table.insert(0, "n", counts.astype(np.int64))
        _put_first(table, name, totals.index.array)
        return table.rename(columns={"probability": "rate"})


def _find(name: str, frame: pd.DataFrame) -> Any:
    by_text = {str(column): column for column in frame.columns}
    found = match_column(name, list(by_text))
    return None if found is None else by_text[found]


def _put_first(table: pd.DataFrame, name: str, values: Any) -> None:
    table.insert(0, f"input_{name}" if name in table else name, values)


def _sum_by_lot(values: pd.DataFrame) -> pd.DataFrame:
    return values.groupby(level=0, sort=False, dropna=False).sum()
