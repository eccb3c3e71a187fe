"""Simulations of the gate in which the truth is known. Tests run a few, the benchmark many."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from support import fit, process_table

from lotcast.metrics.held_out import HeldOut
from lotcast.metrics.scores import METRICS, LabelledPredictions
from lotcast.training.gate.champion_comparison import Champion
from lotcast.training.gate.pairs import Comparison, Pair
from lotcast.training.gate.rule import judge, judge_first


@dataclass(frozen=True)
class Duel:
    """Two models that each add an error of their own to the best possible prediction."""

    metric: str = "rmse"
    rows: int = 1_000
    #: With more than 1, half of all error variance is common to a lot.
    lot_size: int = 1
    #: The log odds of the positive class, on average.
    offset: float = 0.0
    heavy_tails: bool = False
    #: Between the two models' errors. Models of one table are far more alike than 0.
    correlation: float = 0.0

    def draw(self, rows, challenger_error, seed):
        random = np.random.default_rng(seed)
        lots = np.arange(rows) // self.lot_size

        def error():
            per_lot = random.normal(size=lots[-1] + 1)[lots]
            return (per_lot + random.normal(size=rows)) / np.sqrt(2)

        signal = 2 * error() + self.offset
        is_class = METRICS[self.metric].classification
        champion_error = 1.2 if is_class else 0.75
        theirs = error()
        ours = self.correlation * theirs + np.sqrt(1 - self.correlation**2) * error()
        guesses = signal + challenger_error * ours, signal + champion_error * theirs
        if not is_class:
            truth = signal + (random.standard_t(3, rows) / 1.7 if self.heavy_tails else error())
            values = (*guesses, np.full(rows, self.offset))
            return Pair(*(LabelledPredictions(truth, v[:, None], v) for v in values), lots)
        truth = (random.random(rows) < expit(signal)).astype(np.intp)
        chances = (*map(expit, guesses), np.full(rows, expit(signal).mean()))
        sides = (
            LabelledPredictions(truth, np.c_[1 - p, p], (p > 0.5).astype(int), 1) for p in chances
        )
        return Pair(*sides, lots)

    def error_for(self, gain):
        """The error that makes the challenger truly better by this share of the score."""
        metric = METRICS[self.metric]

        def surplus(error):
            pair = self.draw(200_000, error, seed=0)
            ratio = metric(pair.challenger) / metric(pair.champion)
            return (ratio - 1 if metric.higher_is_better else 1 - ratio) - gain

        return brentq(surplus, 0, 4, xtol=1e-3)

    def promotion_rate(self, gain, newer, trials):
        error, promoted = self.error_for(gain), 0
        for seed in range(1, trials + 1):
            pair = self.draw(self.rows, error, seed)
            ours, theirs = (self._record(pair, side) for side in (pair.challenger, pair.champion))
            comparison = Comparison(pair, Pair.none_of(ours.held_out), newer)
            promoted += judge(ours, theirs, comparison).promoted
        return promoted / trials

    def _record(self, pair, predictions):
        record = _any_record()
        return replace(
            record,
            manifest=replace(record.manifest, metric=self.metric),
            held_out=HeldOut(pair.units, pair.units, predictions, pair.baseline),
        )


@cache
def _any_record():
    return fit(process_table(100), learners="linear", holdout=0.3).record


def as_champion(fitted):
    return Champion("run", fitted.model, fitted.record)


def challenge(champion, frame, **settings):
    """Train against a champion, and return the training with the gate's decision."""
    fitted = fit(frame, champion=as_champion(champion), **settings)
    return fitted, judge(fitted.record, champion.record, fitted.record.comparison)


def blunt(rows):
    """Recipe keys for a linear model that is shrunk too far, and so some 6% worse."""
    linear = {"defaults": {"penalty": 0.04 * rows}}
    return {"learners": "linear", "ensemble": "best", "configs": {"linear": linear}}


def production(day, rows, shifted, seed=0, lot_size=10, lot_effect=0.0):
    """One day's rows. The shift changes how `x1` acts, and moves the mean."""
    random = np.random.default_rng([seed, day + 1_000])
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=["x1", "x2", "x3", "x4"])
    lots = np.arange(rows) // lot_size
    y = (0.2 * frame.x1 + 0.7 if shifted else frame.x1) + 0.8 * frame.x2 + 0.2 * frame.x3
    y += lot_effect * random.normal(size=rows)[lots] + random.normal(0, 0.5, rows)
    date = pd.Timestamp("2027-03-01") + pd.Timedelta(days=day)
    return frame.assign(date=date, lot=[f"L{day}-{lot}" for lot in lots], y=y)


