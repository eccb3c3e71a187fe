"""Turn a table's columns into the float32 matrix that learners see. Never sees the target."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError, listing, suggestion
from lotcast.models.many_keys import label_keys, text_keys
from lotcast.storage import stored
from lotcast.tables import Kind, ReadOptions, text_key, to_dates, to_numbers
from lotcast.tables.keys import key_positions

#: Rarer categories count as never seen.
MAX_CATEGORIES = 100_000
DATE_PARTS = ("days", "month", "weekday", "hour")
LARGEST = 1e30
_BLOCK_VALUES, _FEWEST_BLOCK_ROWS = 500_000, 2_000


@stored("number column")
@dataclass(frozen=True)
class NumberColumn:
    """A numeric input column."""

    name: str
    #: Taken off first where float32 could not tell the column's values apart.
    offset: float = 0.0


@stored("category column")
@dataclass(frozen=True)
class CategoryColumn:
    """A categorical input column, with the categories seen in training."""

    name: str
    #: As written, commonest first. A category's code is its position.
    levels: list[str]

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        exact = key_positions(self.levels)
        # Other tools read "007" as 7 before the rows get here.
        unpadded: dict[str | None, int] = {
            key.lstrip("0") or "0": code for key, code in exact.items() if key and key.isdecimal()
        }
        # Lotcast 0.1 kept Parquet's binary strings as b'...'.
        unpadded |= {key[2:-1]: code for key, code in exact.items() if key and key[:2] == "b'"}
        return {**unpadded, **exact}

    @cached_property
    def _case_twins(self) -> dict[str, int]:
        """The levels that only their letter case tells from a commoner one."""
        numbered = enumerate(self.levels)
        return {level: code for code, level in numbered if self._codes.get(text_key(level)) != code}

    def encode(self, values: pd.Series) -> Array:
        """Each value's code, or NaN if it is missing or was never seen."""
        if len(values) < 64 and not self._case_twins:
            return np.array([self._codes.get(text_key(value), np.nan) for value in values.array])
        positions, distinct = pd.factorize(values)
        codes = list(map(self._codes.get, text_keys(distinct)))
        if self._case_twins:
            codes = list(map(self._case_twins.get, distinct.astype(str).str.strip(), codes))
        return np.array([*codes, None], np.float32)[positions]


