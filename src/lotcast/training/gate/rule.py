"""The promotion rule. Gains are shares of the score, so that one margin suits every table."""

from dataclasses import dataclass, replace
from typing import Literal

from lotcast.metrics.held_out import HeldOut
from lotcast.metrics.scores import METRICS, Metric
from lotcast.metrics.uncertainty import Estimate, relative_advantage
from lotcast.models.floors import missed_floor
from lotcast.training.gate.matching import new_inputs
from lotcast.training.gate.pairs import (
    FEWEST_RARE_ROWS,
    FEWEST_ROWS,
    FEWEST_UNITS,
    Comparison,
    Pair,
)
from lotcast.training.gate.record import Record
from lotcast.training.ingestion.stages import leak_warning

#: Every promotion rules out a loss this large, with this much doubt left.
_MARGIN, _MARGIN_ALPHA = 0.04, 0.003
#: "Clearly": the 95% interval lies on one side.
_ALPHA = 0.025
#: A gain beyond the margin costs more to miss, so its 90% interval is enough.
_LARGE_GAIN_ALPHA = 0.05
#: A newer version may measure this much worse. Its stand-in learnt from fewer rows than it did.
_SLACK = 0.01
#: For beating the naive baseline: the only test of a first version, and one of two for the rest.
_FIRST_ALPHA, _LATER_ALPHA = 0.01, 0.05
#: With less gain over the naive baseline than this, a version knows nothing about some rows.
_LEAST_SKILL = 0.02


#: Why a version is held back. docs/promotion.md says what each calls for.
Cause = Literal["data problem", "too little evidence", "not better", "unfit", "changed", "manual"]


@dataclass(frozen=True)
class Decision:
    """Whether a version may become the champion, and why."""

    #: What holds it back, for programs. None if it is promoted.
    cause: Cause | None
    #: The same for people, in a sentence or two.
    reason: str
    #: Both versions' scores on the rows that were compared.
    score: float | None = None
    champion_score: float | None = None
    compared_rows: int = 0

    @property
    def promoted(self) -> bool:
        """Whether nothing holds the version back."""
        return self.cause is None


def is_better(pair: Pair, metric: str) -> bool:
    """Whether the challenger's gain is clear, and a large loss is ruled out."""
    gain = pair.gain(_tested(metric))
    alpha = _LARGE_GAIN_ALPHA if gain.value > _MARGIN else _ALPHA
    return _is_safe(gain) and gain.bound(alpha) > 0


def is_no_worse(pair: Pair, metric: str) -> bool:
    """Whether the challenger measures hardly worse, and a large loss is ruled out."""
    # A few points of accuracy or AUC hide a large loss, which the probabilities show.
    gains = (pair.gain(tested) for tested in dict.fromkeys((_tested(metric), _loss(metric))))
    return all(_is_safe(gain) and gain.value > -_SLACK for gain in gains)


def is_worse(pair: Pair, metric: str) -> bool:
    """Whether the challenger is clearly more than slightly worse."""
    return pair.is_enough and pair.gain(_tested(metric)).bound(1 - _ALPHA) < -_SLACK


def _is_safe(gain: Estimate) -> bool:
    return gain.bound(_MARGIN_ALPHA) > -_MARGIN


def _tested(metric: str) -> Metric:
    # On the same rows R2 ranks as RMSE does, and a share of an R2 near 0 means nothing.
    return METRICS["rmse" if metric == "r2" else metric]


def _loss(metric: str) -> Metric:
    return METRICS["log_loss"] if METRICS[metric].classification else _tested(metric)


def beats_baseline(held_out: HeldOut, metric: str, alpha: float = _FIRST_ALPHA) -> bool:
    """Whether the held-out score beats the naive baseline's, at the level `alpha`."""
    predictions, baseline = held_out.predictions, held_out.baseline
    skill = relative_advantage(_tested(metric), predictions, baseline, held_out.units)
    return skill.bound(alpha) > 0


def judge_first(challenger: Record) -> Decision:
    """Without a champion, a version need only be sound."""
    flaw = _flaw(challenger, None, _FIRST_ALPHA)
    return Decision("unfit" if flaw else None, flaw or "It clearly beats the naive baseline.")


