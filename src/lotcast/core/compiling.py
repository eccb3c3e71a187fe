"""Numba's compiler, with its cache on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(function: Callable[..., None], signature: Any, **options: Any) -> Callable[..., None]:
    """The function for exactly these types. It checks none of them, and releases the GIL."""
    jit: Any = numba.njit
    dispatcher = jit(function, nogil=True, error_model="numpy", **options)
    # Numba refuses to cache when neither the package's folder nor the user's is writable.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    entry: Callable[..., None] = dispatcher.compile(signature)
    return entry
