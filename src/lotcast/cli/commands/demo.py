import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lotcast.cli import STARTED, app
from lotcast.cli.commands.recommend import describe_advice
from lotcast.cli.commands.train import describe
from lotcast.cli.options import AsJson
from lotcast.cli.output import columns, finish, note
from lotcast.core.processes import shell_word

if TYPE_CHECKING:
    import pandas as pd

    from lotcast.operations.train_result import TrainResult

_SETTINGS = "melt_temp_c,hold_pressure_bar,cooling_s"
_MOST_WARP_MM = 0.6


@app.command()
def demo(
    budget: Annotated[
        float, Option(metavar="SECONDS", help="The most wall time for the whole command.")
    ] = 40,
    as_json: AsJson = False,
) -> None:
    """Try it all on a simulated line: train, predict lots, explain, recommend and report."""
    from lotcast.operations.servers.connection import warm_up

    warm_up()
    from lotcast.analysis.report import GateOutcome, write_report
    from lotcast.operations.workspace.home import Workspace
    from lotcast.simulate import GRADES, production_line
    from lotcast.tables import write_table

    folder = Workspace.current().folder("demo")
    history, planned, report = (folder / n for n in ("history.csv", "planned.csv", "report.html"))
    write_table([production_line()], history)
    write_table([production_line(lots=5, seed=1).iloc[:, :-3]], planned)
    note(f"Simulated an injection-moulding line in {folder}.")
    grade = _train(history, STARTED, 0.6 * budget, name="demo", target="grade", grades=GRADES)
    warp = _train(
        history,
        time.monotonic(),
        0.2 * budget,
        name="demo-warp",
        target="measured_warp_mm",
        ignore="grade",
        spec={"upper": _MOST_WARP_MM},
    )
    tables = {
        "predictions": grade.model.predict(planned),
        "lots": grade.model.predict_lots(planned),
        "reasons": grade.model.explain(planned, per_lot=True, label=GRADES[0]),
        "warp": warp.model.predict(planned),
        "warp_lots": warp.model.predict_lots(planned),
    }
    files = {name: folder / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        write_table([table], files[name])
    advice = grade.model.recommend(grade=GRADES[-1], vary=_SETTINGS)
    write_report(grade.model, report, GateOutcome(grade.promoted, grade.reason))

    rates = tables["lots"].filter(regex="^(lot|n|rate_.*)$")
    model, rows = "demo" if grade.promoted else f"demo/{grade.version}", shell_word(str(planned))
    finish(
        as_json,
        grade.to_json() | {"report": str(report), "files": {n: str(f) for n, f in files.items()}},
        *describe(grade),
        "\nThe grades to expect of five planned lots, and what moves their rate of Fail most:",
        _show(rates.assign(main_reason=tables["reasons"]["main_reason"])),
        f"\nA second model, demo-warp, predicts the warp against a limit of {_MOST_WARP_MM} mm:",
        _show(tables["warp_lots"].filter(regex="^(lot|mean|ppm|ppk|(rate|lower|upper)_in_spec)$")),
        "",
        *describe_advice(advice),
        f"\nOpen the report in a browser: {report.as_uri()}",
        f"The full tables lie beside it: {', '.join(file.name for file in files.values())}.",
        "Then try:",
        f"  lotcast predict {model} {rows} -o lots.csv --per-lot",
        f"  lotcast recommend {model} --grade Excellent --vary {_SETTINGS} --fix resin=regrind",
        "  lotcast train YOUR_TABLE.csv --target YOUR_COLUMN",
    )


def _train(data: Path, started: float, budget: float, **keys: object) -> "TrainResult":
    from lotcast.api import run_training
    from lotcast.recipes.recipe import load_recipe
    from lotcast.training.budget import Clock

    recipe = load_recipe(data=data, late="measured_*", budget=budget, **keys)
    return run_training(recipe, Clock(started))


def _show(table: "pd.DataFrame") -> str:
    rounded = table.round(dict.fromkeys(table.columns, 2) | {"ppm": 0})
    return columns(list(table.columns), rounded.astype(str).to_numpy().tolist())
