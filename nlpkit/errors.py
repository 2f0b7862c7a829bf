"""Exceptions whose messages are shown to users."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class NlpkitError(Exception):
    """Invalid data or an invalid model. The message gives the location, the cause and the fix."""


class UsageError(NlpkitError):
    """An invalid call, such as an unknown setting. The command line exits with status 2."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the work. The message says how to resume."""

    def __init__(self, message: str, signal_number: int = 2) -> None:
        super().__init__(message)
        self.signal_number = signal_number


@contextmanager
def require_packages() -> Iterator[None]:
    """Convert ModuleNotFoundError to an NlpkitError that gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or str(error)).partition(".")[0]
        raise NlpkitError(
            f"the package {package} is not installed. Run `pip install .` in a clone of nlpkit."
        ) from error


def get_stop_signals() -> list[signal.Signals]:
    """Return the signals that stop a command, except an ignored SIGHUP (nohup) or SIGQUIT."""
    posix_signals = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGQUIT")]
    enabled = [number for number in posix_signals if signal.getsignal(number) != signal.SIG_IGN]
    return [signal.SIGINT, signal.SIGTERM, *enabled]


def create_unknown_name_error(category: str, name: str, valid_names: Iterable[str]) -> UsageError:
    """Return the error for a `name` that is not in `valid_names`, with the closest match."""
    import difflib

    choices = sorted(valid_names)
    if not choices:
        return UsageError(f"unknown {category} {name!r}: there are none to choose from")
    closest = difflib.get_close_matches(name, choices, n=1, cutoff=0)[0]
    return UsageError(
        f"unknown {category} {name!r}. Did you mean {closest!r}? Choose from: {', '.join(choices)}"
    )
