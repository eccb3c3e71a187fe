"""The rows that a champion has not seen, and how well it predicts them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.metrics.held_out import HeldOut
from lotcast.metrics.losses import row_losses
from lotcast.models.model import FittedModel


@dataclass(frozen=True)
class NewRows:
    """New or relabelled rows, oldest first. Of very many, every `stride`-th."""

    champion: FittedModel
    held_out: HeldOut
    #: Where they are in the table.
    rows: Rows
    #: Spelt as the champion reads them.
    frame: pd.DataFrame
    truth: Array
    stride: int

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, part: slice) -> "NewRows":
        """Some successive rows."""
        return replace(
            self, rows=self.rows[part], frame=self.frame.iloc[part], truth=self.truth[part]
        )

    @cached_property
    def usual_losses(self) -> Array:
        """The champion's squared error or log loss on its own held-out rows."""
        return row_losses(self.held_out.predictions.truth, self.held_out.predictions.predicted)

    @cached_property
    def losses(self) -> Array:
        """Per row, the champion's loss as a multiple of its usual one."""
        losses = row_losses(self.truth, self.champion.predict_array(self.frame))
        return np.asarray(losses / max(self.usual_losses.mean(), 1e-300))
