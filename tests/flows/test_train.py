import asyncio

import numpy as np
import pytest
from support import QUICK, process_table

import lotcast

pytestmark = pytest.mark.servers


def train(frame, name, **settings):
    return lotcast.train(frame, "y", name=name, quiet=True, holdout=0.3, **QUICK | settings)


def test_a_frame_trains_and_a_later_version_is_the_challenger(name):
    frame = process_table()
    first, second = train(frame, name), train(frame, name, learners="linear")
    assert (first.version, first.promoted, second.version, second.promoted) == (1, True, 2, False)
    assert lotcast.load(name).identity.version == 1
    predicted = lotcast.load(f"{name}@challenger").predict(frame)
    assert list(predicted.columns[:4]) == ["prediction", "lower", "upper", "model_version"]
    assert set(predicted.model_version) == {2}


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.filterwarnings("error:coroutine .* was never awaited")
def test_it_trains_under_a_running_event_loop_as_in_a_notebook(name):
    async def cell():
        return train(process_table(), name)

    assert asyncio.run(cell()).promoted


def test_noise_does_not_become_the_champion(name):
    frame = process_table().assign(y=np.random.default_rng(5).integers(0, 2, 600))
    assert not train(frame, name).promoted
    with pytest.raises(lotcast.UserError, match=f"no champion.*baseline.*{name}/1"):
        lotcast.load(name)


def test_a_leak_holds_back_promotion_until_the_user_vouches(name):
    frame = process_table().assign(copy=lambda rows: 2 * rows.y)
    held = train(frame, name)
    assert not held.promoted and "'copy'" in held.reason
    assert train(frame, name, keep="copy").promoted
