"""The output of `tag` on a pseudoterminal."""

import os
import pty
import subprocess
import sys
import tty

import click
import pytest

import nlpkit
from nlpkit.text.escaping import get_display_width


def run_in_terminal(model_path, text, **variables):
    """The output must fit in the terminal's buffer, since it is read after the process exits."""
    reader, terminal = pty.openpty()
    tty.setraw(terminal)  # disables newline translation
    command = [sys.executable, "-m", "nlpkit", "tag", "-m", model_path, text]
    environment = os.environ | {"NO_COLOR": "", **variables}
    with os.fdopen(reader, "rb") as output, os.fdopen(terminal, "wb", buffering=0) as stdout:
        subprocess.run(command, stdout=stdout, env=environment, timeout=60, check=True)
        stdout.write(b"\0\n")  # marks the end of the output
        return b"".join(iter(output.readline, b"\0\n")).decode()


def get_word_columns(row):
    starts = (i for i in range(len(row)) if row[i] != " " and row[i - 1 : i] in " ")
    return [get_display_width(row[:start]) for start in starts]


@pytest.mark.parametrize(
    ("model_name", "text"),
    [("pos", "Zoë saw the great film"), ("chinese", "王老师喜欢自行车。")],
)
def test_tags_are_aligned_with_words_and_wrapped(get_model_path, model_name, text):
    document = nlpkit.load(get_model_path(model_name))(text)
    output = click.unstyle(run_in_terminal(get_model_path(model_name), text, COLUMNS="20"))
    pairs = [rows.split("\n") for rows in output.strip().split("\n\n")]
    assert len(pairs) > 1
    assert [word for words, _ in pairs for word in words.split()] == document.words
    assert [tag for _, tags in pairs for tag in tags.split()] == document.tags
    for words, tags in pairs:
        assert get_word_columns(words) == get_word_columns(tags)
        assert max(get_display_width(words), get_display_width(tags)) <= 20


def test_only_entities_are_colored(get_model_path):
    arguments = get_model_path("ner"), "Ada left Oslo.\x1b"
    plain, colored = run_in_terminal(*arguments, NO_COLOR="1"), run_in_terminal(*arguments)
    assert plain == click.unstyle(colored) == "[Ada PER] left [Oslo LOC].\\x1b\n"
    assert colored.count("\x1b[0m") == 2
