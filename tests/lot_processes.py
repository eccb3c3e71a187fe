"""Simulated processes with a known truth, and the measure of an interval for lots."""

import numpy as np
import pandas as pd

GRADES = ["Fail", "Pass", "Good", "Excellent"]
NOISE_SHAPES = {
    "even": lambda x: np.full(len(x), 0.6),
    "step": lambda x: np.where(x.x3 > 0.3, 1.5, 0.3),
    "slope": lambda x: 0.2 + 1.3 / (1 + np.exp(-1.5 * x.x1)),
    "corner": lambda x: np.where((x.x1 > 0) & (x.tool != "a"), 1.2, 0.3),
}


def _settings(normal):
    """From six independent normal columns. `x2` follows `x1`, and `x4` and `x5` do nothing."""
    frame = pd.DataFrame(normal[:, :5], columns=["x1", "x2", "x3", "x4", "x5"])
    frame["x2"] = 0.6 * frame.x1 + 0.8 * frame.x2
    return frame.assign(tool=np.array(["a", "b", "c"])[np.digitize(normal[:, 5], [-0.4, 0.4])])


def response(x):
    return x.x1 + 0.5 * x.x2**2 + np.sin(1.5 * x.x3) + 0.7 * (x.tool == "b") + 0.3 * x.x1 * x.x3


def noisy_process(rows, seed, shape="step"):
    """The table, and each row's true standard deviation."""
    random = np.random.default_rng(seed)
    frame = _settings(random.normal(size=(rows, 6)))
    spread = np.asarray(NOISE_SHAPES[shape](frame))
    return frame.assign(y=response(frame) + spread * random.normal(size=rows)), spread


def process_in_lots(lots, parts, seed, likeness=0.0, effect=0.0):
    """`likeness` of the settings' variance lies between lots, and `effect` shifts whole lots."""
    random = np.random.default_rng(seed)
    lot = np.repeat(np.arange(lots), parts)
    shared, own = random.normal(size=(lots, 6))[lot], random.normal(size=(len(lot), 6))
    frame = _settings(np.sqrt(likeness) * shared + np.sqrt(1 - likeness) * own)
    noise = effect * random.normal(size=lots)[lot] + random.normal(size=len(lot))
    return frame.assign(lot=[f"L{number}" for number in lot], y=response(frame) + noise)


def graded(frame):
    return frame.assign(y=np.array(GRADES)[np.digitize(frame.y, [-1, 0.5, 2])])


def similar_lots(features, parts):
    """Halve the rows along their widest ranked column, until the lots are small enough."""
    ranks = features.select_dtypes("number").rank(pct=True).fillna(0).to_numpy()
    lots, waiting = np.zeros(len(ranks), int), [np.arange(len(ranks))]
    while waiting:
        rows = waiting.pop()
        if len(rows) < 1.5 * parts:
            lots[rows] = rows[0]
        else:
            along = ranks[rows, ranks[rows].var(axis=0).argmax()]
            waiting += np.array_split(rows[np.argsort(along, kind="stable")], 2)
    return lots


def _figures(actual, centre, lower, upper):
    """`excess` is the width over that of the same intervals, shrunk until they cover 87%."""
    actual, centre, lower, upper = (np.ravel(part) for part in (actual, centre, lower, upper))
    room = np.where(actual > centre, upper - centre, centre - lower)
    needed = np.abs(actual - centre) / (room + 1e-12)
    return {"coverage": np.mean(needed <= 1 + 1e-9), "excess": 1 / np.quantile(needed, 0.87)}


def lot_coverage(model, rows, lot="lot"):
    told = model.predict_lots(rows, lot)

    def means(values):
        return values.groupby(rows[lot].to_numpy(), sort=False).mean().to_numpy()

    def rates(members):
        columns = ([told[f"{kind}_{c}"] for c in members] for kind in ("rate", "lower", "upper"))
        return _figures([means(member) for member in members.values()], *columns)

    truth = rows[model.target.name]
    if model.target.classes:
        return {"classes": rates({label: truth == label for label in model.target.classes})}
    figures = {"mean": _figures(means(truth), told["mean"], told.mean_lower, told.mean_upper)}
    return figures | ({"yield": rates({"in_spec": model.spec.holds(truth)})} if model.spec else {})
