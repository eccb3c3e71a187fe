"""The champion alias and its history. The alias is the truth, whoever moved it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from lotcast.core.errors import UserError
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.references import CHAMPION
from lotcast.operations.tracking.standing import RANK, REJECTED, awaits_approval, promoted_by_hand
from lotcast.operations.tracking.store import client
from lotcast.operations.workspace.home import Workspace

_HISTORY = "champion_history"
#: A tag's length is limited.
_LONGEST_HISTORY = 500


class Champions:
    """One model's versions, its champion and the earlier ones. Get it from `champions`."""

    def __init__(self, name: str) -> None:
        self.name = name
        model = registry.registered_model(name)
        self.versions = {int(found.version): found for found in registry.stored_versions(name)}
        self.current = registry.aliases(name).get(CHAMPION)
        self._history: list[int] = json.loads(model.tags.get(_HISTORY, "[]"))
        last = self._history[-1] if self._history else None
        if self.current != last:
            self._follow_hand(last)

    def _follow_hand(self, last: int | None) -> None:
        tags = self.versions[self.current].tags if self.current else {}
        if last in self.versions and not awaits_approval(tags.get("gate_reason", "")):
            self.reject(last, "replaced by hand")
        if self.current is not None:
            self.tag(self.current, **promoted_by_hand(tags), gate_cause=None)
            self._enter(self.current, self._history)

    def tag(self, number: int, **tags: object) -> None:
        """Set tags on a version. A value of None removes the tag."""
        known = self.versions[number].tags
        for key, value in tags.items():
            if value is None:
                if known.pop(key, None) is not None:
                    client().delete_model_version_tag(self.name, str(number), key)
            elif known.get(key) != (text := str(value)[:5_000]):
                client().set_model_version_tag(self.name, str(number), key, text)
                known[key] = text

    def ranking(self) -> list[int]:
        """The best of the versions that wait, the very best first."""
        ranked = (number for number, version in self.versions.items() if RANK in version.tags)
        return sorted(ranked, key=lambda number: self.versions[number].tags[RANK])

    def set_ranking(self, ranking: list[int]) -> None:
        """Tag these versions with their ranks, and make the first the challenger."""
        for number in {*self.ranking(), *ranking}:
            self.tag(number, **{RANK: ranking.index(number) + 1 if number in ranking else None})
        challenger = registry.aliases(self.name).get(registry.CHALLENGER)
        if ranking and challenger != ranking[0]:
            client().set_registered_model_alias(self.name, registry.CHALLENGER, str(ranking[0]))
        elif challenger and not ranking:
            client().delete_registered_model_alias(self.name, registry.CHALLENGER)

    def reject(self, number: int, how: str) -> None:
        """Mark a version as taken out of service, so that only --force promotes it again."""
        self.tag(number, **{REJECTED: how})

    def crown(self, number: int) -> None:
        """Make a version the champion."""
        self._move(number, self._history)

    def previous(self) -> int:
        """The champion before this one, among the versions that still exist."""
        if self.current is None:
            raise UserError(
                f"{self.name!r} has no champion to roll back. "
                f"Choose one with `lotcast promote {self.name}`."
            )
        for number in reversed(self._history):
            if number != self.current and number in self.versions:
                return number
        raise UserError(
            f"{self.name!r} had no champion before version {self.current}. To choose another "
            f"version, run `lotcast promote {self.name} --version N --force`."
        )

    def step_back(self) -> None:
        """Reject the champion, and restore the one before it."""
        number = self.previous()
        assert self.current is not None
        self.reject(self.current, "rolled back")
        place = max(index for index, entry in enumerate(self._history) if entry == number)
        # Without the version that is given up, so that a further rollback never returns to it.
        self._move(number, [entry for entry in self._history[:place] if entry != self.current])

    def _move(self, number: int, before: list[int]) -> None:
        # MLflow has no compare-and-set, and the lock does not bind its UI or another workspace.
        if registry.aliases(self.name).get(CHAMPION) != self.current:
            raise AliasMovedError(
                f"The champion of {self.name!r} changed meanwhile, and is left as it is. "
                f"See `lotcast runs {self.name}`."
            )
        client().set_registered_model_alias(self.name, CHAMPION, str(number))
        self.current = number
        self._enter(number, before)

    def _enter(self, number: int, before: list[int]) -> None:
        self._history = [*before, number][-_LONGEST_HISTORY:]
        client().set_registered_model_tag(self.name, _HISTORY, json.dumps(self._history))
        self.tag(number, **{REJECTED: None})


class AliasMovedError(UserError):
    """Somebody else moved the champion alias during a decision."""


@contextmanager
def champions(name: str) -> Iterator[Champions]:
    """Open a model's champions under the lock that lets one process change them at a time."""
    # An unknown name is refused before it becomes the name of a lock file.
    with Workspace.current().lock(f"promote-{registry.registered_model(name).name}"):
        yield Champions(name)
