"""When two headers, categories or labels are the same one."""

import re
import unicodedata
from collections.abc import Iterable

_WHOLE_WITH_POINT = re.compile(r"-?(0|[1-9]\d*)\.0+")
_SAME_TRUTH: dict[str | None, str] = {"true": "1", "1": "true", "false": "0", "0": "false"}
_MISSING_TYPES = frozenset({"NoneType", "NAType", "NaTType"})


def text_key(value: object) -> str | None:
    """The identity of a value, whatever its letter case, spacing or type. None if missing."""
    if not isinstance(value, str):
        if type(value).__name__ in _MISSING_TYPES or str(value) in ("nan", "NaT"):
            return None
        value = int(value) if isinstance(value, float) and value.is_integer() else value
    key = str(value)
    if not key.isascii():
        key = unicodedata.normalize("NFKC", key)
    key = " ".join(key.split()).casefold()
    if key.endswith("0") and _WHOLE_WITH_POINT.fullmatch(key):
        return key.partition(".")[0]
    return key or None


def key_positions(labels: Iterable[object]) -> dict[str | None, int]:
    """The position of each label, by its key. True and False also answer to 1 and 0, and back."""
    exact = {key: at for at, key in reversed(list(enumerate(map(text_key, labels))))}
    return {_SAME_TRUTH[key]: at for key, at in exact.items() if key in _SAME_TRUTH} | exact


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """The column that `name` means: the one spelt the same, or else the first with its key."""
    return next(iter(match_columns([name], columns)), None)


def match_columns(names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Map columns to the names that mean them, one to one, with exact spellings first."""
    present, wanted = dict.fromkeys(columns), list(names)
    found = {name: name for name in wanted if name in present}
    if len(found) < len(wanted):
        free = {text_key(column): column for column in reversed(present) if column not in found}
        for name in wanted:
            if name not in found and (key := text_key(name)) in free:
                found[free.pop(key)] = name
    return found


def column_names(header: Iterable[object]) -> list[str]:
    """Unique, stripped names. A column without one is named for its position: c1, c2, ..."""
    given = ["" if text_key(cell) is None else str(cell).strip() for cell in header]
    taken, names = set(given), dict[str, None]()
    copies: dict[str, int] = {}
    for position, written in enumerate(given, 1):
        name = stem = written or f"c{position}"
        while name in names or (name != written and name in taken):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        names[name] = None
    return list(names)


def is_positional(name: str) -> bool:
    """Whether this is a name that a column without a header gets."""
    return re.fullmatch(r"c\d+", name.strip().lower()) is not None
