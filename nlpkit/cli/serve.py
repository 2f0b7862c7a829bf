"""The command `serve`."""

import signal

import click

from nlpkit.cli import options
from nlpkit.errors import NlpkitError


@click.command()
@click.argument("model", metavar="MODEL")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option(
    "--allowed-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A host name by which clients reach the server, as through a proxy.",
)
@click.option(
    "--option",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="The default of a prediction option, as in min_score=0.5.",
)
@options.threads_option
def serve(
    model: str,
    host: str,
    port: int,
    allowed_hosts: tuple[str, ...],
    assignments: tuple[str, ...],
    threads: int,
) -> None:
    """Serve MODEL over HTTP, with a page to try it."""
    try:
        from nlpkit import server
    except ModuleNotFoundError as error:
        raise NlpkitError(
            f'the package {error.name} is not installed. Run `pip install ".[serve]"` in a clone '
            "of nlpkit."
        ) from None
    from nlpkit.api import load

    pipeline = load(model, threads)
    values = options.parse_assignments(assignments, "--option")
    pipeline.options_type.from_mapping(values)  # rejects a name such as `host`
    # uvicorn finishes its requests, and then raises the signal again for this handler.
    for signal_number in signal.SIGINT, signal.SIGTERM:
        signal.signal(signal_number, lambda *_: click.get_current_context().exit())
    server.serve(pipeline, host, port, allowed_hosts=allowed_hosts, **values)
