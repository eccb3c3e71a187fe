"""The simulated plant in time order, with the target under the name that tests use."""

from lotcast.simulate import distillation_column


def plant(rows=3_000, seed=0, every=1, *settings, **named):
    return distillation_column(rows, seed, every, *settings, **named).rename(
        columns={"purity": "y"}
    )
