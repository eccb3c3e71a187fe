"""Ingest, validate, split and preprocess. The launch keeps each result, so none runs twice."""

from prefect import get_run_logger

from lotcast.operations.launch import Launch
from lotcast.tables import Table
from lotcast.tasks import stage
from lotcast.training.ingestion.folds import FoldPlan
from lotcast.training.ingestion.problem import Problem
from lotcast.training.ingestion.steps import Prepared


@stage
def ingest(launch: Launch) -> Table:
    return launch.intake.table


@stage
def validate(launch: Launch) -> Problem:
    return launch.intake.problem


@stage
def split(launch: Launch) -> FoldPlan:
    return launch.intake.plan


@stage
def preprocess(launch: Launch) -> Prepared:
    prepared = launch.intake.prepared
    for line in prepared.summary():
        get_run_logger().info(line)
    return prepared
