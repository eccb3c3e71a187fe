"""The error for faults that the user can put right, and wording shared by its messages."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """The input or settings are at fault. The message names the cause and the remedy."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    quoted = [repr(str(value)) for value in values]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def suggestion(wanted: str, known: Iterable[object]) -> str:
    """A sentence with the nearest match to a misspelt name, or with the choices."""
    by_lower_case = {str(name).casefold(): str(name) for name in known}
    nearest = difflib.get_close_matches(wanted.casefold(), by_lower_case, n=1, cutoff=0.7)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from {listing(by_lower_case.values(), 20)}."
