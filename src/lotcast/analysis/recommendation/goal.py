"""What a search aims for, and the result to expect of a candidate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lotcast.analysis.lots.counts import count_bounds
from lotcast.analysis.recommendation.decision_variables import number
from lotcast.analysis.recommendation.request import RecommendationRequest
from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.errors import UserError, listing
from lotcast.models.intervals import COVERAGE
from lotcast.models.lots.outcomes import Outcomes, lot_variance
from lotcast.models.model import FittedModel
from lotcast.models.wording import class_name

#: The interval of a chance is that of the rate in a lot of this many parts.
LOT_SIZE = 100


@dataclass(frozen=True)
class Goal:
    """The objective of a search: it rates predictions, and forecasts a candidate's result."""

    model: FittedModel
    kind: Literal["maximize", "minimize", "aim", "grade", "in spec"]
    #: Completes "settings to ...".
    name: str
    #: What the forecast is of.
    outcome: str
    aim: float = 0.0
    #: The class whose chance is forecast.
    grade: int = 0

    @property
    def is_chance(self) -> bool:
        """Whether the forecast is a probability rather than a value."""
        return bool(self.model.target.classes) or self.kind == "in spec"

    @property
    def sign(self) -> int:
        """The sign that turns the result into a merit: -1 where less is better, and else 1."""
        return -1 if self.kind in ("minimize", "aim") else 1

    @property
    def least_chance(self) -> float:
        """No chance nearer to 0 or 1 can be shown by the held-out rows (Laplace's rule)."""
        return 1 / (self.model.reference.loss.independent_rows + 2)

    def merit(self, rows: Matrix, predicted: Predictions) -> Array:
        """Per row, how good its prediction is. Higher is better."""
        if (noise := self.model.noise) is None:
            grades = self.sign * np.arange(predicted.shape[1])
            return predicted[:, self.grade] if self.kind == "grade" else predicted @ grades
        if self.kind == "in spec":
            return noise.chance_in_spec(rows, predicted[:, 0])
        return self.sign * (
            np.abs(predicted[:, 0] - self.aim) if self.kind == "aim" else predicted[:, 0]
        )

    def forecast(self, rows: Matrix) -> tuple[float, float, float]:
        """The mean result of the rows, and its 90% interval."""
        model, predictions = self.model, self.model.ensemble.predict(rows)
        if model.noise is None:
            outcomes = Outcomes.of_classes(predictions)
            rate, lower, upper = self._rate(rows, predictions, outcomes, self.grade)
            # A search finds where the model is surest, rightly or not. Held-out rows set a limit.
            least, most = model.findings.checks.best_rates[self.grade]
            return min(rate, most), min(lower, least), upper
        predicted = predictions[:, 0]
        if self.kind == "in spec":
            scale = model.noise.scale.of(rows, predicted)
            outcomes = Outcomes.of_regression(model.noise, predicted, scale)
            outside, fewest, most = self._rate(rows, predictions, outcomes, 1)
            return 1 - outside, 1 - most, 1 - fewest
        # The columns that nobody sets add their share to the noise.
        mean = float(predicted.mean())
        ends = np.quantile(predicted, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
        below, above = (
            float(np.hypot((bound - predicted).mean(), end - mean))
            for bound, end in zip(model.noise.bounds(rows, predicted), ends, strict=True)
        )
        return mean, mean - below, mean + above

    def _rate(
        self, rows: Matrix, predicted: Predictions, outcomes: Outcomes, which: int
    ) -> tuple[float, float, float]:
        shared = self.model.shared_error
        terms = shared.settings.terms(rows, predicted) | outcomes.terms()
        sums = {key: LOT_SIZE * term.mean(axis=-1, keepdims=True) for key, term in terms.items()}
        expected, variance = sums["expected"], lot_variance(sums, shared.correlation(sums))
        least = LOT_SIZE * self.least_chance
        expected = expected[[which]].clip(least, LOT_SIZE - least)
        # That of a count whose rate is known only from never having seen an exception.
        variance = variance[[which]].clip(min=least * (1 + least) * (1 - self.least_chance))
        bounds = count_bounds(expected, variance, np.array([LOT_SIZE]))
        rate, lower, upper = (count.item() / LOT_SIZE for count in (expected, *bounds))
        return rate, min(lower, rate), max(upper, rate)


def define_goal(model: FittedModel, request: RecommendationRequest) -> Goal:
    """The one goal that the request sets, which must suit the model's target."""
    target, aims, grades = model.target, request.aim is not None, request.grade is not None
    if request.maximize + request.minimize + aims + grades + request.in_spec != 1:
        raise UserError(
            "Give exactly one goal: --maximize, --minimize, --aim X, --grade G or --in-spec."
        )
    extreme: Literal["maximize", "minimize"] = "maximize" if request.maximize else "minimize"
    if target.classes:
        return _class_goal(model, request, extreme)
    if grades:
        raise UserError(
            f"{target.name!r} is numeric and has no grades. "
            "Use --maximize, --minimize, --aim or --in-spec."
        )
    if request.in_spec:
        return Goal(model, "in spec", f"keep {target.name} in spec", "chance in spec")
    if aims:
        aim = number(request.aim, "--aim")
        return Goal(model, "aim", f"bring {target.name} to {aim:.12g}", target.name, aim=aim)
    return Goal(model, extreme, f"{extreme} {target.name}", target.name)


def _class_goal(
    model: FittedModel, request: RecommendationRequest, extreme: Literal["maximize", "minimize"]
) -> Goal:
    target = model.target
    if request.grade is not None:
        grade = target.position(request.grade, "--grade")
        outcome = f"chance of {class_name(target, grade)}"
        return Goal(model, "grade", f"raise the {outcome}", outcome, grade=grade)
    has_order = target.ordered or not any(isinstance(label, str) for label in target.classes)
    if not (has_order and (request.maximize or request.minimize)):
        raise UserError(
            f"{target.name!r} holds the classes {listing(target.classes)}. "
            "Name the one that you want with --grade."
        )
    if request.enough is not None:
        raise UserError("For classes, --enough is a chance. Name its class with --grade.")
    grade = len(target.classes) - 1 if request.maximize else 0
    outcome = f"chance of {class_name(target, grade)}"
    return Goal(model, extreme, f"{extreme} {target.name}", outcome, grade=grade)
