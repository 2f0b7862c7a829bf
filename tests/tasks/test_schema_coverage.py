"""The model file's schema lists every field and torch attribute, so no rename goes unnoticed."""

import re

import pytest
from synthetic_data import SYNTHETIC_TASKS, create_examples
from untrained_models import create_model

from nlpkit.corpus.reader import read_corpus
from nlpkit.inference.bundled import get_bundled_path
from nlpkit.inference.model import ModelMetadata
from nlpkit.inference.model_file import load_model
from nlpkit.inference.model_schema import METADATA_KEYS, SETTING_KEYS, TENSOR_KEYS
from nlpkit.settings import Settings
from nlpkit.tasks.registry import get_task, get_task_names
from nlpkit.text.features import PRETRAINED

TORCH_NAME = re.compile(r"\d+|(weight|bias)(_[ih]h_l0)?")


@pytest.mark.parametrize(
    ("keys", "struct"), [(SETTING_KEYS, Settings), (METADATA_KEYS, ModelMetadata)]
)
def test_each_field_has_a_distinct_key(keys, struct):
    assert set(keys) == set(struct.__struct_fields__)
    assert len(set(keys.values())) == len(keys)


def test_tensor_keys_are_the_attributes_of_all_networks():
    assert {spec.task for spec in SYNTHETIC_TASKS.values()} | {"encode"} == set(get_task_names())
    base, models = load_model(get_bundled_path("en-base")), []
    for name, spec in SYNTHETIC_TASKS.items():
        task, examples = get_task(spec.task), create_examples(name, 40)
        model = create_model(spec.task, examples, layers=2, skip_connections=True, **spec.settings)
        if model.metadata.input_type == "tokens":
            model.vocabularies[PRETRAINED] = ["the"]
        models.append(model)
        if name in ("ner", "classify"):
            models.append(
                task.create_model(read_corpus(task.schema, examples), base.settings, base)
            )
    attributes = set()
    for model in models:
        tensor_names = get_task(model.metadata.task).build_network(model).state_dict()
        parts = {part for tensor_name in tensor_names for part in tensor_name.split(".")}
        attributes |= {p for p in parts - set(model.vocabularies) if not TORCH_NAME.fullmatch(p)}
    assert attributes == set(TENSOR_KEYS)