@stored("date column")
@dataclass(frozen=True)
class DateColumn:
    """A date input column, and which of `DATE_PARTS` become features."""

    name: str
    #: The first day in training, in days since 1970.
    origin: float
    parts: list[str]

    def encode(self, values: pd.Series, conventions: ReadOptions) -> Array:
        """The dates as a matrix with a column per part."""
        dates = to_dates(values, conventions)
        days = (dates - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        parts = {
            "days": days - self.origin,
            "month": np.where(np.isnan(days), np.nan, dates.astype("M8[M]").astype(int) % 12 + 1),
            "weekday": (np.floor(days) + 3) % 7,
            "hour": days % 1 * 24,
        }
        return np.column_stack([parts[part] for part in self.parts])


@stored("derived column")
@dataclass(frozen=True)
class DerivedColumn:
    """A column that a history adds, and the name that users know it by."""

    name: str
    source: str


@stored("preprocessor")
@dataclass(frozen=True)
class Preprocessor:
    """Turns a table into features: numbers, categories, each date's parts, and derived columns."""

    numbers: list[NumberColumn]
    categories: list[CategoryColumn]
    dates: list[DateColumn]
    derived: list[DerivedColumn] = field(default_factory=list)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each input column, by name."""
        kinds: dict[str, Kind] = {column.name: "number" for column in self.numbers}
        kinds.update({column.name: "text" for column in self.categories})
        kinds.update({column.name: "date" for column in self.dates})
        return kinds

    @cached_property
    def sources(self) -> list[str]:
        """Per feature, the column it comes from."""
        plain = [column.name for column in self.numbers] + [c.name for c in self.categories]
        parts = [column.name for column in self.dates for _ in column.parts]
        return plain + parts + [column.source for column in self.derived]

    @cached_property
    def steady(self) -> Array:
        """Per feature, the one that it equals in a steady process: its sensor's, or its own."""
        places = {column.name: place for place, column in enumerate(self.numbers)}
        return np.array([places.get(name, own) for own, name in enumerate(self.sources)], np.intp)

    @property
    def cardinalities(self) -> Array:
        """Per feature, its number of categories, or 0 if it is numeric."""
        counts = np.zeros(len(self.sources), np.int64)
        for position, column in enumerate(self.categories, len(self.numbers)):
            counts[position] = len(column.levels)
        return counts

    def transform(
        self, frame: pd.DataFrame, conventions: ReadOptions, into: Matrix | None = None
    ) -> Matrix:
        """The frame's feature matrix, written to `into` if given. Absent columns are refused."""
        # By position, since pandas takes longer to find names than to convert a row.
        present = {name: place for place, name in enumerate(frame.columns.tolist())}
        if missing := [name for name in self.kinds if name not in present]:
            others = [name for name in frame.columns if name not in self.kinds]
            hint = suggestion(missing[0], others) if others else ""
            raise UserError(
                f"The rows lack {listing(missing)}, which the model needs. "
                f"{hint if hint.startswith('Did') else 'Add or rename the columns.'}"
            )
        matrix = np.empty((len(frame), len(self.sources)), np.float32) if into is None else into
        if self.numbers:
            numbers = frame.take([present[column.name] for column in self.numbers], axis=1)
            self._fill_numbers(matrix, numbers, conventions)
        position = len(self.numbers)
        for category in self.categories:
            matrix[:, position] = category.encode(frame[category.name])
            position += 1
        for date in self.dates:
            parts = date.encode(frame[date.name], conventions)
            matrix[:, position : position + len(date.parts)] = parts
            position += len(date.parts)
        if self.derived:
            matrix[:, position:] = frame.take(
                [present[c.name] for c in self.derived], axis=1
            ).to_numpy()
        return matrix

    def _fill_numbers(
        self, matrix: Matrix, numbers: pd.DataFrame, conventions: ReadOptions
    ) -> None:
        # In blocks: column by column is slow for a single row, and all at once needs memory.
        offsets = np.array([column.offset for column in self.numbers])
        step = max(_BLOCK_VALUES // len(offsets), _FEWEST_BLOCK_ROWS)
        is_plain = all(isinstance(k, np.dtype) and k.kind in "fiu" for k in set(numbers.dtypes))
        if conventions.missing or not is_plain:
            # Text is read a whole column at a time, since its rows settle its conventions.
            for position, (_, column) in enumerate(numbers.items()):
                matrix[:, position] = _bounded(to_numbers(column, conventions) - offsets[position])
            return
        for start in range(0, len(numbers), step):
            block = numbers if len(numbers) <= step else numbers.iloc[start : start + step]
            matrix[start : start + step, : len(offsets)] = _bounded(block.to_numpy() - offsets)


def _bounded(values: Array) -> Array:
    values[np.isinf(values)] = np.nan
    return np.asarray(values.clip(-LARGEST, LARGEST, out=values))


def fit_preprocessor(frame: pd.DataFrame, columns: list[str]) -> Preprocessor:
    """Learn how to encode each of `columns`, as a number, a category or a date."""
    numbers, categories, dates = [], [], []
    features = frame[columns]
    for name in columns:
        values = frame[name]
        if pd.api.types.is_datetime64_any_dtype(values):
            dates.append(_fit_date(values))
        elif pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
            numbers.append(_fit_number(values))
        else:
            categories.append(_fit_category(values, features))
    return Preprocessor(numbers, categories, dates)


def _fit_number(values: pd.Series) -> NumberColumn:
    sample = values.to_numpy()[:: len(values) // 10_000 + 1].astype(np.float64)
    distinct = np.unique(sample[np.abs(sample) < LARGEST])
    if len(distinct) > 1:
        middle = float(distinct[len(distinct) // 2])
        if abs(middle) > 1_000 * np.median(np.abs(distinct - middle)):
            return NumberColumn(str(values.name), middle)
    return NumberColumn(str(values.name))


def _fit_category(values: pd.Series, features: pd.DataFrame) -> CategoryColumn:
    counts: dict[str, int] = {}
    spelling: dict[str, str] = {}
    codes, keys = label_keys(values, features)
    sizes = np.bincount(codes[codes >= 0], minlength=len(keys))
    commonest = np.argsort(-sizes, kind="stable")[:MAX_CATEGORIES]
    labels = values.dropna().drop_duplicates().iloc[commonest].tolist()
    for key, value, count in zip(keys[commonest], labels, sizes[commonest], strict=True):
        if key is not None:
            counts[key] = counts.get(key, 0) + count
            spelling.setdefault(key, str(value).strip())
    order = sorted(counts, key=lambda key: (-counts[key], key))
    return CategoryColumn(str(values.name), [spelling[key] for key in order])


def _fit_date(values: pd.Series) -> DateColumn:
    name = str(values.name)
    if values.isna().all():
        return DateColumn(name, 0.0, ["days"])
    origin = float((values.min() - pd.Timestamp(0)).days)
    encoded = DateColumn(name, origin, list(DATE_PARTS)).encode(values.dropna(), ReadOptions())
    varies = np.ptp(encoded, axis=0) > 0
    return DateColumn(name, origin, [p for p, v in zip(DATE_PARTS, varies, strict=True) if v])
