"""The table of lots: one row each, from any number of batches of parts."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lotcast.analysis.lots.counts import count_bounds, whole_parts
from lotcast.analysis.lots.imputed import ImputedParts
from lotcast.core.arrays import Array, Matrix
from lotcast.core.column_names import lot_naming
from lotcast.core.errors import UserError, counted, suggestion
from lotcast.models.column_lists import copied_name, named_column
from lotcast.models.ensemble import choose
from lotcast.models.imputation.conditionals import DRAWS
from lotcast.models.intervals import COVERAGE, Noise
from lotcast.models.lots.outcomes import Outcomes, lot_variance
from lotcast.models.lots.settings import PER_CLASS, SPEC_CLASSES
from lotcast.models.lots.totals import LotNumbers, Overlap, Totals
from lotcast.models.model import FittedModel
from lotcast.models.unusual import UnusualTally
from lotcast.tables import match_column

_BLOCK_PREDICTIONS = 20_000


def find_lot_column(model: FittedModel, lot: str | None, frame: pd.DataFrame) -> str | None:
    """The frame's lot column: `lot`, which it must have, or else the model's own if present."""
    columns = list(map(str, frame.columns))
    if lot is None:
        usual = filter(None, [model.lot_rates.lot, model.roles.lot])
        return next(filter(None, (match_column(name, columns) for name in usual)), None)
    if (found := match_column(lot, columns)) is None:
        raise UserError(f"The rows lack the lot column {lot!r}. {suggestion(lot, columns)}")
    return found


class LotTally:
    """Builds the table of lots from batches of parts, whose columns are spelt as in training."""

    def __init__(self, model: FittedModel, lot: str | None = None) -> None:
        self._model, self._lot, self._spec = model, lot, model.spec
        self._numbers, self._totals, self._overlap = LotNumbers(), Totals(), Overlap()
        self._layout = model.lot_rates.layout(model.target.classes, self._spec is not None)
        #: Per lot, its first prediction. Squares are taken from there, so no digits are lost.
        self._origins = np.zeros(0)
        self._unnamed_rows = 0
        self._unusual, self._imputed = UnusualTally(), ImputedParts(model)

    def add(self, frame: pd.DataFrame, predicted: Array | None = None) -> Array:
        """Add a batch, with its predictions if at hand. Returns each row's place in the table."""
        model = self._model
        self._lot = find_lot_column(model, self._lot, frame)
        others = [str(name) for name in frame.columns if name not in model.preprocessor.kinds]
        if self._lot is None and len(named := [c for c in others if lot_naming(c) == 2]) == 1:
            self._lot = named[0]
        if (names := named_column(frame, self._lot)) is None:
            usual = model.lot_rates.lot or model.roles.lot
            why = f"The rows lack the lot column {usual!r}" if usual else "Training had no lots"
            others = [name for name in others if name != model.target.name]
            raise UserError(
                f"{why}, so name the column of lots with --lot. "
                f"{suggestion(usual or 'lot', others or frame.columns)}"
            )
        if not len(frame):
            raise UserError("There are no rows to divide into lots. Pass at least one.")
        encoded = model.encode(frame)
        predicted = model.predict_encoded(encoded)[0] if predicted is None else predicted
        lots = self._numbers.of(names, frame)
        self._unusual.add(encoded.reasons, lots)
        self._unnamed_rows += int(np.count_nonzero(lots == self._numbers.unnamed))
        made_in = named_column(frame, model.roles.lot)
        if made_in is not None and made_in.name != names.name:
            self._overlap.add(lots, made_in)
        seen, first = np.unique(lots, return_index=True)
        self._origins = np.append(self._origins, predicted[first[seen >= len(self._origins)], 0])
        step = max(_BLOCK_PREDICTIONS // predicted.shape[1], 1)
        for block in (slice(start, start + step) for start in range(0, len(frame), step)):
            part = encoded.features[block], encoded.dead[block]
            self._totals.add(lots[block], self._terms(*part, predicted[block], lots[block]))
        return lots

    def _outcome_terms(self, features: Matrix, predictions: Array) -> dict[str, Array]:
        noise, predicted = self._model.noise, predictions[:, 0]
        if noise is None:
            outcomes = Outcomes.of_classes(predictions)
        else:
            outcomes = Outcomes.of_regression(noise, predicted, noise.scale.of(features, predicted))
        return self._model.shared_error.settings.terms(features, predictions) | outcomes.terms()

    def _terms(
        self, features: Matrix, dead: Array, predictions: Array, lots: Array
    ) -> dict[str, Array]:
        model, terms = self._model, self._outcome_terms(features, predictions)
        for completed in model.dead_inputs.complete(features, dead):
            drawn = self._outcome_terms(*completed.flat)
            drawn = {
                name: t.reshape(*t.shape[:-1], len(completed.rows), DRAWS)
                for name, t in drawn.items()
            }
            for name, values in drawn.items():
                terms[name][..., completed.rows] = values.mean(axis=-1)
            self._imputed.add(lots[completed.rows], completed, dead, drawn["expected"])
        if model.noise is not None:
            offsets = predictions[:, 0] - self._origins[lots]
            terms |= {"offsets": offsets, "squared offsets": offsets**2}
        if model.lot_rates.method == "count" and (model.target.classes or self._spec):
            chosen = choose(predictions, model.ensemble.threshold)
            chosen = ~self._spec.holds(chosen) if self._spec else chosen
            terms["chosen"] = (
                chosen == np.arange(len(model.target.classes or SPEC_CLASSES))[:, None]
            )
        return terms

    @property
    def notes(self) -> list[str]:
        """Sentences on the unusual rows and on those that name no lot, if there are any."""
        unnamed = (
            f"Counted {counted(self._unnamed_rows, 'row')} without a {self._lot!r} as one lot."
        )
        return self._unusual.notes + [unnamed] * bool(self._unnamed_rows)

    def table(self) -> pd.DataFrame:
        """The lot column, then the columns that the recipe asks for."""
        standard = self.columns()
        standard |= self._unusual.lot_columns(standard["n"])
        name = copied_name(str(self._lot), self._layout)
        chosen = {output: standard[source] for output, source in self._layout.items()}
        return pd.DataFrame({name: self._numbers.ids, **chosen})

    def columns(self) -> dict[str, Array]:
        """Every figure of the table of lots, whatever the recipe asks for."""
        model, sums = self._model, self._totals.sums()
        sizes, expected = sums["parts"].astype(np.int64), sums["expected"]
        correlation = model.shared_error.correlation(sums, self._overlap.same_lot(sizes))
        own, shared = self._imputed.variances(expected.shape)
        variance = lot_variance(sums, correlation) + own + shared
        if model.noise is None:
            return {"n": sizes} | self._classes(model.target.classes, sums, expected, variance)
        mean = self._origins + sums["offsets"] / sizes
        lower, upper = _mean_bounds(model.noise, expected[0], variance[0], sizes)
        columns = {
            "n": sizes,
            "mean": mean,
            "mean_lower": np.minimum(lower, mean),
            "mean_upper": np.maximum(upper, mean),
        }
        if self._spec is None:
            return columns
        outside = expected[1]
        counts = np.array([(sizes - outside).clip(min=0), outside])
        columns |= self._classes(SPEC_CLASSES, sums, counts, variance)
        between = (sums["squared offsets"] - sums["offsets"] ** 2 / sizes).clip(min=0)
        sigma = np.sqrt((between + sums["variance"][0] + own[0]) / sizes)
        (low, high), centre = self._spec.limits, expected[0] / sizes
        ppk = np.minimum(centre - low, high - centre) / (3 * sigma)
        return columns | {"ppm": 1e6 * outside / sizes, "ppk": ppk}

    def _classes(
        self, labels: list[str], sums: dict[str, Array], expected: Array, variance: Array
    ) -> dict[str, Array]:
        sizes = sums["parts"].astype(np.int64)
        if len(labels) == 2:
            second = count_bounds(expected[1:], variance[1:], sizes)
            lower, upper = np.concatenate([sizes - second[::-1], second], axis=1)
        else:
            lower, upper = count_bounds(expected, variance, sizes)
        counts = sums.get("chosen", expected)
        shown = np.round(counts) if self._model.lot_rates.round_to_parts else counts
        by_kind = (
            shown / sizes,
            whole_parts(counts, sizes),
            np.minimum(lower, expected) / sizes,
            np.maximum(upper, expected) / sizes,
        )
        return {
            f"{kind}_{label}": values[position]
            for position, label in enumerate(labels)
            for kind, values in zip(PER_CLASS, by_kind, strict=True)
        }


def _mean_bounds(noise: Noise, total: Array, variance: Array, sizes: Array) -> list[Array]:
    """One part keeps the shape of the model's errors, and many approach the normal one."""
    normal = ndtri((1 + COVERAGE) / 2) * np.array([-1, 1])
    single = (np.array([noise.low, noise.high]) - noise.mean) / noise.deviation
    bounds = [
        (total + (many + (one - many) / np.sqrt(sizes)) * np.sqrt(variance)) / sizes
        for one, many in zip(single, normal, strict=True)
    ]
    return bounds if noise.limits is None else [bound.clip(*noise.limits) for bound in bounds]
