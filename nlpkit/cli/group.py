"""Validation of the options of every subcommand."""

from collections import Counter

import click

from nlpkit.errors import UsageError

_PATH_METAVARS = ("FILE", "MODEL", "DIR")


class StrictGroup(click.Group):
    """Rejects a repeated option, of which click keeps the last value, and an empty path."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _validate_options(command, ctx, arguments)
        return name, command, arguments


def _validate_options(command: click.Command, parent: click.Context, arguments: list[str]) -> None:
    # resilient_parsing leaves syntax errors to the command's own parse.
    context = click.Context(command, parent, resilient_parsing=True)
    values, _, occurrences = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(occurrences).items():
        if not isinstance(option, click.Option) or option.multiple:
            continue
        names = "/".join(option.opts + option.secondary_opts)
        if count > 1 and (option.secondary_opts or not option.is_flag):
            raise UsageError(f"{names} takes one value, and was given {count} times.")
        if (option.metavar or "").startswith(_PATH_METAVARS) and values.get(option.name) == "":
            raise UsageError(f"{names} needs a path, not an empty string.")
