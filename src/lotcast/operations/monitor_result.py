"""What a monitoring hands back."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from lotcast.analysis.monitoring.verdict import Verdict

if TYPE_CHECKING:
    from lotcast.operations.train_result import TrainResult


@dataclass(frozen=True)
class MonitorResult:
    """The verdict on new rows, and the training that it triggered, if any."""

    #: The model's name and version. None for a folder that was never registered.
    name: str | None
    version: int | None
    #: The MLflow run that records this check.
    run_id: str
    verdict: Verdict = field(repr=False)
    #: The training that a flag triggered.
    retrained: "TrainResult | None" = None

    def to_json(self) -> dict[str, Any]:
        """What `lotcast monitor --json` prints."""
        verdict = self.verdict
        return {
            "name": self.name,
            "version": self.version,
            "run_id": self.run_id,
            "flagged": verdict.flagged,
            "reason": verdict.reason,
            "drift": bool(verdict.drifted_columns),
            "drifted_columns": verdict.drifted_columns,
            **asdict(verdict),
            "retrained": self.retrained and self.retrained.to_json(),
        }
