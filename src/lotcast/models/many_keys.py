"""Which of a column's labels are the same one. It may have a million different values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.arrays import Array
from lotcast.tables.keys import text_key

_FEW, _MOST_COLUMNS, _CLEARLY = 1_000, 50, 10
#: ASCII words, one space apart, that do not end like 7.0: only their letter case can differ.
_PLAIN, _POINT_ZERO = r"^[!-~]+( [!-~]+)*$", r"\.0+$"


def text_keys(values: pd.Index) -> Array:
    """The `text_key` of each value, as an array of objects. No value may be missing."""
    is_text = isinstance(values.dtype, pd.StringDtype)
    if len(values) < _FEW or not (is_text or pd.api.types.is_integer_dtype(values)):
        return np.array([text_key(value) for value in values.tolist()], object)
    text = pa.array(values).cast(pa.large_string())
    keys: Array = pc.ascii_lower(text).to_numpy(zero_copy_only=False)
    is_plain = pc.and_not(
        pc.match_substring_regex(text, _PLAIN), pc.match_substring_regex(text, _POINT_ZERO)
    )
    others = np.flatnonzero(~is_plain.to_numpy(zero_copy_only=False))
    keys[others] = [text_key(value) for value in values[others].tolist()]
    return keys


def label_keys(values: pd.Series, table: pd.DataFrame | None = None) -> tuple[Array, Array]:
    """Each row's code (-1 if missing), and each code's key.

    Labels that differ only in letter case share a key, unless the rows show them to be different:
    by their places, and by the numbers in `table`, which has the same rows.
    """
    codes, distinct = pd.factorize(values)
    keys = text_keys(distinct)
    twins = np.flatnonzero(pd.Index(keys).duplicated(keep=False) & pd.notna(keys)).tolist()
    cased, first = keys.copy(), dict[str, str]()
    # Capitals sort first and keep the plain key, so a table with only that spelling agrees.
    for written, at in sorted((" ".join(str(distinct[at]).split()), at) for at in twins):
        if written.casefold() == keys[at] and first.setdefault(keys[at], written) != written:
            cased[at] += f"\t{written}"
    if (cased != keys).any() and _case_matters(codes, keys, cased, table):
        return codes, cased
    return codes, keys


def _case_matters(codes: Array, keys: Array, cased: Array, table: pd.DataFrame | None) -> bool:
    """Whether two spellings differ as two labels do, in most columns that tell labels apart."""
    rows = np.flatnonzero(codes >= 0)
    label, spelling = (pd.factorize(each)[0][codes[rows]] for each in (keys, cased))
    labels, spellings = label.max() + 1, spelling.max() + 1
    if spellings == len(rows):
        return True  # ids, which would otherwise repeat
    others = [] if table is None else [table.select_dtypes("number").iloc[rows, :_MOST_COLUMNS]]
    numbers = pd.DataFrame(np.column_stack([rows, *(part.astype(float) for part in others)]))
    of_label, of_spelling = (numbers.groupby(by).transform("mean") for by in (label, spelling))
    # The mean squares of a nested analysis of variance.
    between = ((of_spelling - numbers.mean()) ** 2).sum() / (spellings - 1)
    of_twins = ((of_spelling - of_label) ** 2).sum() / (spellings - labels)
    within = ((numbers - of_spelling) ** 2).sum() / (len(rows) - spellings) + 1e-9 * between
    # Labels explain most of such a column. A spelling alone may just mark an era or a typist.
    telling = (of_label.var() + 1e-8 * between > within) & (between > _CLEARLY * within)
    return bool((of_twins > np.sqrt(between * within))[telling].mean() > 0.5)
