"""Whether a model knows twelve percent as 12 or as 0.12.

The reader makes 12 of a cell that shows 12%. A frame from `pandas.read_excel` holds 0.12, and so
did a workbook for Lotcast 0.1.
"""

import numpy as np

from lotcast.core.arrays import Matrix
from lotcast.core.errors import UserError
from lotcast.models.applicability_domain import ApplicabilityDomain
from lotcast.models.card import Card
from lotcast.models.preprocessing import Preprocessor
from lotcast.tables.options import Learned

#: A column whose training values all lie below this could hold fractions.
_LARGEST_FRACTION = 5


def learned_conventions(
    card: Card, preprocessor: Preprocessor, domain: ApplicabilityDomain, outcomes: list[str]
) -> Learned:
    """How to read rows for a model. `outcomes` are its target and its late columns."""
    learned = Learned(**card.conventions)
    # Had a workbook shown a column in percent, training would have noted that or seen fractions.
    is_workbook = any(note.startswith("Read sheet") for note in card.notes)
    fractions = dict.fromkeys(outcomes if is_workbook else [], 0.0)
    for column, *ends in zip(preprocessor.numbers, domain.low, domain.high, strict=True):
        if (sizes := np.abs(np.add(ends, column.offset))).max() < _LARGEST_FRACTION:
            # Halfway, as a ratio, between the training values and a hundred times them.
            fractions[column.name] = 0.0 if is_workbook else 10 * float(sizes.mean())
    unmarked = {name: size for name, size in fractions.items() if name not in learned.units}
    return learned.model_copy(update={"fractions": unmarked})


def check_percentages(
    features: Matrix, preprocessor: Preprocessor, domain: ApplicabilityDomain, units: dict[str, str]
) -> None:
    """Refuse rows that have only fractions where training had percentages well above 1."""
    for at, column in enumerate(preprocessor.numbers if "%" in units.values() else []):
        if units.get(column.name) == "%":
            low, high = domain.low[at] + column.offset, domain.high[at] + column.offset
            largest = np.fmax.reduce(features[:, at] + column.offset, initial=0)
            if low > 2 and low / 200 <= largest <= min(high / 50, 1):
                raise UserError(
                    f"Column {column.name!r} holds fractions up to {largest:.3g}, and training had "
                    f"percentages from {low:.3g} to {high:.3g}. Multiply it by 100."
                )
