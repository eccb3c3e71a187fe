"""What a version keeps for later comparisons: hashes, labels and predictions, but no inputs."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lotcast import storage
from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.metrics.held_out import HeldOut
from lotcast.models.target import Target
from lotcast.storage import stored
from lotcast.training.gate.pairs import Comparison


@stored("footprint")
@dataclass(frozen=True)
class TrainingManifest:
    """What a version was asked to learn, and from which rows."""

    target: Target
    metric: str
    inputs: list[str]
    lot: str | None
    time: str | None
    windowed: bool
    digest: str
    #: A row's fingerprint is a hash of these columns.
    key_columns: list[str]
    #: Every row's fingerprint, cut to 32 bits. A collision only makes a new row look seen.
    rows: Array
    lots: Array
    #: With `time`: where the last hundredth of the rows begins, so that a stray date has no say.
    horizon: float | None
    latest: float | None
    #: How many rows usually come between two champions. 0 until there have been two.
    step: float = 0.0
    #: Whether its folds kept rows together that no lot column names.
    has_groups: bool = False

    def saw(self, fingerprints: Array) -> Array:
        """Per fingerprint, whether the version learnt from that row."""
        short = fingerprints.astype(np.uint32)
        found = np.searchsorted(self.rows, short).clip(max=len(self.rows) - 1)
        return np.asarray(self.rows[found] == short)

    def ends_before(self, other: "TrainingManifest") -> bool:
        """Whether this version's newest row is older than the other's last hundredth."""
        if self.latest is None or other.horizon is None or self.time != other.time:
            return False
        return self.latest < other.horizon


@stored("gate record", manifest="footprint")
@dataclass(frozen=True)
class Record:
    """All that the gate needs to judge a version, without its table."""

    manifest: TrainingManifest
    held_out: HeldOut
    #: Of the held-out rows.
    fingerprints: Array
    leaks: list[str]
    floors: dict[str, Any]
    #: The run of the version that was champion during this training, and how the two compare.
    rival: str | None
    comparison: Comparison | None


def write_record(record: Record, folder: Path) -> None:
    """Save a record in a folder."""
    storage.write(record, folder / "record")


def read_record(folder: Path, version: int) -> Record:
    """Read the record that `write_record` saved. `version` is for the error message."""
    try:
        record: Record = storage.read(folder / "record")
    # Any other OSError, as of a share that is away, says nothing about the version.
    except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise UserError(
            f"Version {version} has no readable record of its held-out rows."
        ) from error
    return record
