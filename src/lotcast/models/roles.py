"""What each column of the training table was used for."""

from dataclasses import dataclass, field

from lotcast.storage import stored


@stored("roles")
@dataclass(frozen=True)
class Roles:
    """The training table's columns by their use: features, id, lot, time, late or left out."""

    features: list[str]
    id: str | None
    lot: str | None
    time: str | None
    late: list[str]
    #: Features that the user vouched for.
    kept: list[str]
    #: Column to reason: "ignored", "id", "constant" or "empty".
    left_out: dict[str, str]
    #: Together they name a row's tool or product. They are features too.
    segments: list[str] = field(default_factory=list)
    #: The further columns of an id that has several.
    more_ids: list[str] = field(default_factory=list)

    @property
    def ids(self) -> list[str]:
        """The columns that together name a row."""
        return [] if self.id is None else [self.id, *self.more_ids]
