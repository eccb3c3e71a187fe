import pytest
from batch_processes import batches
from support import fit


@pytest.fixture(scope="session")
def reactor():
    """A training on batches whose quality hangs on the ramp, and new batches with their traces."""
    results, traces = batches(200, "ramp", readings=120, idle=0)
    settings = {"id": "batch", "learners": "gaussian_process,linear", "max_trials": 3}
    trained = fit(results, traces=traces.drop(columns="step"), **settings)
    return trained, *batches(300, "ramp", seed=1, readings=120, idle=0)
