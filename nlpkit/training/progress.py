"""The training log and progress bar, on standard error."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tqdm import tqdm

from nlpkit.text.escaping import escape_control_characters

logger = logging.getLogger("nlpkit.training")


class _TqdmHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed terminal must not prevent the last checkpoint
            tqdm.write(escape_control_characters(record.getMessage()), file=sys.stderr)


@contextmanager
def log_progress(quiet: bool) -> Iterator[None]:
    """Print `logger`'s messages within the block, without changing the application's logging."""
    saved_state = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [_TqdmHandler()], False
    logger.setLevel(logging.ERROR if quiet else logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate, level = saved_state
        logger.setLevel(level)


@contextmanager
def disable_warnings(logger_name: str) -> Iterator[None]:
    """Within the block, hide Python's warnings and those of a library's logger."""
    library_logger = logging.getLogger(logger_name)
    level = library_logger.level
    library_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        library_logger.setLevel(level)


def create_progress_bar(**options: Any) -> tqdm[Any]:
    """The bar is shown only in a terminal, and only while the log is enabled."""
    return tqdm(leave=False, disable=not logger.isEnabledFor(logging.INFO) or None, **options)


class ThroughputMeter:
    """Tracks tokens per second and the remaining time, from `start_fraction` of the run."""

    def __init__(self, start_fraction: float) -> None:
        bar_format = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self.bar = create_progress_bar(total=1, bar_format=bar_format, miniters=0)
        self._start_time, self._token_count = time.monotonic(), 0
        self._start_fraction = self._fraction = start_fraction

    def update(self, fraction: float, epoch: int, token_count: int) -> None:
        self._fraction, self._token_count = fraction, self._token_count + token_count
        if not self.bar.disable:
            self.bar.set_description_str(f"epoch {epoch}", refresh=False)
            self.bar.set_postfix_str(self.format_throughput(), refresh=False)
            self.bar.update(fraction - self.bar.n)

    def format_throughput(self) -> str:
        seconds = max(time.monotonic() - self._start_time, 1e-6)
        rate = max(self._fraction - self._start_fraction, 1e-4) / seconds
        remaining = tqdm.format_interval((1 - self._fraction) / rate)
        return f"{self._token_count / seconds:,.0f} tokens/s, {remaining} left"
