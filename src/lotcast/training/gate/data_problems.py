"""Find what is wrong with the rows that came since the champion, before they decide anything.

On bad rows a version that has learnt them beats one that has not, so no comparison can tell.
"""

from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.core.errors import listing
from lotcast.metrics.losses import row_losses
from lotcast.training.gate.input_faults import dead_sensor, other_units
from lotcast.training.gate.new_rows import NewRows
from lotcast.training.gate.pairs import FEWEST_ROWS
from lotcast.training.gate.record import TrainingManifest
from lotcast.training.ingestion.problem import Problem
from lotcast.training.ingestion.stages import row_number

#: Rows are off if the champion's loss is this many times its usual one. No row counts above a cap.
_OFF, _CAP = 2.0, 10.0
_FEWEST_OFF = 5
#: Off rows that add less than this share to the whole table's loss cannot harm a model by 3%.
_HARMLESS = 0.1
#: A change is the process's own once it has lasted so many trainings: more if it is implausible.
_PLAUSIBLE_WAIT, _IMPLAUSIBLE_WAIT = 1.5, 3.5
#: Implausible: as a multiple of the naive baseline's loss, which is three deviations of the target.
_IMPLAUSIBLE = 9.0
#: The rows that one training is taken to add, at least and, before that is known, at most.
_LEAST_STEP, _FIRST_STEP = 50, 300
_NEARLY_ALL = 0.9
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class DataProblem:
    """A fault in the new rows."""

    #: The cause and the remedy, as sentences.
    reason: str
    #: Where the table's faulty rows are, oldest first.
    rows: Rows
    #: Whether sound rows have come since, on which a version can prove itself unharmed.
    is_over: bool


def find_data_problem(
    new: NewRows, problem: Problem, theirs: TrainingManifest, is_new: Array
) -> DataProblem | None:
    """A dead sensor, other units, or labels that are off and not yet shown to be a real shift.

    `is_new` says of each of the table's rows whether the champion has not seen it.
    """
    found = _largest_problem(new, problem, theirs, is_new)
    if found is None or not found.is_over:
        return found
    # A fault that is over must not hide a later one.
    rest = new.part(slice(int(np.flatnonzero(new.rows == found.rows[-1])[0]) + 1, None))
    later = find_data_problem(rest, problem, theirs, is_new)
    return found if later is None else replace(later, rows=np.r_[found.rows, later.rows])


def _largest_problem(
    new: NewRows, problem: Problem, theirs: TrainingManifest, is_new: Array
) -> DataProblem | None:
    def found(reason: str, part: slice) -> DataProblem:
        return DataProblem(reason, new.rows[part], len(new) - part.stop >= FEWEST_ROWS)

    if dead := dead_sensor(new):
        remedy = "Repair the sensor. If it is gone for good, promote with --force."
        return found(f"{dead[0]}. {remedy}", dead[1])
    # Other units change every row, so that the champion knows none.
    is_all_new = len(new) * new.stride >= _NEARLY_ALL * len(is_new)
    if is_all_new and (names := other_units(new, _is_exported_again(new, problem, theirs))):
        remedy = "Check the export. If the new units are here to stay, promote with --force."
        return found(f"{_in_other_units(names)}. {remedy}", slice(0, len(new)))

    part = _off_stretch(new.losses)
    losses = new.losses[part]
    if len(losses) < _FEWEST_OFF or (losses - 1).sum() * new.stride < _HARMLESS * len(is_new):
        return None
    off = found(_describe(new, part, problem), part)
    wait = _PLAUSIBLE_WAIT if _is_plausible(new, losses) else _IMPLAUSIBLE_WAIT
    enough = min(wait * _step(new, problem, theirs), len(is_new) / 2)
    return off if off.is_over or is_new[off.rows].sum() * new.stride < enough else None


def _is_exported_again(new: NewRows, problem: Problem, theirs: TrainingManifest) -> bool:
    """Whether the new rows are mostly the champion's own, to go by their times or their labels."""
    if problem.times is not None and theirs.latest is not None:
        return bool(np.mean(problem.times <= theirs.latest) > 0.5)
    labels, counts = np.unique(new.held_out.predictions.truth, return_counts=True)
    return bool(np.isin(labels[counts == 1], problem.truth).sum() > counts.sum() / 2)


def _in_other_units(names: list[str]) -> str:
    return f"The new rows seem to have {listing(names)} in other units than the champion's"


def _off_stretch(losses: Array) -> slice:
    """The successive rows whose losses most exceed those of sound rows: the maximum subarray."""
    totals = np.r_[0, np.cumsum(np.minimum(losses, _CAP) - _OFF)]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return slice(int(totals[: stop + 1].argmin()), stop)


def _is_plausible(new: NewRows, losses: Array) -> bool:
    """A process moves most of its rows, and not far beyond all that it has made before."""
    usual, baseline = new.usual_losses, new.held_out.baseline
    naive = row_losses(baseline.truth, baseline.predicted).mean()
    are_most_off = np.median(losses) * usual.mean() > _OFF * np.median(usual)
    return bool(are_most_off and losses.mean() * usual.mean() < _IMPLAUSIBLE * naive)


def _step(new: NewRows, problem: Problem, theirs: TrainingManifest) -> float:
    """The rows that come between two trainings, or in a day if those are fewer."""
    step = theirs.step or min(len(theirs.rows) / 10, _FIRST_STEP)
    if problem.times is not None and new.champion.reference.is_dated:
        days = len(np.unique(problem.times // _SECONDS_PER_DAY))
        step = min(step, len(problem.times) / days)
    return max(step, _LEAST_STEP)


def _describe(new: NewRows, part: slice, problem: Problem) -> str:
    off, ends = new.part(part), new.rows[[part.start, part.stop - 1]]
    where = "rows {:,} to {:,}".format(*(row_number(problem, problem.table_rows[r]) for r in ends))
    if time := problem.roles.time:
        times = (str(problem.frame[time][row]).removesuffix(" 00:00:00") for row in ends)
        where = f"{time!r} {' to '.join(dict.fromkeys(times))}"
    ratio = new.losses[part].mean() ** (1 if problem.target.classes else 0.5)
    finding = (
        f"On {len(off) * new.stride:,} new or relabelled rows ({where}) the champion's error is "
        f"{ratio:,.1f} times its usual one."
    )
    cause = f"Their {problem.target.name!r} may be wrong."
    if (names := other_units(off, are_known=False)) and names != [problem.target.name]:
        cause = f"{_in_other_units(names)}."
    return (
        f"{finding} {cause} Correct or remove them. If the process has changed, further rows like "
        "them will show that within a few trainings."
    )
