"""Split each prediction into a baseline and one contribution per driver."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from lotcast.analysis.inspection.background import typical_rows
from lotcast.analysis.lots.rates import find_lot_column
from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError
from lotcast.models.column_lists import copied_name, named_column
from lotcast.models.ensemble import choose
from lotcast.models.lots.totals import LotNumbers, Totals
from lotcast.models.model import Encoded, FittedModel
from lotcast.models.perturbation import BATCH_VALUES, features_by_column
from lotcast.models.unusual import UnusualTally, row_columns

REFERENCES = 16
MOST_DRIVERS = 12
OTHERS = "other_effects"


class Explainer:
    """Shapley values by sampling.

    Each of a few reference rows is turned into the row to explain, one driver at a time. The steps
    of the prediction add up exactly. Every order of the drivers is also walked backwards.
    """

    def __init__(
        self, model: FittedModel, label: object = None, references: int = REFERENCES
    ) -> None:
        if references < 1:
            raise UserError(f"`references` must be at least 1, not {references}.")
        if label is not None and not model.target.classes:
            raise UserError(f"{model.target.name!r} is numeric and has no classes. Drop --class.")
        self._model, target = model, model.target
        self._class = target.positive if label is None else target.position(label, "--class")
        self.drivers = model.findings.drivers[:MOST_DRIVERS]
        by_column = features_by_column(model.preprocessor)
        group_of = np.full(len(model.preprocessor.sources), len(self.drivers))
        for group, driver in enumerate(self.drivers):
            group_of[[f for name in driver.columns for f in by_column[name]]] = group
        self._group_of, self._groups = group_of, int(group_of.max()) + 1
        self._references = typical_rows(model, references)
        self._starts = model.ensemble.predict(self._references)
        random = np.random.default_rng(0)
        orders = [random.permutation(self._groups) for _ in self._references[::2]]
        both_ways = [way for order in orders for way in (order, self._groups - 1 - order)]
        #: Per reference and group, the step at which the group is switched.
        self._steps = np.array(both_ways[: len(self._references)])
        #: Of all the rows explained so far.
        self.unusual = UnusualTally()

    def _parts(self, encoded: Encoded) -> Iterator[tuple[slice, Array, Array]]:
        """Yield a few rows at a time: their slice, their predictions and their effects.

        A dead input is explained at its median imputed value. The strongest one in a row also
        gets the rest of the way to the prediction, which is a mean over all imputed values.
        """
        dead_inputs, features = self._model.dead_inputs, encoded.features.copy()
        expected: dict[int, Array] = {}
        for completed in dead_inputs.complete(encoded.features, encoded.dead):
            features[completed.rows] = np.quantile(completed.features, 0.5, axis=1, method="lower")
            expected.update(zip(completed.rows, completed.predicted.mean(axis=1), strict=True))
        for rows, predicted, effects in self._walks(features):
            for at in np.flatnonzero(encoded.dead[rows].any(axis=1)):
                group = self._group_of[encoded.dead[rows.start + at]].min()
                effects[at, group] += expected[rows.start + at] - predicted[at]
                predicted[at] = expected[rows.start + at]
            yield rows, predicted, effects

    def _walks(self, features: Matrix) -> Iterator[tuple[slice, Array, Array]]:
        references, groups, width = len(self._references), self._groups, features.shape[1]
        # References by steps by features: whether the value is the explained row's by then.
        switched = self._steps[:, None, self._group_of] < np.arange(1, groups)[:, None]
        outputs = self._starts.shape[1]
        size = max(BATCH_VALUES // (references * groups * max(width, 4 * outputs)), 1)
        for start in range(0, len(features), size):
            rows = features[start : start + size]
            predicted = self._model.ensemble.predict(rows)
            path = np.empty((len(rows), references, groups + 1, outputs))
            path[:, :, 0], path[:, :, -1] = self._starts, predicted[:, None]
            if groups > 1:
                mixed = np.where(switched, rows[:, None, None], self._references[:, None])
                between = self._model.ensemble.predict(mixed.reshape(-1, width))
                path[:, :, 1:-1] = between.reshape(len(rows), references, groups - 1, outputs)
            steps = np.diff(path, axis=2)[:, np.arange(references)[:, None], self._steps]
            yield slice(start, start + size), predicted, steps.mean(axis=1)

    def _table(self, predicted: Array, effects: Array, chosen: Array) -> pd.DataFrame:
        """`chosen` is the class to explain where none was asked for."""
        target, rows = self._model.target, np.arange(len(predicted))
        shown = np.zeros(len(predicted), np.intp)
        columns: dict[str, Any] = {}
        if target.classes:
            shown += chosen if self._class is None else self._class
            columns = {"class": target.labels(shown), "probability": predicted[rows, shown]}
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
        """Per row: its prediction, the baseline and each driver's contribution."""
        model, tables, encoded = self._model, [], self._model.encode(frame)
        self.unusual.add(encoded.reasons)
        parts = (part[1:] for part in self._parts(encoded))
        for predicted, effects in parts if len(frame) else [self._nothing()]:
            chosen = choose(predicted, model.ensemble.threshold)
            table = self._table(predicted, effects, chosen)
            labels = model.target.labels(chosen) if model.target.classes else chosen
            table.insert(0, "prediction", labels)
            tables.append(table)
        table = pd.concat(tables).set_axis(frame.index)
        table = table.assign(**row_columns(encoded.reasons, len(frame)))
        for name in model.roles.ids[::-1]:
            if (ids := named_column(frame, name)) is not None:
                _put_first(table, name, ids.array)
        return table

    def lots(self, frames: Iterable[pd.DataFrame], lot: str | None) -> pd.DataFrame:
        """Per lot, the mean of its rows' contributions, in the order that lots first appear."""
        numbers, totals = LotNumbers(), Totals()
        for frame in frames:
            lot = find_lot_column(self._model, lot, frame)
            if (names := named_column(frame, lot)) is None:
                raise UserError("The rows have no lot column that the model knows. Give --lot.")
            if not len(frame):
                raise UserError("There are no rows to divide into lots. Pass at least one.")
            lots, encoded = numbers.of(names), self._model.encode(frame)
            self.unusual.add(encoded.reasons, lots)
            for rows, predicted, effects in self._parts(encoded):
                terms = {
                    "n": np.ones(len(predicted)),
                    "predicted": predicted.T,
                    "effects": effects.T,
                }
                totals.add(lots[rows], terms)
        sums = totals.sums()
        predicted, effects = ((sums[key] / sums["n"]).T for key in ("predicted", "effects"))
        table = self._table(predicted, effects, predicted.argmax(axis=1))
        if not self._model.target.classes:
            table.insert(0, "mean", predicted[:, 0])
        table.insert(0, "n", sums["n"].astype(np.int64))
        table = table.rename(columns={"probability": "rate"})
        table = table.assign(**self.unusual.lot_columns(table["n"].to_numpy()))
        _put_first(table, str(lot), numbers.ids.array)
        return table


def _put_first(table: pd.DataFrame, name: str, values: Any) -> None:
    table.insert(0, copied_name(name, table), values)
