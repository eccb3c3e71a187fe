"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: Rows by features, float32. A category is its code; NaN is missing or never seen.
Matrix: TypeAlias = NDArray[np.float32]

#: Rows by classes (probabilities), or rows by one (regression).
Predictions: TypeAlias = NDArray[Any]

#: Positions of rows in a table.
Rows: TypeAlias = NDArray[np.intp]
