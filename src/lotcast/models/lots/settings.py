"""The recipe section `lot_rates`, and the columns that a table of lots has."""

from typing import Any, Literal

from lotcast.core.errors import UserError, suggestion
from lotcast.core.settings import Settings
from lotcast.tables.keys import match_column

SPEC_CLASSES = ["in_spec", "out_of_spec"]
PER_CLASS = ("rate", "parts", "lower", "upper")


class LotRates(Settings):
    """How the table of lots is computed, and which columns it has."""

    #: The lot column of the rows to predict, if training has none or names it otherwise.
    lot: str | None = None
    #: Average the parts' probabilities, or count each part's predicted class.
    method: Literal["mean", "count"] = "mean"
    #: Round each rate to the nearest 1/n, although the rates may then not add up to 1.
    round_to_parts: bool = False
    #: Output name to standard column. Picks and orders what follows the lot column.
    columns: dict[str, str] = {}

    def layout(self, classes: list[Any], has_spec: bool) -> dict[str, str]:
        """Output name to standard column, for a model with these classes."""
        rated = classes or (SPEC_CLASSES if has_spec else [])
        standard = [
            "n",
            *([] if classes else ["mean", "mean_lower", "mean_upper"]),
            *(f"{kind}_{label}" for label in rated for kind in PER_CLASS),
            *(["ppm", "ppk"] if has_spec else []),
            "unusual_reason",
            "unusual",
        ]
        layout = {}
        for name, wanted in self.columns.items():
            if (found := match_column(wanted, standard)) is None:
                raise UserError(
                    f"`lot_rates.columns` asks for {wanted!r}, which is no column of this model's "
                    f"lot rates. {suggestion(wanted, standard)}"
                )
            layout[name] = found
        return layout or {name: name for name in standard}
