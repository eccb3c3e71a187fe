"""Whether a model knows twelve percent as 12 or as 0.12.

The reader makes 12 of a cell that shows 12%. A frame from `pandas.read_excel` holds 0.12, and so
did a workbook for Lotcast 0.1.
"""

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError
from lotcast.models.card import Card
from lotcast.models.monitoring.reference import Reference
from lotcast.models.preprocessing import NumberColumn, Preprocessor
from lotcast.tables.options import Learned

#: A column whose training values all lie below this could hold fractions.
_LARGEST_FRACTION = 5


def _training_sizes(column: NumberColumn, reference: Reference) -> Array:
    """The absolute values of some quantiles of the column in training, the extremes among them."""
    cuts = reference.columns[column.name].cuts if column.name in reference.columns else []
    return np.array([abs(cut + column.offset) for cut in cuts or [np.nan]])


def learned_conventions(card: Card, preprocessor: Preprocessor, reference: Reference) -> Learned:
    """How to read rows for a model, with the columns that it may know as fractions."""
    learned = Learned(**card.conventions)
    # Had a workbook shown a column in percent, training would have noted that or seen fractions.
    is_workbook = any(note.startswith("Read sheet") for note in card.notes)
    fractions = {card.recipe["target"]: 0.0} if is_workbook else {}
    for reader in (preprocessor, *reference.late):
        for column in reader.numbers:
            if (sizes := _training_sizes(column, reference)).max() < _LARGEST_FRACTION:
                # Halfway, as a ratio, between the training values and a hundred times them.
                fractions[column.name] = 0.0 if is_workbook else 10 * float(np.median(sizes))
    unmarked = {name: size for name, size in fractions.items() if name not in learned.units}
    return learned.model_copy(update={"fractions": unmarked})


def check_percentages(
    features: Matrix, preprocessor: Preprocessor, reference: Reference, units: dict[str, str]
) -> None:
    """Refuse rows that have only fractions where training had percentages well above 1."""
    for at, column in enumerate(preprocessor.numbers if "%" in units.values() else []):
        if units.get(column.name) == "%":
            sizes = _training_sizes(column, reference)
            largest = np.fmax.reduce(np.abs(features[:, at] + column.offset), initial=0)
            if sizes.min() > 2 and sizes.min() / 100 <= largest <= min(sizes.max() / 50, 1):
                raise UserError(
                    f"Column {column.name!r} holds fractions up to {largest:.3g}, and training had "
                    f"percentages from {sizes.min():.3g} to {sizes.max():.3g}. Multiply it by 100."
                )