def _newest(frame, count, **columns):
    """The frame with other values in its last rows."""
    is_new = np.arange(len(frame)) >= len(frame) - count
    return frame.assign(**{name: frame[name].mask(is_new, new) for name, new in columns.items()})


#: What a bad night does to its export, whose last `rows` are that day's.
FAULTS = {
    "newest 60 labels off by 10": lambda t, rows: _newest(t, 60, y=t.y + 10),
    "a day's labels off by 3": lambda t, rows: _newest(t, rows, y=t.y + 3),
    "a day's input in other units": lambda t, rows: _newest(t, rows, x1=25.4 * t.x1),
    "an input exported in other units": lambda t, rows: t.assign(x1=1.8 * t.x1 + 32),
    "a weak input exported in other units": lambda t, rows: t.assign(x3=t.x3 / 1_000),
    "all exported in other units": lambda t, rows: t.assign(x1=2.54 * t.x1, y=2.54 * t.y),
    "a sensor empty for ten days": lambda t, rows: _newest(t, 10 * rows, x2=np.nan),
    "a sensor stuck for ten days": lambda t, rows: _newest(t, 10 * rows, x2=0.0),
}


@dataclass(frozen=True)
class Night:
    promoted: bool
    #: The true RMSE on that day's process. The champion is the one before the decision.
    challenger_loss: float
    champion_loss: float
    reason: str
    cause: str | None
    is_faulty: bool


@dataclass(frozen=True)
class Plant:
    """Trains every night on all rows so far. Every sixth night's recipe is a poor one."""

    time: bool
    lots: bool = False
    window: str | None = None
    rows_per_day: int = 200
    nights: int = 60
    #: Whether every fourth night's export has the next of the `FAULTS`.
    faults: bool = False
    #: From this night on, the table keeps 60 labels that are off by 10 for five nights.
    uncorrected: int | None = None

    @property
    def shift(self):
        return self.nights // 2

    def run(self, seed=0, **settings):
        def day(number, rows, shifted):
            frame = production(number, rows, shifted, seed, lot_effect=0.2 * self.lots)
            return frame.drop(columns=["date"] * (not self.time) + ["lot"] * (not self.lots))

        days = [day(n, self.rows_per_day, n >= self.shift) for n in range(-10, self.nights)]
        exams = [day(-100, 10_000, shifted) for shifted in (False, True)]
        settings |= {"window": self.window}
        champion, nights = fit(pd.concat(days[:10]), **settings), []
        assert judge_first(champion.record).promoted
        for night in range(self.nights):
            recipe = blunt(champion.model.card.rows) if night % 6 == 4 else {}
            table, is_faulty = self._export(pd.concat(days[: night + 11]), night)
            fitted, decision = challenge(champion, table, **settings | recipe)
            exam = exams[night >= self.shift]
            losses = (
                float(np.sqrt(np.mean((side.model.predict_array(exam)[:, 0] - exam.y) ** 2)))
                for side in (fitted, champion)
            )
            nights.append(
                Night(decision.promoted, *losses, decision.reason, decision.cause, is_faulty)
            )
            champion = fitted if decision.promoted else champion
        return nights

    def _export(self, table, night):
        rows = self.rows_per_day
        if self.uncorrected is not None and 0 <= (since := night - self.uncorrected) < 5:
            age = len(table) - np.arange(len(table)) - since * rows
            return table.assign(y=table.y + 10 * ((age > 0) & (age <= 60))), True
        if self.faults and night % 4 == 1:
            return list(FAULTS.values())[night // 4 % len(FAULTS)](table, rows), True
        return table, False

    def nights_to_follow(self, nights):
        """Until the champion has learnt from the shifted process. The shift's night counts."""
        later = enumerate(nights[self.shift :], 1)
        return next((n for n, night in later if night.promoted), None)

    def longest_lag(self, nights):
        """The most versions, truly 3% better, that were turned away between two promotions."""
        longest = run = 0
        for night in nights:
            is_missed = not night.is_faulty and night.challenger_loss < 0.97 * night.champion_loss
            run = 0 if night.promoted else run + is_missed
            longest = max(longest, run)
        return longest


def worst_replacement(nights):
    """The largest share by which a promotion truly raised the loss."""
    return max(
        night.challenger_loss / night.champion_loss - 1 for night in nights if night.promoted
    )


PLANTS = {
    "time": Plant(time=True),
    "time, window": Plant(time=True, window="10d"),
    "time, lots, window": Plant(time=True, lots=True, window="10d"),
    "no time": Plant(time=False),
    "no time, lots": Plant(time=False, lots=True),
    "no time, window": Plant(time=False, window="2000"),
}
