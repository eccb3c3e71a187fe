import re
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import AsJson, ModelRef, valued
from lotcast.cli.output import columns, finish, note
from lotcast.core.errors import UserError

if TYPE_CHECKING:
    from lotcast.analysis.recommendation.advice import Recommendation


@app.command()
def recommend(
    model: ModelRef,
    *,
    maximize: Annotated[bool, Option("--maximize", help="The highest value or grade.")] = False,
    minimize: Annotated[bool, Option("--minimize", help="The lowest value or grade.")] = False,
    aim: Annotated[float | None, valued("X", "Hit this value.")] = None,
    grade: Annotated[str | None, valued("G", "Raise the chance of this class.")] = None,
    in_spec: Annotated[
        bool, Option("--in-spec", help="Raise the chance of being in spec.")
    ] = False,
    vary: Annotated[list[str] | None, valued("COLS", "The columns you control.")] = None,
    fix: Annotated[list[str] | None, valued("COL=V", "Hold a column at a value.")] = None,
    bounds: Annotated[
        list[str] | None, valued("COL=LOW:HIGH", "Limit a column. For categories: COL=A,B.")
    ] = None,
    step: Annotated[list[str] | None, valued("COL=S", "Only multiples of S.")] = None,
    current: Annotated[
        list[str] | None,
        valued("COL=V|FILE", "Find the smallest change from these settings, or this one row."),
    ] = None,
    enough: Annotated[
        float | None, valued("X", "With --current: the value, tolerance or chance to reach.")
    ] = None,
    candidates: Annotated[int, valued("N", "The most candidates to give.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Find better settings among those that the process has run.

    Options that take COL= can be repeated, or take a comma-separated list.
    """
    from pathlib import Path

    from lotcast.operations.loading import load

    is_file = (
        current
        and len(current) == 1
        and ("=" not in current[0] or Path(current[0][:255]).is_file())
    )
    request = {
        "vary": vary or [],
        "fix": _pairs(fix, "--fix"),
        "bounds": _pairs(bounds, "--bounds"),
        "steps": _pairs(step, "--step"),
        "current": current[0] if current and is_file else _pairs(current, "--current") or None,
    }
    goal = {"maximize": maximize, "minimize": minimize, "aim": aim, "grade": grade}
    advice = load(model).recommend(
        **goal, in_spec=in_spec, **request, enough=enough, candidates=candidates
    )
    note(*advice.notes)
    finish(as_json, advice.to_json(), *describe_advice(advice))


def _pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    pairs = {}
    for text in texts or []:
        parts = re.split(r",(?=[^,=]+=)", text)
        # A column's name may hold a comma.
        for part in parts if all("=" in part for part in parts) else [text]:
            name, found, value = part.rpartition("=")
            if not found:
                raise UserError(f"{flag} takes COL=VALUE, not {part!r}.")
            pairs[name.strip()] = value.strip()
    return pairs


def describe_advice(advice: "Recommendation") -> list[str]:
    """The lines that show a recommendation, with a table column per candidate."""
    from lotcast.models.wording import figure, percent

    shown = [advice.reference, *advice.candidates]
    scale = (advice.reference.upper - advice.reference.lower) / 10

    def result(value: float) -> str:
        return percent(value) if advice.is_chance else figure(value, scale)

    def forecast(value: float) -> str:
        # Rounding must not turn a chance into a certainty.
        return result(min(max(value, 0.001), 0.999) if advice.is_chance else value)

    rows = [
        [name, *(_setting((candidate.settings or advice.usual)[name]) for candidate in shown)]
        for name in advice.candidates[0].settings
    ]
    rows.append([advice.outcome, *(forecast(candidate.predicted) for candidate in shown)])
    rows.append(["90% interval", *(f"{result(c.lower)} to {result(c.upper)}" for c in shown)])
    header = ["", "current" if advice.reference.settings else "usual"]
    header += [f"candidate {number}" for number in range(1, len(shown))]
    return [
        f"Settings to {advice.goal}:",
        columns(header, rows),
        "The model knows associations, not causes. Confirm a candidate with a trial run.",
    ]


def _setting(value: object) -> str:
    return f"{value:.14g}" if isinstance(value, float) else str(value)
