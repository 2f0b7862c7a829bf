"""The names that the manual of release 0.1.0 shows. Programs may depend on each of them."""

import annotationlib
import inspect
import pkgutil
import re

import pytest
import synthetic_data

import nlpkit
from nlpkit.corpus.options import OPTION_NAMES
from nlpkit.errors import UsageError
from nlpkit.recipe import get_recipe_names
from nlpkit.tasks.registry import get_task, get_task_names

READ_OPTIONS = (
    "--encoding --text-column --label-column --token-column --tag-column --source-column "
    "--target-column --audio-column --value-column --date-column --header --no-header --sheet "
    "--date-order --decimal --tag-names"
)
TRAINING_OPTIONS = (
    "-o --output --preset --config --set --vectors --seed --max-minutes --resume --device --threads"
)
PREDICT_OPTIONS = "-m --model -i --input -o --output --format --encoding --threads"
TABLE_OPTIONS = f"{PREDICT_OPTIONS} --header --no-header --sheet"
COMMAND_OPTIONS = {
    "demo": "-o --output",
    "train": f"{TRAINING_OPTIONS} {READ_OPTIONS} --dev --target --dev-target --teacher "
    "--teacher-label --unlabelled",
    "evaluate": f"{READ_OPTIONS} --target --against --report --json --threads",
    "info": "--json",
    "models": "",
    "recipe list": "",
    "recipe show": "",
    "recipe run": f"{TRAINING_OPTIONS} --data-dir --json",
    "tag": f"{PREDICT_OPTIONS} --pretokenized --tag-column",
    "classify": f"{TABLE_OPTIONS} --text-column",
    "regress": f"{TABLE_OPTIONS} --text-column",
    "translate": f"{PREDICT_OPTIONS} --beam --n-best",
    "forecast": f"{TABLE_OPTIONS} --plot --value-column --date-column --date-order --decimal",
    "transcribe": PREDICT_OPTIONS,
    "generate": f"{PREDICT_OPTIONS} --temperature --seed --max-tokens",
    "check": f"{READ_OPTIONS} --target --dev --dev-target",
    "convert": f"{READ_OPTIONS} --target -o --output --format",
    "inspect": "-o --output --layer --direction --token --font --threads",
}
SETTING_NAMES = (
    "cell nonlinearity bidirectional layers hidden_size embedding_size skip_connections dropout "
    "init int8 tokenizer spelling subwords vector_size vector_words crf pooling ngrams "
    "decoder_size reverse_source label_smoothing beam length_penalty split_sentences metric "
    "window horizon bptt epochs batch_size learning_rate schedule weight_decay clip_norm "
    "precision dev_share seed max_minutes"
)
RECIPE_NAMES = (
    "ag-news babi-qa1 basic-motions conll2003-ner conll2003-ner-distilled dynasent en-ner en-pos "
    "en-sentiment ewt-pos ewt-pos-accurate ewt-pos-vectors gsd-zh-pos headlines hotel-sentiment "
    "japanese-vowels long-memory movie-reviews multi30k-de-en multi30k-de-en-accurate "
    "multi30k-en-de pros-cons ptb-lm resume-ner resume-ner-vectors sp500 spoken-digits sst2 "
    "sst2-distilled sst2-glove sst5-regression tatoeba-en-zh tatoeba-zh-en temperatures trec "
    "trec-vectors uner-en-ner uner-zh-ner waimai-sentiment wikigold-ner wnut17-ner "
    "wnut17-ner-vectors zh-en zh-ner"
)


@pytest.mark.parametrize("command", COMMAND_OPTIONS)
def test_commands_and_options(run_cli, command):
    options = re.findall(r"--?[a-z-]+", run_cli(*command.split(), "--help").stdout)
    assert set(COMMAND_OPTIONS[command].split()) <= set(options)


@pytest.mark.parametrize(
    ("import_path", "parameter_names"),
    [
        ("nlpkit:load", "path threads"),
        ("nlpkit:evaluate", "model data target against report"),
        (
            "nlpkit:train",
            "task data dev target dev_target output preset config resume device threads vectors "
            "teacher teacher_labels unlabelled quiet",
        ),
        ("nlpkit.nn:written_out", ""),
        ("nlpkit.training.networks:restore_network", ""),
        ("nlpkit.torchtext:to_torchtext", ""),
        ("nlpkit.torchtext:from_torchtext", ""),
    ],
)
def test_functions_and_parameters(import_path, parameter_names):
    signature = inspect.signature(
        pkgutil.resolve_name(import_path), annotation_format=annotationlib.Format.STRING
    )
    assert set(parameter_names.split()) <= signature.parameters.keys()


def test_reading_options_are_python_keywords():
    names = {flag[2:].replace("-", "_") for flag in READ_OPTIONS.split()} - {"no_header"}
    assert names <= set(OPTION_NAMES)


def test_settings_and_recipes():
    accepted_names = {name for task in map(get_task, get_task_names()) for name in task.defaults}
    assert set(SETTING_NAMES.split()) <= accepted_names
    assert set(RECIPE_NAMES.split()) <= set(get_recipe_names())


def test_word_dropout_error_gives_the_new_name():
    with pytest.raises(UsageError, match="'word_dropout_alpha'"):
        nlpkit.train("tag", synthetic_data.create_examples("ner", 2), word_dropout=1)


@pytest.mark.parametrize(
    ("model_name", "options", "keys", "other_attributes"),
    [
        ("ner", {}, "text tokens entities", "words tags sentences"),
        ("classify", {}, "text label score scores", ""),
        ("regress", {}, "text value", ""),
        ("translate", {"beam": 2, "n_best": 2}, "text translation score alternatives", ""),
        ("transcribe", {}, "audio transcript score", ""),
        ("forecast", {}, "values", ""),
        ("lm", {"temperature": 0.5, "seed": 1, "max_tokens": 3}, "prompt text", ""),
    ],
)
def test_result_keys_and_attributes(get_model_path, model_name, options, keys, other_attributes):
    (item,) = synthetic_data.create_inputs(model_name, 1)
    result = nlpkit.load(get_model_path(model_name))(item, **options)
    assert list(result.to_dict()) == keys.split()
    assert {*keys.split(), *other_attributes.split()} <= set(dir(result))


def test_token_and_entity_keys(get_model_path):
    fields = nlpkit.load(get_model_path("ner"))("Ada left.").to_dict()
    assert list(fields["tokens"][0]) == ["text", "start", "end", "tag"]
    assert list(fields["entities"][0]) == ["text", "label", "start", "end", "score"]
