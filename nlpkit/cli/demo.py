"""The command `demo`."""

import shlex
from pathlib import Path

import click

_BUNDLED_MODEL_COMMANDS = [
    ["tag", "Steve Jobs founded Apple in Cupertino."],
    ["tag", "-m", "en-pos", "I love deep learning."],
    ["tag", "-m", "zh-ner", "乔布斯创立了苹果公司。"],
    ["classify", "The battery died after two days."],
    ["translate", "我爱你。"],
]
# Each run's task, sample file, options, and texts that are not in the sample.
_TRAINING_RUNS = [
    ("classify", "sentiment.csv", [], ["The camera is wonderful.", "What a terrible hotel."]),
    ("tag", "entities.conll", [], ["Nadia Ferreira flew to Quito and joined Zephyr Labs."]),
    (
        "translate",
        "en-de.tsv",
        ["--preset", "fast", "--set", "epochs=12"],
        ["The dog is small. Your sister buys a book."],
    ),
]


@click.command()
@click.option(
    "-o", "--output", default="models", metavar="DIR", help="The output directory [models]."
)
@click.pass_context
def demo(context: click.Context, output: str) -> None:
    """Run the bundled models, then train three models on small samples."""
    from importlib.resources import files

    def run_command(*arguments: str) -> None:
        click.secho(f"\n$ nlpkit {shlex.join(arguments)}", bold=True)
        root = context.find_root()
        assert isinstance(root.command, click.Group)
        command = root.command.get_command(root, arguments[0])
        assert command
        with command.make_context(arguments[0], list(arguments[1:]), root) as command_context:
            command.invoke(command_context)

    try:
        Path(output).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.ClickException(f"cannot create {output}: {error.strerror}") from None
    for arguments in _BUNDLED_MODEL_COMMANDS:
        run_command(*arguments)
    for task, sample, options, texts in _TRAINING_RUNS:
        model = str(Path(output, f"demo-{task}.nlpkit"))
        resume = ["--resume"] * Path(f"{model}.checkpoint").exists()
        path = str(files("nlpkit.data") / "samples" / sample)
        run_command("train", task, path, "-o", model, *options, *resume)
        run_command(task, "-m", model, *texts)
