"""What makes a part acceptable: the recipe sections `spec` and `costs`."""

import math
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from lotcast.core.errors import UserError, listing
from lotcast.core.settings import Label, Settings
from lotcast.tables.keys import text_key

if TYPE_CHECKING:
    from lotcast.core.arrays import Array
    from lotcast.models.target import Target

_ACCEPTED_LABELS = {"pass", "passed", "ok", "good", "accept", "accepted", "gut", "i.o.", "合格"}


class Spec(Settings):
    """Specification limits on a numeric target. A value on a limit is in spec."""

    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give `lower`, `upper` or both.")
        if self.limits[0] >= self.limits[1]:
            raise ValueError(f"`lower` must lie below `upper`, not {self.lower} and {self.upper}.")
        return self

    @property
    def limits(self) -> tuple[float, float]:
        """The lower and the upper limit, infinite where there is none."""
        return (
            -math.inf if self.lower is None else self.lower,
            math.inf if self.upper is None else self.upper,
        )

    def holds(self, values: "Array") -> "Array":
        """Per value, whether it is in spec."""
        return (values >= self.limits[0]) & (values <= self.limits[1])


class Costs(Settings):
    """The costs of the two wrong decisions about a part."""

    #: Of passing a bad part, and of rejecting a good one. Only their ratio sets the threshold.
    escape: float = Field(gt=0)
    false_reject: float = Field(gt=0)
    #: The class of the bad parts.
    reject: Label | None = None

    def bad_class(self, target: "Target") -> int:
        """The position of the class to reject: as named, or else inferred from the labels."""
        if self.reject is not None:
            return target.position(self.reject, "`costs.reject`")
        if target.ordered:
            return 0
        is_accepted = [text_key(label) in _ACCEPTED_LABELS for label in target.classes]
        if sorted(is_accepted) == [False, True]:
            return is_accepted.index(False)
        if target.positive is None:
            raise UserError(
                f"`costs` needs to know which of {listing(target.classes)} is a bad part. "
                "Name it as `reject` under `costs`."
            )
        return target.positive
