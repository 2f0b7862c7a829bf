"""Blocks marked `sh` or `python` are run. Unmarked ones need the reader's own files."""

import re
import shlex
from pathlib import Path

import pytest

from nlpkit.recipe import get_recipe_names
from nlpkit.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def get_code_blocks(name):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", PAGES[name].read_text("utf-8"))


@pytest.mark.parametrize("name", [name for name in PAGES if get_code_blocks(name)])
def test_the_examples_run(run_cli, name):
    Path("data").symlink_to(ROOT / "data")
    for language, code in get_code_blocks(name):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "nlpkit"
            # One epoch checks the command. .ci/run checks the samples' accuracy with `demo`.
            run_cli(*arguments, *["--set=epochs=1"] * (arguments[0] == "train"))


@pytest.mark.parametrize("name", PAGES)
def test_links_and_anchors_resolve(name):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text("utf-8")
    ):
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("name", "names"),
    [("settings.md", Settings.__struct_fields__), ("recipes.md", get_recipe_names())],
)
def test_the_reference_pages_are_complete(name, names):
    page = PAGES[name].read_text("utf-8")
    assert [key for key in names if f"`{key}`" not in page] == []
