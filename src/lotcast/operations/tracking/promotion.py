"""Apply the gate to registered versions: after a training, on request, and backwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from lotcast.core.errors import UserError
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.champions import AliasMovedError, Champions, champions
from lotcast.operations.tracking.descriptions import describe
from lotcast.operations.tracking.judging import Gate
from lotcast.operations.tracking.lookup import load_version
from lotcast.operations.tracking.references import CHAMPION
from lotcast.operations.tracking.standing import REJECTED
from lotcast.training.gate.rule import Cause, Decision


@dataclass(frozen=True)
class Promotion:
    """The gate's decision on one version."""

    name: str
    #: The version that was judged.
    version: int
    #: The champion afterwards, and before.
    champion: int | None
    previous_champion: int | None
    promoted: bool
    #: What holds it back: see docs/promotion.md. None if it is promoted.
    cause: Cause | None
    reason: str
    metric: str | None
    #: Both versions' scores on the rows that were compared.
    score: float | None
    champion_score: float | None
    compared_rows: int


@dataclass(frozen=True)
class Rollback:
    """The version that a rollback restored, and the one that it gave up."""

    name: str
    champion: int
    rolled_back: int


@contextmanager
def _changing(name: str) -> Iterator[tuple[Champions, Gate]]:
    """Open a model's versions, and afterwards rank and describe them as they then stand."""
    with champions(name) as line:
        gate = Gate(line)
        yield line, gate
        gate.rank()
        describe(line)


def refresh(name: str) -> None:
    """Catch up with what was changed in MLflow's UI."""
    with _changing(name):
        pass


def _carry_out(line: Champions, gate: Gate, number: int, decision: Decision) -> Promotion:
    before = line.current
    if decision.promoted:
        try:
            line.crown(number)
        except AliasMovedError as error:
            decision = replace(decision, cause="manual", reason=str(error))
    gate.note(number, decision, before)
    return _promotion(line, number, before, decision)


def _promotion(line: Champions, number: int, before: int | None, decision: Decision) -> Promotion:
    metric = line.versions[number].tags.get("metric")
    champion = registry.aliases(line.name).get(CHAMPION)
    return Promotion(
        line.name, number, champion, before, decision.promoted, metric=metric, **asdict(decision)
    )


def gate_new_version(name: str, number: int, needs_approval: bool) -> Promotion:
    """End a training: its version becomes the champion, or is ranked among those that wait."""
    with _changing(name) as (line, gate):
        if number == line.current:
            return _promotion(line, number, number, Decision(None, "It is the champion already."))
        decision = gate.judge_for_approval(number) if needs_approval else gate.judge(number)
        return _carry_out(line, gate, number, decision)


def _best(gate: Gate) -> tuple[int, Decision]:
    """The best version that passes, or else the best with the reason why it does not."""
    gate.rank()
    decisions = {}
    for number in gate.candidates():
        decisions[number] = gate.judge(number)
        if decisions[number].promoted:
            return number, decisions[number]
    return next(iter(decisions.items()))


def promote(name: str, version: int | None = None, force: bool = False) -> Promotion:
    """Promote a version, by default the best, if the gate agrees. This counts as approval."""
    if force and version is None:
        raise UserError("--force skips the gate, so it needs to be told which --version.")
    with _changing(name) as (line, gate):
        current = line.current
        if version is not None:
            registry.find_version(f"{name}/{version}")
        if version is not None and version != current:
            number, decision = version, gate.judge(version)
        elif version is None and gate.candidates():
            number, decision = _best(gate)
        elif current is None:
            raise UserError(f"{name!r} has no versions. Train one with `lotcast train`.")
        else:
            reason = "It is the champion already." if version else "No later version exists."
            return _promotion(line, current, current, Decision("not better", reason))

        overrules = force and not decision.promoted
        if overrules:
            reason = f"Forced. The gate's finding: {decision.reason}"
            decision = replace(decision, cause=None, reason=reason)
        if decision.promoted:
            # A damaged model must not take a working one's place.
            load_version(f"{name}/{number}")
        elif REJECTED in line.versions[number].tags or number < (current or 0):
            # The decision on record is the one that explains the version's past.
            return _promotion(line, number, current, decision)
        promotion = _carry_out(line, gate, number, decision)
        if overrules and promotion.promoted and current is not None:
            line.reject(current, "replaced by force")
        return promotion


def rollback(name: str) -> Rollback:
    """Restore the previous champion. Each further call goes one more step back."""
    with _changing(name) as (line, _):
        restored, given_up = line.previous(), line.current
        assert given_up is not None
        load_version(f"{name}/{restored}")
        line.step_back()
        return Rollback(name, restored, given_up)
