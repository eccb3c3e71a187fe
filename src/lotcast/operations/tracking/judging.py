"""Judge registered versions against the champion, and against each other."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from lotcast.core.errors import UserError
from lotcast.metrics.scores import METRICS
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.champions import Champions
from lotcast.operations.tracking.records import came_later, load_record
from lotcast.operations.tracking.standing import RANK, REJECTED, ask_approval, awaits_approval
from lotcast.training.gate.matching import compare_records
from lotcast.training.gate.pairs import Comparison
from lotcast.training.gate.rule import Decision, judge, judge_first, outranks

#: So many waiting versions are ranked, which keeps a year of nightly ones from slowing the gate.
_RANKED = 5
#: After the versions that passed, those with the least against them come first.
_CAUSES = ("too little evidence", "not better", "changed", "unfit", "manual", "data problem")


class Gate:
    """The gate on one model's versions. It reads each version's record at most once."""

    def __init__(self, line: Champions) -> None:
        self._line = line
        self._record = cache(lambda number: load_record(line.versions[number]))

    def _compare(self, number: int, other: int) -> Comparison:
        versions, ours, theirs = self._line.versions, self._record(number), self._record(other)
        if ours.comparison is not None and ours.rival == versions[other].run_id:
            return ours.comparison
        digests = ours.manifest.digest, theirs.manifest.digest
        return compare_records(ours, theirs, came_later(*digests, versions.values()))

    def judge(self, number: int) -> Decision:
        """Whether a version may take the champion's place. A store that is away raises."""
        current = self._line.current
        try:
            record = self._record(number)
            if current is None:
                decision = judge_first(record)
            else:
                decision = judge(record, self._record(current), self._compare(number, current))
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

    def judge_for_approval(self, number: int) -> Decision:
        """As `judge`, but a version that passes is left for a person to promote."""
        decision = self.judge(number)
        if not decision.promoted:
            return decision
        reason = ask_approval(decision.reason, self._line.name, number)
        return replace(decision, cause="manual", reason=reason)

    def note(self, number: int, decision: Decision, champion: int | None) -> None:
        """Keep a decision in the version's tags."""
        self._line.tag(
            number,
            gate_decision="promoted" if decision.promoted else "not promoted",
            gate_cause=decision.cause,
            gate_reason=decision.reason,
            gate_time=datetime.now(UTC).isoformat(timespec="seconds"),
            gate_champion=champion,
            gate_score=decision.score,
            gate_champion_score=decision.champion_score,
            gate_rows=decision.compared_rows or None,
        )

    def candidates(self) -> list[int]:
        """The versions worth judging: the ranked ones, then the newest and the best by score."""
        versions, current = self._line.versions, self._line.current
        digest = current and versions[current].tags.get("data_digest")
        # An earlier version can be the better one only if it has the champion's data.
        every = [
            number
            for number, version in reversed(versions.items())
            if number != current
            and (number > (current or 0) or version.tags.get("data_digest") == digest)
        ]
        ranked = [number for number in self._line.ranking() if number in every]
        best = sorted(every, key=self._loss)
        return list(dict.fromkeys([*ranked, *every[:_RANKED], *best[:_RANKED]]))

    def _loss(self, number: int) -> float:
        tags = self._line.versions[number].tags
        if "score_interval" not in tags:
            return float("inf")
        return float(tags["score"]) * (-1 if METRICS[tags["metric"]].higher_is_better else 1)

    def rank(self) -> None:
        """Rank the versions that wait, and give the best the alias `challenger`."""
        line = self._line
        ranking: list[int] = []
        newcomers: list[int] = []
        for number in filter(self._waits, self.candidates()):
            tags = line.versions[number].tags
            if "gate_cause" not in tags or tags.get("gate_champion") != _text(line.current):
                self.note(number, self.judge_for_approval(number), line.current)
                newcomers.append(number)
            elif RANK in tags:
                ranking.append(number)
            elif "status" not in tags or len(ranking) < _RANKED:
                newcomers.append(number)
        ranking.sort(key=self._tier)
        for number in sorted(newcomers):
            beaten = (at for at, other in enumerate(ranking) if self._is_ahead(number, other))
            ranking.insert(next(beaten, len(ranking)), number)
            del ranking[_RANKED:]
        line.set_ranking(ranking)

    def _waits(self, number: int) -> bool:
        tags = self._line.versions[number].tags
        return (
            "score_interval" in tags
            and REJECTED not in tags
            and tags.get("gate_decision") != "promoted"
        )

    def _tier(self, number: int) -> int:
        tags = self._line.versions[number].tags
        return -1 if awaits_approval(tags["gate_reason"]) else _CAUSES.index(tags["gate_cause"])

    def _is_ahead(self, number: int, other: int) -> bool:
        if self._tier(number) != self._tier(other):
            return self._tier(number) < self._tier(other)
        earlier, later = sorted((number, other))
        try:
            comparison = self._compare(later, earlier)
        except UserError:
            return self._loss(number) < self._loss(other)
        return outranks(self._record(later), self._record(earlier), comparison) == (number == later)


def _text(number: int | None) -> str | None:
    return None if number is None else str(number)
