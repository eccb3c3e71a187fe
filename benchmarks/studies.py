"""The reference studies beside Lotcast's defaults, and what late measurements add.

Each training's predictions are a file, so the same command resumes where it stopped.
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from suite import PROBABILITY_FLOOR, lotcast_command

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))

LOTS, LOT_SIZE = 12_000, 50
GRADES = ["Fail", "Pass", "Good", "Excellent"]


def through_the_command(train, test, settings):
    """For a budget that has to cover start-up too."""
    flags = [part for key, value in settings.items() for part in (f"--{key}", value)]
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{name}.parquet") for name in ("train", "test", "out")]
        train.to_parquet(paths[0], index=False)
        test.to_parquet(paths[1], index=False)
        name = lotcast_command("train", paths[0], *flags)["name"]
        lotcast_command("predict", f"{name}/1", paths[1], "-o", paths[2])
        return pd.read_parquet(paths[2])


def through_python(train, test, settings):
    import lotcast

    return lotcast.train(train, quiet=True, **settings).model.predict(test)


def predictions(folder, splits, arms, hidden, run):
    """Per arm, every split's test rows with their `truth` and `split`."""
    folder.mkdir(parents=True, exist_ok=True)
    results = {arm: [] for arm in arms}
    for number, (train, test) in enumerate(splits):
        for arm, settings in arms.items():
            path, truth = folder / f"{arm}.{number}.parquet", test[settings["target"]]
            if not path.exists():
                rows = test.drop(columns=[truth.name, *hidden])
                predicted = run(train, rows, settings | {"name": f"study-{time.time_ns()}"})
                predicted.assign(truth=truth.to_numpy(), split=number).to_parquet(path)
                print(f"{folder.name}: {path.stem}", file=sys.stderr)
            results[arm].append(pd.read_parquet(path))
    return {arm: pd.concat(parts, ignore_index=True) for arm, parts in results.items()}


def row_losses(rows):
    if "lower" in rows:
        return (rows.prediction - rows.truth) ** 2
    chances = sum(rows[f"p_{label}"] * (rows.truth == label) for label in rows.truth.unique())
    return -np.log(chances.clip(PROBABILITY_FLOOR, 1))


def difference(values, reference, units):
    """The mean paired difference, with a standard error that treats `units` as independent."""
    apart = values - reference
    sums = (apart - apart.mean()).groupby(units).sum()
    error = np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(apart)
    return apart.mean(), error


def loss_table(results, reference, stretches=None):
    """Rows in time order err together, so their standard error comes from `stretches` of them."""
    table, base = {}, row_losses(results[reference])
    units = base.index if stretches is None else base.index * stretches // len(base)
    for arm, rows in results.items():
        losses = row_losses(rows)
        loss, (change, error) = losses.mean(), difference(losses, base, units)
        if "lower" in rows:
            root = np.sqrt(loss) + np.sqrt(base.mean())
            table[arm] = {"rmse": np.sqrt(loss), "change": change / root, "error": error / root}
        else:
            table[arm] = {"log_loss": loss, "change": change, "error": error}
    return pd.DataFrame(table).T


def lot_scores(rows):
    random = np.random.default_rng(0)
    lots = np.array([random.choice(len(rows), LOT_SIZE, replace=False) for _ in range(LOTS)])
    rates = rows[[f"p_{grade}" for grade in GRADES]].to_numpy()[lots].mean(axis=1)
    truth = (rows.truth.to_numpy(object)[:, None] == np.array(GRADES, object))[lots].mean(axis=1)
    forms = {"lot_score": rates, "rounded": (rates * LOT_SIZE).round() / LOT_SIZE}
    return {form: 1 / (1 + 10 * np.abs(values - truth).mean()) for form, values in forms.items()}


def stratified(splitter, table, target):
    return [(table.iloc[a], table.iloc[b]) for a, b in splitter.split(table, table[target])]


def workpiece(options, direct=False):
    table = pd.read_csv(options.data / "workpiece" / "first_round_training_data.csv")
    common = {"target": "Quality_label", "grades": ",".join(GRADES), "budget": 60}
    arms = {"study": common | {"recipe": "workpiece"}, "late": common | {"late": "Attribute*"}}
    if direct:
        arms = {"direct": common | {"ignore": "Attribute*"}, "late": arms["late"]}
    splits = stratified(StratifiedKFold(5, shuffle=True, random_state=0), table, "Quality_label")
    hidden = table.filter(like="Attribute").columns
    results = predictions(options.out / "workpiece", splits, arms, hidden, through_the_command)
    lots = pd.DataFrame({arm: lot_scores(rows) for arm, rows in results.items()}).T
    yield "workpiece", loss_table(results, next(iter(arms))).join(lots)


def late_beside_direct(folder, splits, late, stretches=None, **settings):
    arms = {"direct": settings | {"ignore": late}, "late": settings | {"late": late}}
    results = predictions(folder, splits, arms, late, through_python)
    return folder.name, loss_table(results, "direct", stretches)


def late(options):
    from rare_failures import rare_failures

    entries = pd.read_json(options.data / "suite" / "tables.json").set_index("name")
    for name, cuts in {"pharma_tablets": [0.6, 0.8, 1], "gas_turbine": [0.8, 1]}.items():
        entry = entries.loc[name]
        table = pd.read_parquet(options.data / "suite" / f"{name}.parquet")
        table = table.sort_values(entry.time, kind="stable")
        ends = [round(cut * len(table)) for cut in cuts]
        splits = [(table[:start], table[start:end]) for start, end in itertools.pairwise(ends)]
        settings = {"target": entry.target, "time": entry.time, "budget": 25}
        yield late_beside_direct(options.out / name, splits, entry.late, 20, **settings)
    splits = [(rare_failures(500, seed), rare_failures(10_000, 100 + seed)) for seed in range(2)]
    folder, sizes = options.out / "rare_failures", ["size1", "size2"]
    yield late_beside_direct(folder, splits, sizes, target="result", budget=15)


def steel(options):
    tables = {"more/cylinder_bands": "band_type", "suite/credit_g": "class"}
    for path, target in tables.items():
        table = pd.read_parquet(options.data / f"{path}.parquet")
        splitter = StratifiedShuffleSplit(options.repeats, test_size=0.3, random_state=0)
        common = {"target": target, "split": "random"}
        arms = {"study": common | {"recipe": "steel-colour"}, "defaults": common | {"budget": 20}}
        folder, splits = options.out / Path(path).name, stratified(splitter, table, target)
        scores = {
            arm: pd.DataFrame({"accuracy": rows.prediction == rows.truth})
            .assign(log_loss=row_losses(rows))
            .groupby(rows.split)
            .mean()
            for arm, rows in predictions(folder, splits, arms, [], through_python).items()
        }
        change = scores["defaults"] - scores["study"]
        means = {arm: values.mean() for arm, values in scores.items()}
        yield folder.name, pd.DataFrame(means | {"change": change.mean(), "error": change.sem()}).T


PARTS = {
    "workpiece": workpiece,
    "workpiece-direct": partial(workpiece, direct=True),
    "late": late,
    "steel": steel,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with workpiece/, suite/ and more/")
    parser.add_argument("--parts", default=",".join(PARTS), help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=HERE / "results" / "studies")
    parser.add_argument("--repeats", type=int, default=5, help="splits per table in `steel`")
    options = parser.parse_args()
    os.environ["LOTCAST_HOME"] = str(options.out.resolve() / "workspace")
    for part in options.parts.split(","):
        for title, table in PARTS[part](options):
            print(f"\n{title}\n{table.round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
