"""Settle the time, the lot and the other rows that stay together, by which errors go together."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lotcast.core.arrays import Array
from lotcast.models.roles import Roles
from lotcast.recipes.recipe import Recipe
from lotcast.training.ingestion.dependence import correlation
from lotcast.training.ingestion.dependence.clusters import cluster_grouping
from lotcast.training.ingestion.dependence.columns import column_groupings, recurring_columns
from lotcast.training.ingestion.dependence.copies import copy_groups
from lotcast.training.ingestion.dependence.grouping import Grouping, is_nested, kept_whole, merged
from lotcast.training.ingestion.dependence.orders import places, stretch_grouping
from lotcast.training.ingestion.dependence.quick_model import QuickModel
from lotcast.training.ingestion.dependence.regions import region_grouping
from lotcast.training.ingestion.dependence.sample import Sample, as_groups
from lotcast.training.ingestion.dependence.times import settle_time
from lotcast.training.ingestion.roles import FEWEST_LOTS, reassign

_MOST_COUNTERS, _FEWEST_ENDS = 2, 3


@dataclass(frozen=True)
class Structure:
    """How the rows of a table hang together."""

    roles: Roles
    #: Per row, the code of the rows that stay with it. Lots are whole within these.
    groups: Array | None = None
    notes: list[str] = field(default_factory=list)
    #: The coarsest level at which errors were found to go together.
    finding: Grouping | None = None
    #: A category that may be lots instead. The score is for new values of it.
    doubtful: str | None = None


def find_structure(
    frame: pd.DataFrame, truth: Array, has_classes: bool, roles: Roles, recipe: Recipe
) -> Structure:
    """Revise the lot and time that `roles` guessed, and find groups that no column names."""

    def with_time(time: str | None) -> Structure:
        timed = reassign(frame, roles, roles.lot, time)
        return _find_groups(Sample.of(frame, timed.features, truth, has_classes), timed, recipe)

    # On matrices this small, threads only wait for each other.
    with threadpool_limits(1):
        if recipe.time is not None:
            return with_time(roles.time)
        time, is_doubtful = settle_time(frame, truth, has_classes, roles)
        if is_doubtful and (timeless := with_time(None)).groups is not None:
            # A date that every lot spans is not when the lots were made.
            ends = frame[str(time)].groupby(timeless.groups).max()
            if timeless.finding or ends.nunique() < _FEWEST_ENDS:
                return timeless
        return with_time(time)


def _find_groups(sample: Sample, roles: Roles, recipe: Recipe) -> Structure:
    """From the finest level to the coarsest: copies or the lot, columns, clusters, stretches.

    Regions stand in for stretches where nothing gives an order.
    """
    frame, recurring = sample.frame, recurring_columns(sample, roles.kept)
    model, found = QuickModel(sample, recurring), Structure(roles)
    if roles.lot is not None:
        found = Structure(roles, as_groups(pd.factorize(frame[roles.lot])[0]))
    elif (copies := copy_groups(frame, roles)) is not None:
        note = "Some rows are exact copies of others, so copies stay together."
        found = Structure(roles, copies, [note])

    ids = [roles.id, *(name for name, why in roles.left_out.items() if why == "id")]
    counters = list(dict.fromkeys(filter(None, ids)))[:_MOST_COUNTERS]
    orders = {c: places(frame[c].iloc[sample.rows]) for c in filter(None, [roles.time, *counters])}
    names = [name for name in sample.codes if name not in (*recurring, *roles.kept)]
    groupings = column_groupings(model, names, list(orders.values()), roles.time is not None)
    if roles.time is None and (clusters := cluster_grouping(model)):
        groupings.append(clusters)
    for grouping in groupings:
        if not grouping.can_be_hidden:
            found = _coarsened(found, grouping, model, is_lot_given=recipe.lot is not None)

    out_of_order = [name for name in counters if (np.diff(orders[name]) < 0).any()]
    for column in (None, *out_of_order) if roles.time is None else ():
        if stretches := stretch_grouping(model, column, found.groups):
            groups = kept_whole(found.groups, stretches.groups)
            found = replace(found, groups=groups, finding=stretches)
            break
    if roles.time is None and found.groups is None and (regions := region_grouping(model)):
        found = replace(found, groups=regions.groups, finding=regions)
    notes = [found.finding.describe(sample.has_classes, found.roles.lot)] if found.finding else []
    doubtful = (
        grouping.column
        for grouping in groupings
        if grouping.can_be_hidden
        and (found.groups is None or not is_nested(grouping.groups, found.groups))
    )
    return replace(found, notes=found.notes + notes, doubtful=next(doubtful, None))


def _coarsened(
    found: Structure, grouping: Grouping, model: QuickModel, is_lot_given: bool
) -> Structure:
    """Keep the `grouping` whole too, if its rows err together across the groups so far."""
    frame, roles, groups = model.sample.frame, found.roles, grouping.groups
    is_coarser, left_out = True, roles.left_out
    is_guess = roles.lot is not None and not (is_lot_given or found.finding)
    if found.groups is not None:
        ours, theirs = (as_groups(codes[model.sample.rows]) for codes in (groups, found.groups))
        if not correlation.beyond(model.errors(ours).scaled, ours, theirs):
            return found
        is_coarser, both = is_nested(found.groups, groups), merged(found.groups, groups)
        if both.max() + 1 >= FEWEST_LOTS and np.bincount(both).max() < len(both) / 2:
            groups = both
            if roles.lot is not None:
                left_out = left_out | {roles.lot: "id"}
        elif is_guess and correlation.within(model.errors(theirs).scaled, theirs) < grouping.share:
            # The two cross, and the column that was only named like a lot matters less.
            roles, is_coarser = reassign(frame, roles, None, roles.time), True
        else:
            return found
    if grouping.is_lot and is_coarser and not is_lot_given and len(roles.features) > 1:
        roles = reassign(frame, replace(roles, left_out=left_out), grouping.column, roles.time)
    elif roles.time is not None:
        return found
    return replace(found, roles=roles, groups=groups, finding=grouping)
