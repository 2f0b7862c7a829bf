"""The commands `info` and `models`."""

import click

from nlpkit.api import load
from nlpkit.cli.options import json_option, print_report
from nlpkit.files import validate_output_path
from nlpkit.inference.bundled import BUNDLED_MODELS, get_bundled_path, resolve_model_path
from nlpkit.inference.model_file import encode_metadata, load_model
from nlpkit.tasks.registry import get_task

_NAME_WIDTH = 12


@click.command()
@click.argument("model_name", metavar="MODEL")
@json_option
def info(model_name: str, as_json: bool) -> None:
    """Show the labels, settings, scores, data and limitations of MODEL."""
    path = resolve_model_path(model_name)
    validate_output_path(None, [path])
    model = load(path).model
    metadata, fields = model.metadata, encode_metadata(model.metadata)
    accepted_names = get_task(metadata.task).defaults
    settings = {
        k: v for k, v in fields["settings"].items() if k in accepted_names and v is not None
    }
    parameter_count, size = sum(a.size for a in model.weights.values()), path.stat().st_size
    fields |= {"settings": settings, "parameters": parameter_count, "bytes": size}
    lines = {
        "task": metadata.task,
        "labels": ", ".join(metadata.labels),
        "size": f"{parameter_count:,} parameters, {size / 1e6:.1f} MB",
        "trained on": f"{metadata.training.get('examples', 0):,} examples",
        **metadata.data,
        **{split: f"{s['metric']} {s['score']:.4g}" for split, s in metadata.scores.items()},
        "settings": " ".join(f"{name}={value}" for name, value in settings.items()),
        "versions": ", ".join(f"{name} {version}" for name, version in metadata.versions.items()),
    }
    indent = "\n" + " " * _NAME_WIDTH
    text = "\n".join(f"{k:<{_NAME_WIDTH}}" + v.replace("\n", indent) for k, v in lines.items() if v)
    print_report(fields, text, as_json)


@click.command()
def models() -> None:
    """List the bundled models."""
    for name in BUNDLED_MODELS:
        path = get_bundled_path(name)
        metadata, megabytes = load_model(path).metadata, path.stat().st_size / 1e6
        click.echo(f"{name:<14}{metadata.task:<11}{megabytes:.1f} MB  {metadata.data['about']}")
