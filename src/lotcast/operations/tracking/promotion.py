"""Apply the gate to registered versions: after a training, on request, and backwards."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from lotcast.core.errors import UserError
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.champions import REJECTED, AliasMovedError, Champions, champions
from lotcast.operations.tracking.lookup import load_version
from lotcast.operations.tracking.records import came_later, load_record
from lotcast.operations.tracking.references import CHAMPION
from lotcast.operations.tracking.store import client
from lotcast.training.gate.matching import compare_records
from lotcast.training.gate.pairs import Comparison
from lotcast.training.gate.record import Record
from lotcast.training.gate.rule import Cause, Decision, judge, judge_first, outranks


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


class _Gate:
    def __init__(self, line: Champions) -> None:
        self._line = line

    @cached_property
    def _champion(self) -> Record:
        assert self._line.current is not None
        return self.record(self._line.current)

    def record(self, number: int) -> Record:
        return load_record(self._line.versions[number])

    def _compare(self, challenger: Record, number: int, champion: Record) -> Comparison:
        versions = self._line.versions
        if challenger.comparison is not None and challenger.rival == versions[number].run_id:
            return challenger.comparison
        digests = challenger.manifest.digest, champion.manifest.digest
        return compare_records(challenger, champion, came_later(*digests, versions.values()))

    def judge(self, number: int) -> Decision:
        current = self._line.current
        try:
            record = self.record(number)
            if current is None:
                decision = judge_first(record)
            else:
                comparison = self._compare(record, current, self._champion)
                decision = judge(record, self._champion, comparison)
        except UserError as error:
            return Decision("unfit", str(error))
        if rejection := self._rejection(number):
            return replace(decision, cause="manual", reason=rejection)
        return decision

    def _rejection(self, number: int) -> str | None:
        """A training that repeats a rejected one makes the same model under a new number."""
        tags = self._line.versions[number].tags
        if REJECTED in tags:
            return f"It was {tags[REJECTED]}, so only --force brings it back."
        for other, version in self._line.versions.items():
            is_twin = all(version.tags.get(key) == tags.get(key) for key in registry.ORIGIN_TAGS)
            if is_twin and REJECTED in version.tags:
                how = version.tags[REJECTED]
                return f"It repeats the data and recipe of version {other}, which was {how}."
        return None

    def best(self) -> tuple[int, Decision]:
        """The best version that passes, or else the newest with the reason why it does not."""
        decisions = {number: self.judge(number) for number in self.candidates()}
        passed = [number for number, decision in decisions.items() if decision.promoted]
        if not passed:
            return max(decisions.items(), key=lambda item: item[0])
        best, leader = passed[0], self.record(passed[0])
        for number in passed[1:]:
            record = self.record(number)
            if outranks(record, leader, self._compare(record, best, leader)):
                best, leader = number, record
        return best, decisions[best]

    def candidates(self) -> list[int]:
        """An earlier version can be the better one only if it has the champion's data."""
        versions, current = self._line.versions, self._line.current
        if current is None:
            return list(versions)
        digest = versions[current].tags.get("data_digest")
        return [
            number
            for number, version in versions.items()
            if number > current or (number < current and version.tags.get("data_digest") == digest)
        ]


def _carry_out(line: Champions, number: int, decision: Decision) -> Promotion:
    before = line.current
    if decision.promoted:
        try:
            line.crown(number)
        except AliasMovedError as error:
            decision = replace(decision, cause="manual", reason=str(error))
    line.tag(
        number,
        gate_decision="promoted" if decision.promoted else "not promoted",
        gate_cause=decision.cause,
        gate_reason=decision.reason,
        gate_time=datetime.now(UTC).isoformat(timespec="seconds"),
        gate_champion=before,
        gate_score=decision.score,
        gate_champion_score=decision.champion_score,
        gate_rows=decision.compared_rows or None,
    )
    return _promotion(line, number, before, decision)


def _promotion(line: Champions, number: int, before: int | None, decision: Decision) -> Promotion:
    metric = line.versions[number].tags.get("metric")
    champion = registry.aliases(line.name).get(CHAMPION)
    return Promotion(
        line.name, number, champion, before, decision.promoted, metric=metric, **asdict(decision)
    )


def gate_new_version(name: str, number: int, needs_approval: bool) -> Promotion:
    """End a training: its version becomes the champion, or else the challenger."""
    with champions(name) as line:
        if number == line.current:
            return _promotion(line, number, number, Decision(None, "It is the champion already."))
        decision = _Gate(line).judge(number)
        if decision.promoted and needs_approval:
            approve = f"It awaits approval: `lotcast promote {name} --version {number}`."
            decision = replace(decision, cause="manual", reason=f"{decision.reason} {approve}")
        promotion = _carry_out(line, number, decision)
        if not promotion.promoted:
            client().set_registered_model_alias(name, registry.CHALLENGER, str(number))
        return promotion


def promote(name: str, version: int | None = None, force: bool = False) -> Promotion:
    """Promote a version, by default the best, if the gate agrees. This counts as approval."""
    if force and version is None:
        raise UserError("--force skips the gate, so it needs to be told which --version.")
    with champions(name) as line:
        gate, current = _Gate(line), line.current
        if version is not None:
            registry.find_version(f"{name}/{version}")
        if version is not None and version != current:
            number, decision = version, gate.judge(version)
        elif version is None and gate.candidates():
            number, decision = gate.best()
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
        promotion = _carry_out(line, number, decision)
        if overrules and promotion.promoted and current is not None:
            line.reject(current, "replaced by force")
        return promotion


def rollback(name: str) -> Rollback:
    """Restore the previous champion. Each further call goes one more step back."""
    with champions(name) as line:
        restored, given_up = line.previous(), line.current
        assert given_up is not None
        load_version(f"{name}/{restored}")
        line.step_back()
        return Rollback(name, restored, given_up)
