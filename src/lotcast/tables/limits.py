"""How large a table may be."""

import psutil

from lotcast.core.errors import UserError
from lotcast.core.resources import address_space, free_memory

MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 131_072  # also the csv module's own limit
MAX_LINE_CHARACTERS = 8 << 20
MAX_SHEET_CELLS = 50_000_000
MAX_EXPANSION = 250
_ALWAYS_UNPACKED = 64 << 20


def check_width(columns: int, source: str) -> None:
    """Refuse a table with more than `MAX_COLUMNS` columns."""
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep the columns that matter, or check --separator."
        )


def check_expansion(packed: int, unpacked: int, source: str) -> None:
    """Refuse a compressed file that unpacks to an implausible size."""
    if unpacked > max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise UserError(
            f"{source} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it really is a table, give it as an uncompressed CSV file."
        )


def available_memory() -> int:
    """The bytes this process can still take, within a container's or a ulimit's cap."""
    return int(min(free_memory(), address_space() - psutil.Process().memory_info().vms))


def check_memory(more_bytes: float, source: str) -> None:
    """Refuse to read on if `more_bytes` will not fit, before the system kills the process."""
    if more_bytes > _ALWAYS_UNPACKED and more_bytes > (room := available_memory()):
        raise UserError(
            f"{source} will not fit in memory: reading it needs about {more_bytes / 1e9:,.1f} GB "
            f"more, and {max(room, 0) / 1e9:,.1f} GB is free. Give fewer rows or columns (a "
            "narrower glob, or --query), use a larger machine, or spread it with --cluster."
        )
