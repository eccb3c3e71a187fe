"""How a configuration tuned on a sample carries over to more rows, and what it then costs."""

from dataclasses import dataclass, replace

from lotcast.learners._in_parts import STEP_SHARE
from lotcast.models.member import Config
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.proposals import hurried
from lotcast.training.tuning.trials import Trial

#: Together under 1, so that each leaf gets more rows as the table grows and nothing overfits.
_LEAF_GROWTH, _ROUND_GROWTH = 0.4, 0.3
_MOST_LEAVES = 2_000
#: Rounds are multiplied by this if the trial was still gaining when its time ran out.
_UNFINISHED = 2
#: With time for fewer rounds than these, a fit does better on fewer rows.
_FEWEST_ROUNDS = 50
#: Larger trees, and rows that no longer fit in the processor's cache, cost this much more.
_TIME_GROWTH = 1.08
_THREAD_EFFICIENCY = 0.9
#: LightGBM goes through a table in parts of this many rows, if it has more than two of them.
PART_ROWS = 1_000_000
#: Each further tree is also one more to score, for every later part and every prediction.
_MOST_ROUNDS_IN_PARTS = 1_600
#: With this many rows, coarse bins in a feature's tails are a large part of the error.
_BINS_IN_PARTS = 1_023
_LEARNERS_IN_PARTS = ("lightgbm", "goss")
#: Core seconds per cell to gather and bin a part, and per row for each earlier tree.
_BINNING_SECONDS, _TREE_SECONDS = 8e-8, 2e-9


def grown(config: Config, ratio: float) -> Config:
    """The configuration for `ratio` times as many rows."""
    if "num_leaves" not in config.params or ratio == 1:
        return config
    leaves = config.params["num_leaves"]
    leaves = min(max(round(leaves * ratio**_LEAF_GROWTH), 2), max(leaves, _MOST_LEAVES))
    return replace(config, params=config.params | {"num_leaves": leaves})


@dataclass(frozen=True)
class Sizing:
    """A trial, and the plan on whose sample it ran."""

    plan: SearchPlan
    trial: Trial
    cores: int

    @property
    def _is_boosted(self) -> bool:
        return self.plan.prepared.portfolio.specs[self.trial.config.learner].boosted

    @property
    def _is_free(self) -> bool:
        """Whether the parameters are Lotcast's to change, and not the recipe's."""
        prepared = self.plan.prepared
        return prepared.portfolio.tunes and not prepared.problem.recipe.final

    def is_in_parts(self, rows: int) -> bool:
        """Whether a fit on this many rows goes through them part by part."""
        is_able = self.trial.config.learner in _LEARNERS_IN_PARTS
        return is_able and self._is_free and rows > 2 * PART_ROWS

    def rounds(self, rows: int) -> float:
        """How many rounds this many rows are worth."""
        trial, ratio = self.trial, rows / self.plan.fit_rows
        if not self._is_boosted:
            return trial.rounds
        is_unfinished = ratio > 1 and trial.rounds == trial.curve[-1][0]
        rounds = trial.rounds * ratio**_ROUND_GROWTH * (_UNFINISHED if is_unfinished else 1)
        if self.is_in_parts(rows):
            rounds = min(rounds, _MOST_ROUNDS_IN_PARTS * STEP_SHARE) / STEP_SHARE
        return float(min(rounds, trial.config.params.get("max_rounds", rounds)))

    def seconds(self, rows: int, rounds: float | None = None) -> float:
        """Wall time on all cores, by default for as many rounds as these rows are worth."""
        trial, ratio = self.trial, rows / self.plan.fit_rows
        rounds, data = rounds or self.rounds(rows), self.plan.prepared.data
        at_once = PART_ROWS if self.is_in_parts(rows) else rows
        seconds = trial.fit_seconds * (at_once / self.plan.fit_rows) ** _TIME_GROWTH
        if trial.rounds:
            seconds *= rounds / trial.rounds
        if self.is_in_parts(rows):
            scoring = _TREE_SECONDS * rounds * data.outputs
            seconds += rows * (_BINNING_SECONDS * data.width + scoring)
        # Boosters and LightGBM's forest use threads. Other learners do not.
        if self._is_boosted or "num_leaves" in trial.config.params:
            seconds /= max(_THREAD_EFFICIENCY * self.cores, 1)
        return float(seconds + trial.transform_seconds * ratio)

    def affordable_rows(self, rows: int, seconds: float) -> int:
        """Up to `rows`, and no fewer than the trial had."""
        fewest = min(self.rounds(rows), _FEWEST_ROUNDS if self._is_boosted else _FEWEST_ROUNDS / 2)
        needed = self.seconds(rows, fewest if self._is_free or not self._is_boosted else None)
        return int(min(max(rows * seconds / needed, self.plan.fit_rows), rows))

    def haste(self, rows: int, seconds: float) -> float:
        """How many times too slow the fit would be at the tuned learning rate."""
        return self.seconds(rows) / max(seconds, 1e-3)

    def fit_for(self, rows: int, haste: float) -> tuple[Config, int | None]:
        """The configuration and its rounds."""
        config, rounds = self.trial.config, self.rounds(rows)
        if self._is_free and not self.is_in_parts(len(self.plan.prepared.data)):
            config = grown(config, rows / self.plan.fit_rows)
        if self._is_free and self._is_boosted:
            config = hurried(config, haste)
            saved = config.params["learning_rate"] / self.trial.config.params["learning_rate"]
            rounds /= saved
        if self.is_in_parts(rows):
            # Every part must get its turn before the time is up.
            rounds = max(min(rounds, self.rounds(rows) / haste), _FEWEST_ROUNDS)
            in_parts = {"part_rows": PART_ROWS, "max_bin": _BINS_IN_PARTS}
            config = replace(config, params=in_parts | config.params)
        return config, max(round(rounds), 1) if rounds else None
