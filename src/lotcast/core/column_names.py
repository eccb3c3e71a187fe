"""What a column's name says about it."""

import re

_NUMBERING = r"(id|no|nr|num|number|nummer|code|key|name|#|号|编号|番号)"
_LOT_WORD = r"(lot|batch|charge|los|heat|coil|wafer|melt|lote|lotto|批次?|ロット|炉次?)"
_LOT_NAME = re.compile(rf"({_LOT_WORD}|group|run|order|job) ?{_NUMBERING}?")
_LOT_NAME_WITH_PREFIX = re.compile(
    rf".*(\b(lot|batch)|批次?|ロット|\b{_LOT_WORD}(?= \w)) ?{_NUMBERING}?"
)


def name_words(name: str) -> str:
    """A column's name as lower-case words: "LotNo" and "lot_no" both give "lot no"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\s_.:\-]+", " ", spaced).strip().casefold()


def lot_naming(name: str) -> int:
    """How clearly a column's name says that it holds lots, from 0 to 2."""
    words = name_words(name)
    return 2 if _LOT_NAME.fullmatch(words) else bool(_LOT_NAME_WITH_PREFIX.fullmatch(words))
