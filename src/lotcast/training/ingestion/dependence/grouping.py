"""A finding: rows that err together, and so must stay together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.models.wording import figure


@dataclass(frozen=True, eq=False)
class Grouping:
    """Groups of rows that err together."""

    #: Per row of the table, its group's code.
    groups: Array
    #: The share of the error's variance that rows of a group have in common.
    share: float
    #: The quick model's error on new groups.
    rmse: float
    #: Which rows these are, as the subject of a sentence.
    subject: str
    #: The column whose values are the groups, if there is one.
    column: str | None = None
    #: Whether that column names lots, which never come back.
    is_lot: bool = False
    #: How to tell Lotcast what the table cannot.
    remedy: str = "If new rows will belong to the same groups, give --split random."
    #: Whether it could be a category instead, whose values new rows will have again.
    may_recur: bool = False
    #: Whether only that column tells the groups apart. They then need not stay whole, since hiding
    #: the column gives the score for new ones.
    can_be_hidden: bool = False
    #: For stretches, per row its place along their order. Rows less than 1 apart err alike.
    track: Array | None = None

    def describe(self, has_classes: bool, lot: str | None) -> str:
        """What was found, the scores with and without it, and the flag that decides."""
        left = np.sqrt(1 - min(self.share, 0.99))
        estimate = f"error is about {1 - left:.0%} lower within known groups"
        if not has_classes:
            new, known = figure(self.rmse), figure(self.rmse * left)
            estimate = f"RMSE is {new} on new groups, and about {known} within known ones"
        remedy = "" if lot is not None and self.column == lot else f" {self.remedy}"
        return (
            f"{self.subject} have similar errors, so they stay together and the score is for new "
            f"groups. A quick model's {estimate}.{remedy}"
        )


def merged(first: Array, second: Array) -> Array:
    """The finest groups that keep whole those of both. Codes count from 0."""
    offset = first.max() + 1
    return components(first, offset + second, offset + second.max() + 1)[first]


def kept_whole(finer: Array | None, groups: Array) -> Array:
    """The `groups`, with each of the `finer` ones moved to the first that it reaches into."""
    if finer is None:
        return groups
    return np.asarray(pd.factorize(pd.Series(groups).groupby(finer).transform("min"))[0])


def components(first: Array, second: Array, count: int) -> Array:
    """Per node, its connected component in the graph with edges from `first` to `second`."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.intp)


def is_nested(finer: Array, coarser: Array) -> bool:
    """Whether each of the `finer` groups lies within one of the `coarser`."""
    return bool((pd.Series(coarser).groupby(finer).transform("first") == coarser).all())
