"""The state in which a flow run ends, which is all that Prefect's list of runs shows of it."""

import traceback
from collections.abc import Callable
from typing import Any

from prefect import State
from prefect.states import Completed, Failed

from lotcast.core.errors import UserError
from lotcast.operations.tracking.standing import awaits_approval
from lotcast.operations.workspace.health import explaining_faults

HELD_BACK = "HeldBack"
#: These last until somebody mends the data or the recipe. The others are the gate's daily work.
_NEEDS_ATTENTION = ("data problem", "changed", "unfit")


def needs_attention(cause: str | None) -> bool:
    """Whether a version that the gate refused for this cause is a fault to look into."""
    return cause in _NEEDS_ATTENTION


def verdict_state(version: int, cause: str | None, reason: str) -> State[Any]:
    """The ending for the gate's decision on a new version."""
    if needs_attention(cause):
        return Failed(name=HELD_BACK, message=f"Version {version} is held back. {reason}")
    verdict = "is not promoted" if cause else "is the champion"
    name = "AwaitingApproval" if awaits_approval(reason) else "Completed"
    return Completed(name=name, message=f"Version {version} {verdict}. {reason}")


def ending_of(job: Callable[[], State[Any]]) -> State[Any]:
    """The job's ending, or a failure that states its cause once. Prefect still raises it."""
    try:
        with explaining_faults():
            return job()
    except (UserError, OSError) as error:
        return Failed(message=str(error), data=error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"
        return Failed(message=message, data=error)