def judge(challenger: Record, champion: Record, comparison: Comparison) -> Decision:
    """Decide between a challenger and the champion."""
    ours = challenger.manifest
    walks = ours.time is not None and comparison.fresh.is_enough
    decision = _contest(challenger, champion, comparison, walks)
    flaw = _flaw(challenger, comparison.fresh if walks else None, _LATER_ALPHA)
    if objection := " ".join(filter(None, [flaw, new_inputs(ours, champion.manifest)])):
        # What makes a comparison impossible comes first, since nothing else can mend it.
        caveat = f"{comparison.caveat} " if comparison.caveat and not decision.compared_rows else ""
        cause: Cause = "unfit" if flaw else "changed"
        cause = "data problem" if decision.cause == "data problem" else cause
        decision = replace(decision, cause=cause, reason=caveat + objection)
    if (fault := comparison.data_problem) is None or fault in decision.reason:
        return decision
    # A version that has learnt from faulty rows must prove itself on sound ones that came later.
    if comparison.fresh.is_enough and decision.cause in (None, "too little evidence"):
        return replace(decision, reason=f"{decision.reason} {fault}")
    is_harmed = decision.compared_rows and decision.cause in ("not better", "data problem")
    reason = f"{fault} {decision.reason}" if is_harmed else fault
    return replace(decision, cause="data problem", reason=reason)


def _flaw(record: Record, walked: Pair | None, alpha: float) -> str | None:
    """What bars a version, whoever the champion is."""
    if record.leaks:
        return leak_warning(record.leaks)
    held_out, metric = record.held_out, record.manifest.metric
    # After a shift, the held-out score is that of a model which has not learnt it yet.
    has_learnt_shift = walked and walked.skill(_tested(metric)).bound(alpha) > 0
    if not (has_learnt_shift or beats_baseline(held_out, metric, alpha)):
        return "It does not clearly beat the naive baseline."
    return missed_floor(record.floors, record.manifest.target, held_out.predictions)


def _contest(challenger: Record, champion: Record, comparison: Comparison, walks: bool) -> Decision:
    metric, fresh, pooled = challenger.manifest.metric, comparison.fresh, comparison.pooled
    if not pooled.is_enough:
        cause: Cause = "changed" if comparison.caveat else "too little evidence"
        return Decision("data problem" if comparison.data_problem else cause, _too_few(comparison))

    def decide(cause: Cause | None, finding: str, pair: Pair) -> Decision:
        ours, theirs = METRICS[metric](pair.challenger), METRICS[metric](pair.champion)
        rows = f"{len(pair):,} {'new ' if pair is fresh else ''}rows that neither had seen"
        reason = f"{finding}: {metric} {ours:.5g} against {theirs:.5g} on {rows}."
        return Decision(cause, reason, ours, theirs, len(pair))

    if _is_lost_on(fresh, champion):
        finding = "It is hardly better than the naive baseline on the new rows, so check them"
        return decide("data problem", finding, fresh)
    if not walks and len(fresh) and _is_lost_on(comparison.shared, champion):
        finding = "The new rows have ruined it for the earlier ones, so check them or set a window"
        return decide("data problem", finding, comparison.shared)
    if is_worse(fresh, metric):
        return decide("not better", "It is worse than the champion", fresh)
    # In time order the newest rows are the nearest to what the model will meet.
    deciding = fresh if walks else pooled
    for pair in (fresh, pooled) if walks and len(comparison.shared) else (deciding,):
        if is_better(pair, metric):
            return decide(None, "It is clearly better than the champion", pair)
    if comparison.newer and is_no_worse(deciding, metric):
        return decide(None, "It has newer data and is clearly no worse than the champion", deciding)
    if is_worse(deciding, metric):
        return decide("not better", "It is worse than the champion", deciding)
    if comparison.newer:
        finding = "There is too little evidence yet to replace the champion. More rows will decide"
        return decide("too little evidence", finding, deciding)
    return decide("not better", "It is not clearly better than the champion", deciding)


def _is_lost_on(pair: Pair, champion: Record) -> bool:
    """Scrambled labels or a wrong unit make both versions equally bad, which is no tie."""
    if not pair.is_enough:
        return False
    loss, before = _loss(champion.manifest.metric), champion.held_out
    usual = 1 - loss(before.predictions) / max(loss(before.baseline), 1e-300)
    skill = pair.skill(loss)
    return skill.bound(1 - _ALPHA) < (usual if skill.value < 0 else min(_LEAST_SKILL, usual / 2))


def _too_few(comparison: Comparison) -> str:
    return comparison.caveat or (
        f"Only {len(comparison.pooled):,} rows are unseen by both it and the champion. A "
        f"comparison needs {FEWEST_ROWS} rows, {FEWEST_UNITS} lots where there are lots, and "
        f"{FEWEST_RARE_ROWS} rows outside the commonest class. Train again with more new rows."
    )


def outranks(later: Record, earlier: Record, comparison: Comparison) -> bool:
    """Between two versions that may both be promoted: the one to prefer."""
    ours, pair = later.manifest, comparison.pooled
    if not pair.is_enough:
        return not ours.ends_before(earlier.manifest)
    if ours.digest != earlier.manifest.digest:
        return not is_worse(pair, ours.metric)
    return pair.gain(_tested(ours.metric)).value > 0
