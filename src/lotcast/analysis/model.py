"""The model as users get it: a fitted model with every analysis as a method."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from lotcast.analysis.inspection.shapley import REFERENCES, Explainer
from lotcast.analysis.lots.rates import LotTally
from lotcast.models.folder import save_model
from lotcast.models.model import FittedModel, Input

if TYPE_CHECKING:
    from lotcast.analysis.recommendation.advice import Recommendation


class Model(FittedModel):
    """What `lotcast.load` returns, and what a training's result holds."""

    def predict_lots(self, rows: Input, lot: str | None = None) -> pd.DataFrame:
        """The columns that `lotcast predict --per-lot` writes. `lot` names the column of lots."""
        tally = LotTally(self, lot)
        tally.add(self.frame(rows, lot or self.lot_rates.lot))
        return tally.table()

    def explain(
        self,
        rows: Input,
        *,
        per_lot: bool = False,
        lot: str | None = None,
        label: object = None,
        references: int = REFERENCES,
    ) -> pd.DataFrame:
        """The columns that `lotcast explain` writes. `label` is the class to explain."""
        explainer, frame = Explainer(self, label, references), self.frame(rows, lot)
        return explainer.lots([frame], lot) if per_lot or lot else explainer.rows(frame)

    def recommend(self, **request: Any) -> "Recommendation":
        """Better settings. The keywords are the fields of `RecommendationRequest`."""
        from lotcast.analysis.recommendation.advice import recommend
        from lotcast.analysis.recommendation.request import RecommendationRequest

        return recommend(self, RecommendationRequest(**request))

    def report(self, path: str | Path) -> None:
        """Write the page of `lotcast report`, without the gate's decision."""
        from lotcast.analysis.report import write_report

        write_report(self, Path(path))

    def save(self, folder: str | Path) -> None:
        """Write a model folder, which `lotcast.load` and every command accept."""
        save_model(self, Path(folder))
