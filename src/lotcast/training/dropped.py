"""Tell the user which columns the shipped members do without, and why."""

from collections import Counter

import numpy as np

from lotcast.core.errors import listing
from lotcast.models.ensemble import Ensemble
from lotcast.models.member import Member
from lotcast.transformers._scaling import Scaled
from lotcast.transformers.deduplicate import LEAST_CORRELATION, Selection
from lotcast.transformers.encode import RankedLevels
from lotcast.transformers.log import Logarithms

_MOST_NAMED = 20


def _dropped(member: Member, sources: list[str]) -> dict[str, str | None]:
    """Per column that the learner sees nothing of: its stand-in, or None if it is noise."""
    names = np.array(sources, object)
    reasons: dict[str, str | None] = {}
    for step in member.steps:
        transformer = (
            step.transformer.encoding if isinstance(step.transformer, Scaled) else step.transformer
        )
        if isinstance(transformer, Selection):
            reasons |= dict.fromkeys(np.delete(names, transformer.kept))
            reasons |= {names[dropped]: names[other] for dropped, other in transformer.duplicates}
            names = names[transformer.kept]
        elif isinstance(transformer, RankedLevels) and (many := transformer.many) is not None:
            encoded = np.repeat(many.combinations[:, 0], many.values.shape[1])[many.used]
            names = names[np.concatenate([many.kept, encoded])]
        elif not isinstance(transformer, RankedLevels | Logarithms | None):
            # Past a transformer that mixes features, what is dropped is no longer a column.
            break
    return {name: reason for name, reason in reasons.items() if name not in names}


def dropped_notes(ensemble: Ensemble, sources: list[str]) -> list[str]:
    """A member of several fits does without a column only if every fit does."""
    if ensemble.members[0][0].offset is not None:
        # Every member starts from the running forecast, which has its own choice of columns.
        return []
    counts: Counter[str] = Counter()
    reasons: dict[str, str | None] = {}
    for fits in ensemble.members:
        found = [_dropped(fit, sources) for fit in fits]
        common = {name: why for name, why in found[0].items() if all(name in f for f in found)}
        counts.update(list(common))
        reasons |= common
    groups: dict[tuple[int, bool], list[str]] = {}
    for name in dict.fromkeys(sources):
        if counts[name]:
            groups.setdefault((counts[name], reasons[name] is None), []).append(name)
    notes = []
    for (count, is_noise), names in sorted(groups.items(), reverse=True):
        why = "as noise (no more use than a shuffled copy)"
        if not is_noise:
            others = listing(dict.fromkeys(reasons[name] for name in names), _MOST_NAMED)
            why = f"for nearly duplicating {others} (rank correlation {LEAST_CORRELATION} or more)"
        total = len(ensemble.members)
        where = "the whole model"
        if count < total:
            where = f"{count} of the model's {total} members, but not from the rest"
        notes.append(f"Dropped {listing(names, _MOST_NAMED)} {why}, from {where}.")
    return notes
