from dataclasses import asdict

from lotcast.cli import app
from lotcast.cli.options import AsJson, Name
from lotcast.cli.output import finish


@app.command()
def rollback(name: Name, as_json: AsJson = False) -> None:
    """Restore the previous champion. Repeat it to go further back."""
    from lotcast.operations.tracking import promotion

    result = promotion.rollback(name)
    finish(
        as_json,
        asdict(result),
        f"{name} version {result.champion} is the champion again.",
        f"Version {result.rolled_back} is rolled back, and only --force promotes it again.",
    )
