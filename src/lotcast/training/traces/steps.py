"""Find the steps of a process in a sample of its traces: in a channel, or in their course."""

import re

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.column_names import name_words
from lotcast.traces.alignment import POINTS, fit_template
from lotcast.traces.readings import Channel, Readings
from lotcast.traces.steps import FoundSteps, LabelledSteps, Steps, Thirds, step_key

_STEP_NAME = re.compile(r"(.* )?(step|phase|stage|schritt|步骤)( (id|no|nr|number|name))?")
_MOST_LABELS, _MOST_CHANNELS = 40, 6
#: The share of a channel's movement that must be the same in every trace.
_REPEATED = 0.4


def _visits(sample: Readings, channel: Channel) -> pd.DataFrame:
    """A row for each stretch of a trace in which the channel keeps its label."""
    rows, codes, labels = sample.labels(*channel)
    traces = sample.traces[rows]
    begins = np.flatnonzero(np.diff(codes, prepend=-1) | np.diff(traces, prepend=-1))
    visits = pd.DataFrame(
        {"trace": traces[begins], "label": np.array(labels, object)[codes[begins]]}
    )
    return visits.assign(place=visits.groupby("trace").cumcount())


def _promise(sample: Readings, channel: Channel) -> tuple[bool, bool, float] | None:
    """How much a channel looks like a step's label, if it does: few labels, each visited once."""
    values = np.unique(sample.channel(*channel)[1])
    if not 2 <= len(values) <= _MOST_LABELS or (values != values.round()).any():
        return None
    labels = _visits(sample, channel).groupby("trace")["label"]
    count, is_named = labels.nunique().median(), bool(_STEP_NAME.fullmatch(name_words(channel[0])))
    # Two labels are more often a switch, and large numbers a set point.
    is_label = channel[1] or (count > 2 and np.diff(values).min() == 1)
    if count < 2 or not (is_named or (is_label and labels.size().median() == count)):
        return None
    return is_named, channel[1], count


def labelled_steps(sample: Readings, channel: Channel) -> LabelledSteps:
    """The channel's commonest labels in their usual order.

    Labels that take the same place in different traces, such as twin chambers, are one step.
    """
    visits = _visits(sample, channel).drop_duplicates(["trace", "label"])
    visits["key"] = visits["label"].map(step_key)
    visits["company"] = visits.groupby("trace")["key"].transform("size")
    found = visits.groupby("key").agg(
        label=("label", "first"),
        place=("place", "median"),
        company=("company", "median"),
        traces=("trace", set),
        count=("trace", "size"),
    )
    steps: list[list[str]] = []
    found = found.nlargest(_MOST_LABELS, "count").sort_index().sort_values("place", kind="stable")
    for key, own in found.iterrows():
        twins = found.loc[steps[-1]] if steps and own["company"] > 1 else None
        if twins is None or not all(
            place == own["place"] and traces.isdisjoint(own["traces"])
            for place, traces in zip(twins["place"], twins["traces"], strict=True)
        ):
            steps.append([])
        steps[-1].append(str(key))
    shown = found["label"].map(lambda label: label if channel[1] else f"{label:g}")
    names = [f"step {'/'.join(shown[keys])}" for keys in steps]
    positions = {key: position for position, keys in enumerate(steps) for key in keys}
    return LabelledSteps(names, *channel, positions)


def find_steps(sample: Readings, channels: list[Channel]) -> Steps:
    """By a channel that labels them, or else by the course that traces share, or else thirds."""
    promising = {c: promise for c in channels if (promise := _promise(sample, c))}
    if promising:
        return labelled_steps(sample, max(promising, key=promising.__getitem__))
    names = [name for name, is_text in channels if not is_text]
    repeated = {name: _repeated(sample.resampled([name], POINTS)[:, 0]) for name in names}
    names = sorted(names, key=lambda name: -repeated[name])[:_MOST_CHANNELS]
    if names := [name for name in names if repeated[name] > _REPEATED]:
        curves = sample.resampled(names, POINTS)
        curves = curves[~np.isnan(curves).any(axis=(1, 2))]
        if len(curves) > 1 and (template := fit_template(curves)):
            return FoundSteps(names, template)
    return Thirds()


def _repeated(curves: Array) -> float:
    """The share of the movement within traces that their mean course explains."""
    known = curves[~np.isnan(curves[:, 0])]
    if len(known) < max(0.8 * len(curves), 3):
        return 0.0
    moves = known - known.mean(axis=1, keepdims=True)
    return float(moves.mean(axis=0).var() / (moves.var() or 1))
