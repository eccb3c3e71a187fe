"""The model as users get it: a fitted model with every analysis as a method."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from lotcast.analysis.inspection.shapley import REFERENCES, Explainer
from lotcast.analysis.lots.rates import LotTally
from lotcast.models.feed import Feed
from lotcast.models.folder import save_model
from lotcast.models.model import FittedModel, with_notes
from lotcast.models.row_reader import Input
from lotcast.models.traces import TraceInput

if TYPE_CHECKING:
    from lotcast.analysis.recommendation.advice import Recommendation


class Model(FittedModel):
    """What `lotcast.load` returns, and what a training's result holds."""

    def predict_lots(
        self, rows: Input, lot: str | None = None, *, traces: TraceInput = None
    ) -> pd.DataFrame:
        """Predict each lot's rates or mean with intervals, as `lotcast predict --per-lot` does.

        Args:
            rows, traces: As for `predict`.
            lot: The column that names each row's lot. Default: the one from training.

        Example:
            >>> model.predict_lots("planned.csv")[["lot", "rate_Fail", "upper_Fail"]]
        """
        tally, (frame, notes) = (
            LotTally(self, lot),
            self.read_input(rows, lot or self.lot_rates.lot, traces=traces),
        )
        tally.add(frame)
        return with_notes(tally.table(), notes + tally.notes)

    def explain(
        self,
        rows: Input,
        *,
        per_lot: bool = False,
        lot: str | None = None,
        label: object = None,
        references: int = REFERENCES,
        traces: TraceInput = None,
    ) -> pd.DataFrame:
        """Split each prediction into a contribution per driver, as `lotcast explain` does.

        Args:
            rows, traces: As for `predict`.
            per_lot: Give each lot's mean instead of each row.
            lot: The column that names each row's lot. It implies `per_lot`.
            label: The class to explain. Default: the positive one, or else the predicted one.
            references: How many training rows to compare with. Fewer is faster.

        Example:
            >>> model.explain("planned.csv", label="Fail")["main_reason"]
        """
        explainer = Explainer(self, label, references)
        frame, notes = self.read_input(rows, lot, traces=traces)
        table = explainer.lots([frame], lot) if per_lot or lot else explainer.rows(frame)
        return with_notes(table, notes + explainer.unusual.notes)

    def recommend(self, **request: Any) -> "Recommendation":
        """Find better settings among those that the process has run, as `lotcast recommend` does.

        Args:
            **request: One goal (`maximize`, `minimize`, `aim`, `grade` or `in_spec`), and any of
                `vary`, `fix`, `bounds`, `steps`, `current`, `enough` and `candidates`.
                `RecommendationRequest` describes them.

        Example:
            >>> model.recommend(grade="Excellent", vary=["melt_temp_c", "cooling_s"]).to_frame()
        """
        from lotcast.analysis.recommendation.advice import recommend
        from lotcast.analysis.recommendation.request import RecommendationRequest

        return recommend(self, RecommendationRequest(**request))

    def live(self, state: str | Path | None = None) -> Feed:
        """Start a feed, whose `predict` remembers the readings and lab results that it is given.

        Args:
            state: A file that keeps them for a restart, or for the next champion.

        Example:
            >>> feed = lotcast.load("column").live("column.state")
            >>> feed.predict({"time": "2027-01-04 08:00", "feed": 41.2, "steam": 3.1})
        """
        return Feed(self, state)

    def report(self, path: str | Path) -> None:
        """Write the page of `lotcast report`, without the gate's decision.

        Args:
            path: The file to write, ending in .html.

        Example:
            >>> model.report("line.html")
        """
        from lotcast.analysis.report import write_report

        write_report(self, Path(path))

    def save(self, folder: str | Path) -> None:
        """Write a model folder, which `lotcast.load` and every command accept.

        Args:
            folder: Where to write it.

        Example:
            >>> model.save("models/line")
        """
        save_model(self, Path(folder))
