"""One booster fitted across the workers, by its library's own Dask interface."""

import logging
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from lotcast.core import private_api
from lotcast.core.dataset import Dataset
from lotcast.learners import lightgbm, xgboost
from lotcast.learners.base import Trees

if TYPE_CHECKING:
    from dask.array import Array
    from distributed import Client

Params = dict[str, Any]

_NOTICE_SECONDS = 0.5
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())


def fit_lightgbm(
    client: "Client", rows: tuple["Array", "Array"], like: Dataset, params: Params, rounds: int
) -> Trees:
    """Fit LightGBM on the features and target in `rows`, for the task of `like`."""
    from lightgbm import DaskLGBMRegressor, register_logger

    settings: Params = lightgbm.task_settings(like) | {"force_row_wise": True, "time_out": 5}
    # For classes too: the classifier would number them on each worker, by the rows it holds.
    estimator = DaskLGBMRegressor(client=client, n_estimators=rounds, **settings | params)
    # It would print on standard output, which may be reserved for JSON.
    register_logger(_LOG)
    try:
        estimator.fit(*rows, categorical_feature=np.flatnonzero(like.cardinalities).tolist())
    except Exception:
        # Let the scheduler strike a dead worker off its list.
        time.sleep(_NOTICE_SECONDS)
        client.gather(
            [
                client.submit(_leave_network, workers=[at], allow_other_workers=True, pure=False)
                for at, threads in client.nthreads().items()
                for _ in range(threads)
            ]
        )
        raise
    return lightgbm.converted(estimator.booster_, like)()


def _leave_network() -> None:
    """A failed fit leaves its thread connected, and every later fit there would fail too."""
    private_api.lightgbm_leave_network()
    # Keeps this thread busy, so that the worker's other threads get the other calls.
    time.sleep(_NOTICE_SECONDS)


def fit_xgboost(
    client: "Client", rows: tuple["Array", "Array"], like: Dataset, params: Params, rounds: int
) -> Trees:
    """Fit XGBoost on the features and target in `rows`, for the task of `like`."""
    from xgboost import dask
    from xgboost.collective import Config

    settings = xgboost.task_settings(like) | params
    matrix = dask.DaskQuantileDMatrix(
        client,
        *rows,
        feature_types=["c" if count else "q" for count in like.cardinalities],
        enable_categorical=True,
        max_bin=settings["max_bin"],
    )
    # Left to guess, the tracker listens on the host's outward address, whatever the scheduler does.
    tracker = Config(tracker_host_ip=client.run_on_scheduler(_own_address))
    booster = dask.train(client, settings, matrix, rounds, coll_cfg=tracker)["booster"]
    return xgboost.converted(booster, like)


def _own_address(dask_scheduler: Any) -> str:
    return str(dask_scheduler.ip)


FITS = {"lightgbm": fit_lightgbm, "xgboost": fit_xgboost}
