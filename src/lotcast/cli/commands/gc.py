from typing import Annotated

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import AsJson
from lotcast.cli.output import finish


@app.command()
def gc(
    older_than: Annotated[
        int, Option(metavar="DAYS", min=0, max=36_500, help="Keep what is newer than this.")
    ] = 30,
    versions: Annotated[
        bool, Option("--versions", help="Also delete old versions that nothing needs.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Count, but remove nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Free old trials, Prefect's history and unused files."""
    from lotcast.operations.tracking.cleanup import Cleanup
    from lotcast.operations.workspace.home import Workspace

    freed = Cleanup(Workspace.current(), older_than, dry_run, versions).run()
    finish(
        as_json,
        vars(freed) | {"dry_run": dry_run},
        f"{'Would remove' if dry_run else 'Removed'} {freed.trial_runs:,} trial runs, the saved "
        f"trials of {freed.journals:,} interrupted trainings, {freed.unregistered_models:,} "
        f"unregistered models, {freed.versions:,} versions and {freed.flow_runs:,} Prefect runs: "
        f"{freed.bytes / 1e6:,.1f} MB.",
    )
