"""Faults of single columns in the new rows: a dead sensor, and other units."""

from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array
from lotcast.models.monitoring.reference import observe
from lotcast.training.gate.new_rows import NewRows
from lotcast.training.gate.pairs import FEWEST_ROWS

#: A sensor is dead for at least this share of the new rows, and this many of its usual runs.
_DEAD_SHARE, _DEAD_RUNS = 0.2, 5
#: A column that was empty, or had one value, this often has not changed by doing so again.
_OFTEN = 0.3
_QUANTILES = (0.15, 0.5, 0.85)
#: Other units stretch a column by at least this factor, or move it by this many of its spreads.
_STRETCH, _MOVE = 1.5, 3.0
#: A stretch beyond this needs no further proof: in rows that are known, and in others.
_EVIDENT_STRETCH = {True: 5.0, False: 200.0}
#: A loss this many times another is more than 3% higher in RMSE.
_HIGHER = 1.06
#: The champion's loss, as a multiple of its usual one, once the units are undone.
_RESTORED = 1.5
#: A column wanders if this many successive rows tell no more of it than one.
_WANDERS = 4
_MOST_UNDONE_ALONE = 3


def dead_sensor(new: NewRows) -> tuple[str, slice] | None:
    """A column that matters and is empty or stuck for a long run: a sentence, and the run."""
    model = new.champion
    drivers = {name for d in model.findings.drivers if d.clear for name in d.columns[:1]}
    for column in observe(model.preprocessor, new.frame, model.conventions):
        if column.name not in drivers:
            continue
        usual, run = model.reference.columns[column.name], _longest_run(column.values)
        is_empty, length = np.isnan(column.values[run.start]), (run.stop - run.start) * new.stride
        usual_run = (usual.missing_dependence if is_empty else usual.dependence).rows
        if length < max(FEWEST_ROWS, _DEAD_SHARE * len(new) * new.stride, _DEAD_RUNS * usual_run):
            continue
        if is_empty and usual.missing < _OFTEN:
            return f"{column.name!r} is empty in {length:,} new rows in a row", run
        # A setting may be held, too. But then the champion is as good as ever.
        is_varied = usual.cuts and np.diff(usual.shares).max() < _OFTEN
        if not is_empty and is_varied and _exceeds(new.losses[run] - _HIGHER):
            value = column.values[run.start] + column.offset
            return f"{column.name!r} is stuck at {value:.6g} in {length:,} new rows in a row", run
    return None


def _longest_run(values: Array) -> slice:
    filled = np.where(np.isnan(values), np.inf, values)
    edges = np.flatnonzero(np.r_[True, filled[1:] != filled[:-1], True])
    longest = int(np.diff(edges).argmax())
    return slice(int(edges[longest]), int(edges[longest + 1]))


def _exceeds(differences: Array) -> bool:
    """Whether their mean is clearly above 0."""
    return bool(differences.mean() * np.sqrt(len(differences)) > 2 * differences.std())


def other_units(new: NewRows, are_known: bool) -> list[str]:
    """The columns that were rescaled: undoing that makes the champion as good as it was.

    If the process had moved instead, the target would have moved with it, and undoing would harm.
    Unless the rows `are_known` to be the champion's own, a column that wanders proves nothing.
    """
    model, undone, evident = new.champion, {}, []
    for column in observe(model.preprocessor, new.frame, model.conventions):
        usual = model.reference.columns[column.name]
        if not usual.cuts or not (are_known or usual.dependence.rows < _WANDERS):
            continue
        if found := _undo(column.values, np.interp(_QUANTILES, usual.shares, usual.cuts)):
            undone[column.name] = found[0] + column.offset
            evident += [column.name] * (found[1] > _EVIDENT_STRETCH[are_known])
    inputs = [list(undone), *([name] for name in undone if len(undone) <= _MOST_UNDONE_ALONE)]
    for names in filter(None, inputs):
        restored = replace(new, frame=new.frame.assign(**{name: undone[name] for name in names}))
        if restored.losses.mean() < _RESTORED and _exceeds(new.losses - _HIGHER * restored.losses):
            return names
    before = np.quantile(new.held_out.predictions.truth, _QUANTILES)
    is_steady = are_known or model.reference.dependence.rows < _WANDERS
    if is_steady and not model.target.classes and (found := _undo(new.truth, before)):
        restored = replace(new, frame=new.frame.assign(**undone), truth=found[0])
        if restored.losses.mean() < min(_RESTORED, new.losses.mean() / 2):
            return [*undone, model.target.name]
    return evident


def _undo(values: Array, usual: Array) -> tuple[Array, float] | None:
    """If the values are far from the `usual` quantiles: moved back there, and their stretch."""
    known = values[~np.isnan(values)].astype(float)
    if len(known) < FEWEST_ROWS:
        return None
    now = np.quantile(known, _QUANTILES)
    if not (np.ptp(now) > 0 and np.ptp(usual) > 0):
        return None
    scale = np.ptp(now) / np.ptp(usual)
    stretch = max(scale, 1 / scale)
    if stretch < _STRETCH and abs(now[1] - usual[1]) < _MOVE * np.ptp(usual):
        return None
    return (values - now[1]) / scale + usual[1], float(stretch)
