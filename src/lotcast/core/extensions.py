"""The registry of learners, transformers or metrics: the built-in ones and other packages'."""

import importlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from lotcast.core.errors import UserError, suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Item = TypeVar("Item")


class UnknownNameError(UserError, KeyError):
    """Nothing is registered under a name."""

    __str__ = UserError.__str__


def plain_name(written: str) -> str:
    """A name without the differences that do not count: case, and `-` for `_`."""
    return written.casefold().replace("-", "_")


def _describe(entry: "EntryPoint") -> str:
    return f"{entry.value} in the package {entry.dist.name if entry.dist else entry.module}"


class ExtensionRegistry(Mapping[str, Item]):
    """Items by name, loaded on first use. A built-in name never costs a scan of entry points.

    Args:
        kind: "learner", say, for the entry point group `lotcast.learners`.
        built_in: Per name, the item or the name of the module that is the item.
        adopt: Checks what was loaded under a name, and returns it as an item.
        reserved: More names that no package may take.
        fallback: Finds what a name means if it is not registered.
    """

    def __init__(
        self,
        kind: str,
        built_in: Mapping[str, Item | str],
        adopt: Callable[[str, Any], Item],
        reserved: Collection[str] = (),
        fallback: Callable[[str], Any] | None = None,
    ) -> None:
        self.kind, self.built_in = kind, built_in
        self._adopt, self._reserved, self._fallback = adopt, reserved, fallback
        self._loaded: dict[str, Item] = {}
        #: Per name, the package that a loaded model says it came from.
        self.expected: dict[str, str] = {}

    def installed(self) -> dict[str, "EntryPoint"]:
        """Other packages' entry points. Raises UserError if any name is taken twice."""
        from importlib.metadata import entry_points

        owners = dict.fromkeys([*self.built_in, *self._reserved], "Lotcast itself")
        entries = entry_points(group=f"lotcast.{self.kind}s")
        for entry in entries:
            if owner := owners.get(plain_name(entry.name)):
                raise UserError(
                    f"The {self.kind} name {entry.name!r} is taken twice: by {owner}, and by "
                    f"{_describe(entry)}. Rename that entry point, or uninstall its package."
                )
            owners[plain_name(entry.name)] = _describe(entry)
        return {entry.name: entry for entry in entries}

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *self.installed()])

    def __len__(self) -> int:
        return len(self.built_in) + len(self.installed())

    def __getitem__(self, name: str) -> Item:
        if name not in self._loaded:
            self._loaded[name] = self._adopt(name, self._load(name))
        return self._loaded[name]

    def _load(self, name: str) -> Any:
        if (own := self.built_in.get(name)) is not None:
            return importlib.import_module(own) if isinstance(own, str) else own
        if entry := self.installed().get(name):
            try:
                return entry.load()
            except Exception as error:
                raise UserError(
                    f"The {self.kind} {name!r}, {_describe(entry)}, cannot be imported "
                    f"({type(error).__name__}: {error}). Repair or reinstall that package."
                ) from error
        why = ""
        if self._fallback is not None:
            try:
                return self._fallback(name)
            except UserError as error:
                why = f" {error}"
        if name in self.expected:
            raise UnknownNameError(
                f"The model needs the {self.kind} {name!r}. Install {self.expected[name]}."
            )
        raise UnknownNameError(f"There is no {self.kind} {name!r}. {suggestion(name, self)}{why}")
