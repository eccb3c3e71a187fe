"""The memory and cores that a container, a service manager or `ulimit` leaves this process."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lotcast.core.errors import UserError

#: The limit's file and the entry of memory.stat for what is in use, in cgroups v2 and v1.
_MEMORY_FILES = (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss"))
_M_ARENA_MAX = -8


def _cgroups(root: Path) -> Iterator[Path]:
    """The folders of this process's control groups and those above them, whose limits all hold."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / folder


def free_memory(root: Path = Path("/")) -> int:
    """The bytes that this process and its children can still take together."""
    import psutil

    room = [psutil.virtual_memory().available]
    for group in _cgroups(root):
        for limit, used in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                most = int((group / limit).read_text())
                counts = (group / "memory.stat").read_text().split()
                room.append(most - int(counts[counts.index(used) + 1]))
    return int(min(room))


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may keep busy."""
    import loky

    # Loky reads the outermost group's quota, which is a container's but not a service's.
    cores = [loky.cpu_count()]
    for group in _cgroups(root):
        with suppress(OSError, ValueError):
            quota, period = map(int, (group / "cpu.max").read_text().split())
            cores.append(math.ceil(quota / period))
    return int(min(cores))


def address_space() -> float:
    """The bytes that `ulimit -v` lets each process map, whether it uses them or not."""
    if sys.platform != "linux":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit


def require_address_space(needed: float) -> None:
    """Refuse a `ulimit -v` under which the libraries would hang or crash as they load."""
    if (limit := address_space()) < needed:
        raise UserError(
            f"`ulimit -v` allows {limit / 1e9:.1f} GB, and this command's libraries need "
            f"{needed / 1e9:.1f} GB of address space. Raise it, or limit memory with a container."
        )


def save_address_space() -> None:
    """Under `ulimit -v`, keep libraries from reserving it. OpenBLAS waits forever once it is gone.

    Arrow's allocator reserves 1 GB, glibc's 64 MB a thread, and OpenBLAS 80 MB a core.
    """
    if address_space() < math.inf:
        import ctypes

        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # The variable reaches only child processes, since glibc has read it already.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, int(os.environ.setdefault("MALLOC_ARENA_MAX", "1")))
