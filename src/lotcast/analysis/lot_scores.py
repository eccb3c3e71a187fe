"""Hold a model's intervals and lot rates against labelled rows."""

import numpy as np

from lotcast.analysis.labelled import Labelled
from lotcast.analysis.lots.rates import LotTally, find_lot_column
from lotcast.core.arrays import Array
from lotcast.models.model import FittedModel


def _compared(
    name: str, actual: Array, told: Array, lower: Array, upper: Array
) -> dict[str, float]:
    return {
        f"{name}_mae": float(np.abs(told - actual).mean()),
        f"{name}_coverage": float(((lower <= actual) & (actual <= upper)).mean()),
        f"{name}_width": float((upper - lower).mean()),
    }


def score_lots(model: FittedModel, labelled: Labelled, lot: str | None = None) -> dict[str, float]:
    """The error, coverage and width of the lot rates, each lot weighing the same. {} if no lots."""
    if find_lot_column(model, lot, labelled.frame) is None:
        return {}
    tally, truth = LotTally(model, lot), labelled.predictions.truth
    lots = tally.add(labelled.frame, labelled.predictions.predicted)
    columns = tally.columns()

    def means(values: Array) -> Array:
        return np.asarray(np.bincount(lots, values) / columns["n"])

    def rates(name: str, members: dict[object, Array]) -> dict[str, float]:
        told = ([columns[f"{kind}_{c}"] for c in members] for kind in ("rate", "lower", "upper"))
        return _compared(name, np.array([*map(means, members.values())]), *map(np.array, told))

    scores: dict[str, float] = {"lots": len(columns["n"])}
    if classes := model.target.classes:
        return scores | rates("lot", {label: truth == at for at, label in enumerate(classes)})
    told = (columns[name] for name in ("mean", "mean_lower", "mean_upper"))
    scores |= _compared("lot", means(truth), *told)
    return scores | (rates("lot_yield", {"in_spec": model.spec.holds(truth)}) if model.spec else {})


def score_intervals(model: FittedModel, labelled: Labelled) -> dict[str, float]:
    """The coverage and width of the row intervals, the bias and the yield. Empty for classes."""
    if model.noise is None:
        return {}
    truth, predicted = labelled.predictions.truth, labelled.predictions.chosen
    told = model.predict_encoded(model.encode(labelled.frame), intervals=True)[1]
    scores = _compared("interval", truth, predicted, told["lower"], told["upper"])
    del scores["interval_mae"]
    scores["bias"] = float((predicted - truth).mean())
    if model.spec:
        scores["predicted_yield"] = float(told["p_in_spec"].mean())
        scores["actual_yield"] = float(model.spec.holds(truth).mean())
    return scores
