import re
import zipfile

import pytest

import nlpkit
from nlpkit.datasets.catalog import get_dataset
from nlpkit.inference.bundled import BUNDLED_MODELS, get_bundled_path
from nlpkit.recipe import load_recipe


@pytest.mark.parametrize(
    ("command", "expected_prefix"),
    [
        (
            ["tag", "Angela Merkel met Microsoft executives in Berlin."],
            "[Angela Merkel PER] met [Microsoft ORG] executives in [Berlin LOC].",
        ),
        (
            ["tag", "-m", "en-pos", "I love good coffee."],
            "I/PRON love/VERB good/ADJ coffee/NOUN",
        ),
        (["tag", "-m", "zh-ner", "乔布斯创立了苹果公司。"], "[乔布斯 PER]创立了[苹果公司 ORG]。"),
        (["classify", "The battery died after two days."], "negative\t"),
        (["translate", "我爱你。"], "I love you."),
    ],
)
def test_bundled_model_predictions(run_cli, command, expected_prefix):
    assert run_cli(*command).stdout.startswith(expected_prefix)


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_metadata_records_provenance_and_open_licenses(run_cli, name):
    metadata = nlpkit.load(name).model.metadata
    is_base = name.endswith("-base")
    assert metadata.task == ("encode" if is_base else get_dataset(load_recipe(name).dataset).task)
    assert metadata.data["limits"] == load_recipe(name).limits
    assert all(
        " CC BY" in line and "-NC" not in line for line in metadata.data["licence"].split("\n")
    )
    assert metadata.data["credit"].split("\n")[0] in run_cli("info", name).stdout
    assert metadata.data["about"] in run_cli("models").stdout


def test_sizes_are_limited():
    sizes = {name: get_bundled_path(name).stat().st_size for name in BUNDLED_MODELS}
    assert max(sizes["en-base"], sizes["zh-base"]) <= 8e6
    assert sum(sizes.values()) <= 58e6  # keeps the wheel under 60 MB


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_no_model_holds_an_email_address(name):
    with zipfile.ZipFile(get_bundled_path(name)) as archive:
        for member in archive.namelist():
            assert not re.search(rb"\w\w@[a-z-]{2,}\.(com|org|net|edu|gov)", archive.read(member))


@pytest.mark.parametrize("convert_case", [str, str.lower, str.upper])
def test_names_are_found_in_any_case(convert_case):
    document = nlpkit.load("en-ner")(convert_case("Ask Laura Bennett to meet us in Toronto."))
    entities = {(entity.text.title(), entity.label) for entity in document.entities}
    assert entities >= {("Laura Bennett", "PER"), ("Toronto", "LOC")}


def test_sentiment_follows_negation_and_emoji_in_each_language(run_cli):
    expected_labels = {
        "It has never given me any trouble.": "positive",
        "It has never worked.": "negative",
        "Our new sofa 😍": "positive",
        "Our new sofa 😡": "negative",
        "服务很周到，我们都很满意。": "positive",
        "等了很久，东西还是坏的。": "negative",
    }
    lines = run_cli("classify", *expected_labels).stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == list(expected_labels.values())
