"""Which faults are transient, and so deserve another try."""

import errno

import httpx
import requests

from lotcast.core.errors import UserError
from lotcast.core.files import AbsentFolderError

_NETWORK = (
    ConnectionError,
    TimeoutError,
    httpx.TransportError,
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.RetryError,
)
#: What a network share answers while it is away.
_SHARE_ERRORS = {errno.EIO, errno.ESTALE, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETUNREACH}
#: The same on Windows: no such path or name, a network error, a lost connection, a timeout.
_WINDOWS_SHARE_ERRORS = {53, 67, 59, 64, 1231, 121}


def is_transient(error: BaseException | None) -> bool:
    """Whether the error, or one that caused it, may go away on a retry. Bad input never does."""
    if error is None or isinstance(error, UserError):
        return isinstance(error, AbsentFolderError)
    return (
        isinstance(error, _NETWORK)
        or (isinstance(error, OSError) and error.errno in _SHARE_ERRORS)
        or getattr(error, "winerror", None) in _WINDOWS_SHARE_ERRORS
        or (isinstance(error, httpx.HTTPStatusError) and error.response.is_server_error)
        or getattr(error, "error_code", None) == "TEMPORARILY_UNAVAILABLE"
        or is_transient(error.__cause__ or error.__context__)
    )
