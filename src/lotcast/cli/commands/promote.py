from dataclasses import asdict
from typing import Annotated

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import AsJson, Name
from lotcast.cli.output import finish


@app.command()
def promote(
    name: Name,
    version: Annotated[
        int | None, Option(metavar="N", min=1, help="The version. Default: the best.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Promote it whatever the gate finds.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make a version the champion, if it passes the gate."""
    from lotcast.operations.tracking import promotion

    result = promotion.promote(name, version, force)
    if result.promoted:
        lines = [f"{name} version {result.version} is now the champion. {result.reason}"]
    elif result.version == result.champion:
        lines = [f"{name} stays at version {result.version}. {result.reason}"]
    else:
        standing = f"Version {result.champion} stays the champion."
        lines = [
            f"{name} version {result.version} is not promoted. {result.reason}",
            f"{standing if result.champion else 'There is no champion.'} To overrule the gate: "
            f"lotcast promote {name} --version {result.version} --force",
        ]
    finish(as_json, asdict(result), *lines)
