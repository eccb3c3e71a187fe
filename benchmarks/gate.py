"""How often the gate errs, in simulations where the truth is known.

python benchmarks/gate.py duels [--trials 2000]
python benchmarks/gate.py nights [--seeds 3] [--learners lightgbm,linear] [--faults]
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from gate_simulation import PLANTS, Duel, worst_replacement

DUELS = {
    "RMSE, 1,000 rows": Duel(),
    "RMSE, 1,000 rows, heavy tails": Duel(heavy_tails=True),
    "RMSE, 1,000 rows in 100 lots": Duel(lot_size=10),
    "RMSE, 1,000 rows in 10 lots": Duel(lot_size=100),
    "RMSE, 100 rows": Duel(rows=100),
    "MAE, 1,000 rows": Duel("mae"),
    "Log loss, 1,000 rows": Duel("log_loss"),
    "Log loss, 1,000 rows, 7% failures": Duel("log_loss", offset=-4),
    "Log loss, 100 rows": Duel("log_loss", rows=100),
    "RMSE, 1,000 rows, alike": Duel(correlation=0.9),
    "RMSE, 1,000 rows in 100 lots, alike": Duel(lot_size=10, correlation=0.9),
    "Log loss, 1,000 rows, alike": Duel("log_loss", correlation=0.9),
    "Log loss, 1,000 rows, 7% failures, alike": Duel("log_loss", offset=-4, correlation=0.9),
}
CASES = {
    "5% worse, newer data": (-0.05, True),
    "Equal, same data": (0.0, False),
    "Equal, newer data": (0.0, True),
    "10% better, same data": (0.1, False),
}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def duels(trials: int) -> None:
    header("Held-out rows", *CASES)
    for name, duel in DUELS.items():
        row(name, *(f"{duel.promotion_rate(*case, trials):.1%}" for case in CASES.values()))


def nights(seeds: int, learners: str, faults: bool) -> None:
    names = ("Nights to follow", "Longest lag", "Worst replacement", "Sound nights promoted")
    header("Plant", *names, "Sound nights called faulty", "Faulty nights called so")
    for name, plant in PLANTS.items():
        plant = replace(plant, faults=True, uncorrected=48) if faults else plant
        runs = [plant.run(seed, learners=learners) for seed in range(seeds)]
        sound, faulty = ([n for run in runs for n in run if n.is_faulty == f] for f in (0, 1))
        row(
            name,
            ", ".join(str(plant.nights_to_follow(run) or "never") for run in runs),
            max(map(plant.longest_lag, runs)),
            f"{max(map(worst_replacement, runs)):+.1%}",
            f"{sum(night.promoted for night in sound) / len(sound):.0%}",
            *(
                f"{sum(night.cause == 'data problem' for night in some)} of {len(some)}"
                for some in (sound, faulty)
            ),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulation", choices=("duels", "nights"))
    parser.add_argument("--trials", type=int, default=2_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--learners", default="lightgbm,linear")
    parser.add_argument("--faults", action="store_true", help="Give 19 nights bad data.")
    arguments = parser.parse_args()
    if arguments.simulation == "duels":
        duels(arguments.trials)
    else:
        nights(arguments.seeds, arguments.learners, arguments.faults)
