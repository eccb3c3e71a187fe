"""Find the labels of a numeric target that no model of the other rows could give.

Most tables have no suspect, which their labels alone show. Only then is a quick model fitted.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.learners.lightgbm import start_booster
from lotcast.models.preprocessing import fit_preprocessor
from lotcast.training.ingestion.folds import sampled
from lotcast.training.ingestion.problem import Problem

#: At either end. More than both of these are a part of the process, whatever their size.
_MOST_SHARE, _MOST_LABELS = 0.005, 5
#: A lone suspect is twice the size of the next label. Each such share of rows adds one to that.
_SHARE_PER_RATIO = 0.004
#: The labels that show how heavy the tail is, and the chance that such a tail gives a suspect.
_TAIL_ROWS, _BY_CHANCE = 30, 1e-3
#: Fewer rows cannot show that they share a cause.
_FEWEST_FAILURES = 5
#: A model explains labels if its predictions go this share of the way to them.
_EXPLAINED = 0.3
#: A slip falls this many times further short than any other row, and once corrected lies within
#: this many root mean squared errors.
_FAR, _NEAR = 2, 3
#: Of the interquartile range. Smaller gaps are usual among labels that come close to zero.
_LEAST_GAP = 0.2
_MOST_VALUES, _MOST_ROWS, _PARTS = 300_000, 5_000, 4
_TREES, _ROUNDS = {"learning_rate": 0.2, "num_leaves": 16, "min_data_in_leaf": 3}, 30


def find_wild_labels(problem: Problem) -> Rows:
    """The rows whose label is far beyond the others without a cause, or has a slipped decimal."""
    truth, wild = problem.truth, [np.zeros(0, np.intp)]
    for side in (1, -1):
        if len(far := _beyond_the_tail(side * truth)):
            wild.append(_unexplained(problem, far))
        if len(small := _near_zero(side * truth)):
            wild.append(_slipped(problem, small, np.concatenate(wild)))
    return np.unique(np.concatenate(wild))


def _most(rows: int) -> int:
    return max(int(_MOST_SHARE * rows), min(rows // 25, _MOST_LABELS))


def _greatest(values: Array, count: int) -> Rows:
    """The positions of the greatest values, in falling order."""
    top = np.argpartition(values, -count)[-count:]
    return np.asarray(top[np.argsort(-values[top], kind="stable")])


def _stand_apart(ratios: Array, rows: int) -> Array:
    """Per ratio of a label to the next in size: whether it sets all before it apart."""
    return np.asarray(ratios > 2 + np.arange(len(ratios)) / (_SHARE_PER_RATIO * rows))


def _beyond_the_tail(values: Array) -> Rows:
    """The greatest values, if a Pareto tail fitted to the next ones (Hill) would not give them."""
    most, tail = _most(len(values)), min(_TAIL_ROWS, len(values) // 4)
    top = _greatest(values, most + tail + 1)
    low, high = np.partition(values, most)[most], values[top[-1]]
    # Measured against the labels' size as well as their spread: a part can fail down to zero.
    if not (scale := max(abs(low), abs(high), high - low)):
        return top[:0]
    sizes = scale + values[top] - high
    ratios = sizes[:-1] / sizes[1:]
    for last in np.flatnonzero(_stand_apart(ratios[:most], len(values)))[::-1]:
        spacings = np.log(ratios[last + 1 :][:tail]) @ np.arange(1, tail + 1)
        if np.log(ratios[last]) > spacings * (_BY_CHANCE ** (-1 / tail) - 1):
            return top[: last + 1]
    return top[:0]


def _near_zero(values: Array) -> Rows:
    """Among positive values, the least few if they are far smaller than the rest, or negative."""
    least = _greatest(-values, _most(len(values)) + 1)
    below, above = values[least[:-1]], values[least[1:]]
    is_apart = (above > 0) & _stand_apart(above / below.clip(min=1e-30), len(values))
    is_apart &= above - below > _LEAST_GAP * np.ptp(np.quantile(values[:100_000], [0.25, 0.75]))
    return least[: np.flatnonzero(is_apart).max(initial=-1) + 1]


def _with_others(problem: Problem, suspects: Rows, left_out: Rows) -> Dataset:
    """The suspects, and then a sample of the other rows."""
    others = np.delete(np.arange(len(problem.truth)), np.concatenate([suspects, left_out]))
    most = int(np.clip(_MOST_VALUES // len(problem.roles.features), 200, _MOST_ROWS))
    rows = np.concatenate([suspects, sampled(others, most)])
    frame, keys = problem.frame.iloc[rows], problem.group_keys
    preprocessor = fit_preprocessor(frame, problem.roles.features)
    return Dataset(
        preprocessor.transform(frame, problem.conventions),
        problem.truth[rows],
        preprocessor.cardinalities,
        classes=0,
        groups=None if keys is None else pd.factorize(keys[rows])[0],
    )


def _cross_predict(data: Dataset, is_learnt: Array) -> Array:
    """Each row's prediction by boosted trees that learnt from other rows and lots."""
    # In turn, so that the suspects spread evenly over the parts.
    part = (np.arange(len(data)) if data.groups is None else data.groups) % _PARTS
    centre, spread = np.median(data.target), data.target.std() or 1
    predicted, scaled = np.full(len(data), centre), (data.target - centre) / spread
    for number in np.unique(part):
        if len(others := np.flatnonzero((part != number) & is_learnt)):
            booster = start_booster(replace(data, target=scaled).take(others), _TREES, Control())
            for _ in range(_ROUNDS):
                booster.update()
            own = booster.predict(data.features[part == number], num_threads=1)
            predicted[part == number] += spread * np.asarray(own)
    return predicted


def _unexplained(problem: Problem, suspects: Rows) -> Rows:
    """Those that are no failures with a common cause, and lie on no line through the others."""
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    data, count = _with_others(problem, suspects, suspects[:0]), len(suspects)
    if count >= _FEWEST_FAILURES:
        is_suspect = np.arange(len(data)) < count
        marked = replace(data, target=is_suspect.astype(float))
        chances = _cross_predict(marked, np.ones(len(data), bool))
        if chances[:count].mean() - chances[count:].mean() > _EXPLAINED:
            return suspects[:0]
    features, usual = data.features.astype(np.float64), np.median(data.target[count:])
    line = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), Ridge())
    predicted = line.fit(features[count:], data.target[count:]).predict(features[:count])
    reach = (predicted - usual) / (data.target[:count] - usual)
    return np.asarray(suspects[(reach < _EXPLAINED) | (reach > 1 / _EXPLAINED)])


def _slipped(problem: Problem, suspects: Rows, wild: Rows) -> Rows:
    """All of them, if each is predicted well once its decimal point or its sign is put right."""
    suspects = np.setdiff1d(suspects, wild)
    if not (count := len(suspects)):
        return suspects
    data = _with_others(problem, suspects, wild)
    predicted = _cross_predict(data, np.arange(len(data)) >= count)
    theirs, others = np.split(np.sign(predicted) * (predicted - data.target), [count])
    corrected = np.outer(10.0 ** np.arange(4), np.abs(data.target[:count]))
    left = np.abs(corrected - np.abs(predicted[:count])).min(axis=0)
    is_near = left.max() < _NEAR * np.sqrt(np.square(others).mean())
    return suspects if is_near and theirs.min() > _FAR * others.max() else suspects[:0]
