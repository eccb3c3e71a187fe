"""The promotion flow."""

from prefect import flow, get_run_logger

from lotcast.operations.tracking.promotion import Promotion, promote
from lotcast.tasks.runner import Tasks


@flow(name="lotcast-promote", persist_result=False)
def promote_flow(name: str, version: int | None = None, force: bool = False) -> Promotion:
    """Make a version, by default the best, the champion if it passes the gate."""
    promotion = Tasks()(promote)(name, version, force)
    get_run_logger().info("Promoted: %s. %s", promotion.promoted, promotion.reason)
    return promotion
