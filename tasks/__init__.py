"""Prefect tasks, a module per stage."""

from functools import partial

from prefect import task
from prefect.cache_policies import NO_CACHE

#: Stages pass tables and models in memory. Prefect's cache would hash and pickle them.
stage = partial(task, cache_policy=NO_CACHE, persist_result=False)
