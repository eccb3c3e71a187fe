from dataclasses import replace

import pytest
from gate_simulation import PLANTS, Duel, worst_replacement

DUELS = [Duel(), Duel("log_loss"), Duel(lot_size=10, correlation=0.9)]


@pytest.mark.parametrize("duel", [*DUELS, Duel(lot_size=100)], ids=str)
def test_a_challenger_that_is_5_percent_worse_is_hardly_ever_promoted(duel):
    assert duel.promotion_rate(-0.05, newer=True, trials=100) <= 0.01


@pytest.mark.parametrize("duel", DUELS, ids=str)
def test_a_challenger_that_is_10_percent_better_is_nearly_always_promoted(duel):
    assert duel.promotion_rate(0.1, newer=False, trials=100) >= 0.9


def test_an_equal_challenger_needs_newer_data():
    duel = Duel(correlation=0.9)
    assert duel.promotion_rate(0, newer=False, trials=40) <= 0.05
    assert duel.promotion_rate(0, newer=True, trials=40) >= 0.8


@pytest.mark.parametrize(("name", "count"), [("time, lots, window", 60), ("no time, lots", 16)])
def test_the_champion_follows_a_shift_and_never_gets_worse(name, count):
    plant = replace(PLANTS[name], nights=count, faults=count == 60)
    nights = plant.run(learners="linear")
    assert plant.nights_to_follow(nights) <= 5
    assert all(night.cause == "data problem" for night in nights if night.is_faulty)
    assert plant.longest_lag(nights) < 5
    assert worst_replacement(nights) < 0.02
    assert any(night.challenger_loss > 1.04 * night.champion_loss for night in nights)
    if plant.window:
        assert nights[plant.shift + 5].champion_loss < 0.8 * nights[plant.shift].champion_loss
        assert nights[-1].champion_loss < 1.05 * nights[plant.shift - 1].champion_loss
