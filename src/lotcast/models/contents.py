"""What a model holds of its training rows."""

from typing import TYPE_CHECKING

from lotcast.core.errors import listing
from lotcast.learners import built_in_learners
from lotcast.models.ensemble import Stack
from lotcast.transformers import TRANSFORMERS

if TYPE_CHECKING:
    from lotcast.models.model import FittedModel

#: These predict by comparing a row with training rows, and so keep those.
_ROW_HOLDERS = {"distribution", "gaussian_process", "knn", "svm", "measurements", "neighbours"}


def row_holders(learner: str, transformers: list[str]) -> list[str]:
    """Those of a learner and its transformers that keep training rows. Any plug-in may."""
    known = {"pool", *built_in_learners(), *TRANSFORMERS.built_in}
    return [name for name in (learner, *transformers) if name in _ROW_HOLDERS or name not in known]


def describe_contents(model: "FittedModel") -> str:
    """Sentences on the training rows and outcomes that the model holds."""
    if not model.keeps_rows:
        return "The model holds summaries of the training rows, but no row or outcome."
    kept, rows = len(model.findings.domain.sample), model.card.rows
    inputs = f"all {rows:,}" if kept >= rows else f"{kept:,} of the {rows:,}"
    text = f"The model holds the inputs of {inputs} training rows, and some held-out outcomes."
    members = [fits[0] for fits in model.ensemble.members]
    if isinstance(combiner := model.ensemble.combiner, Stack):
        members.append(combiner.learner)
    holders = [n for m in members for n in row_holders(m.config.learner, m.config.transformers)]
    if holders := holders + ["measurements"] * (model.measurements is not None):
        text += f" In {listing(dict.fromkeys(holders))} it can hold every row with its outcome."
    if model.history:
        text += " It also holds the last stretch of readings and results, to carry on from."
    if model.findings.overlays:
        text += " The report's traces of the best and worst results are in it too."
    return f"{text} Treat it like the data, or set `keep_rows: false` in the recipe."
