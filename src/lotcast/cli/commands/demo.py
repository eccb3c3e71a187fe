from lotcast.cli import STARTED, app
from lotcast.cli.commands.train import describe
from lotcast.cli.options import AsJson, Budget
from lotcast.cli.output import finish, note


@app.command()
def demo(budget: Budget = 30, as_json: AsJson = False) -> None:
    """Train on a simulated production line, and predict new lots."""
    from lotcast.services.connection import warm_up

    warm_up()
    from lotcast.api import run_training
    from lotcast.batch import predict_to_file
    from lotcast.launch import Launch
    from lotcast.recipe import load_recipe
    from lotcast.simulate import GRADES, production_line
    from lotcast.tables import ReadOptions, write_table
    from lotcast.workspace import Workspace

    folder = Workspace.current().folder("demo")
    history, planned = folder / "history.csv", folder / "planned.csv"
    write_table([production_line()], history)
    write_table([production_line(lots=8, seed=1).iloc[:, :-3]], planned)
    note(f"Simulated an injection-moulding line in {folder}.")
    recipe = load_recipe(
        data=history, target="grade", name="demo", grades=GRADES, late="measured_*", budget=budget
    )
    result = run_training(Launch(recipe, started=STARTED))
    written = predict_to_file(result.model, planned, folder / "predictions.csv", ReadOptions())
    finish(as_json, result.to_json(), *describe(result), f"Predictions: {written.output}")
