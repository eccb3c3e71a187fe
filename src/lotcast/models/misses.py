"""The training rows that a model cannot account for, by name, for the user to look up."""

from dataclasses import dataclass, field

from lotcast.storage import stored


@stored("missed row")
@dataclass(frozen=True)
class MissedRow:
    """A row of the training table. With `keep_rows: false` it has its number alone."""

    #: Counted from 1, below the header.
    number: int
    id: str | None = None
    #: The label, and the prediction of a model that had not seen it: values or classes.
    actual: float | str | None = None
    predicted: float | str | None = None

    @property
    def name(self) -> str:
        """Such as "row 12" or "row 12 (P-0012)"."""
        return f"row {self.number}" + ("" if self.id is None else f" ({self.id})")


@stored("misses")
@dataclass(frozen=True)
class Misses:
    """The wild labels that training left out, and the worst-predicted of the held-out rows."""

    #: Each list holds its worst rows, the very worst first.
    worst: list[MissedRow] = field(default_factory=list)
    wild: list[MissedRow] = field(default_factory=list)
    wild_count: int = 0
    #: What the score would be if the wild labels were real.
    score_with_wild: float | None = None
