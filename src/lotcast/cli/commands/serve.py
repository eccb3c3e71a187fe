import sys
from typing import Annotated

from typer import Option

from lotcast.cli import app
from lotcast.cli.options import AsJson, ModelRef
from lotcast.cli.output import finish


@app.command()
def serve(
    model: ModelRef,
    *,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Beyond loopback, set LOTCAST_SERVE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes a free one.")] = 8080,
    max_mb: Annotated[int, Option(metavar="N", min=1, help="The largest request, in MiB.")] = 32,
    as_json: AsJson = False,
) -> None:
    """Answer predictions over HTTP, and pick up each new champion.

    POST JSON or CSV to /invocations, as to an MLflow model server.
    """
    import logging

    from lotcast.operations.serving.live import describe
    from lotcast.operations.serving.server import PredictionServer

    log = logging.getLogger("lotcast.operations.serving")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    server = PredictionServer(model, host, port, max_mb << 20)
    served = server.live.model
    result = {
        "url": server.url,
        "port": server.port,
        "name": served.identity and served.identity.name,
        "model_version": served.identity and served.identity.version,
    }
    finish(as_json, result, f"Serving {describe(served)} at {server.url}/invocations")
    sys.stdout.flush()
    server.run()
