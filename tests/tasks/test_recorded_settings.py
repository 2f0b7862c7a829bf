"""What a preset changes is a setting, which takes effect and is recorded in the model file."""

import math

import pytest
from synthetic_data import create_examples, get_train_arguments
from untrained_models import create_model, create_tiny_objective

import nlpkit
from nlpkit.tasks.registry import get_task


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pos", {"lm_loss_weight": 0.7, "extra_affixes": False, "word_dropout_alpha": 3}),
        ("translate", {"rdrop_weight": 0.7}),
    ],
)
def test_settings_are_recorded(tmp_path, name, settings):
    settings = settings | {"epoch_multiplier": 0.06}
    nlpkit.train(**get_train_arguments(name, epochs=None, **settings), output=tmp_path / "model")
    metadata = nlpkit.load(tmp_path / "model").model.metadata
    assert {key: getattr(metadata.settings, key) for key in settings} == settings
    assert metadata.training["history"][-1]["epoch"] == metadata.settings.epochs <= 2


@pytest.mark.parametrize("name", ["pos", "classify", "translate", "forecast", "lm"])
def test_epoch_multiplier_scales_only_the_default_epoch_count(name):
    def get_epoch_count(epochs, multiplier):
        objective = create_tiny_objective(name, epochs=epochs, epoch_multiplier=multiplier)
        return objective.settings.epochs

    assert get_epoch_count(None, 3) == 3 * get_epoch_count(None, 1)
    assert get_epoch_count(4, 3) == 4


@pytest.mark.parametrize("spelling", [True, False])
def test_extra_affixes_adds_features_independently_of_spelling(spelling):
    def get_feature_names(**settings):
        return set(create_model("tag", create_examples("pos", 20), **settings).vocabularies)

    basic = get_feature_names(spelling=spelling, extra_affixes=False)
    extended = get_feature_names(spelling=spelling, extra_affixes=True)
    assert extended - basic == {"prefix2", "suffix1", "suffix4"}
    assert ("spelling" in basic) == spelling


def test_preset_values_are_settings_that_can_be_overridden():
    examples = create_examples("pos", 20)
    fast = create_model("tag", examples, preset="fast").settings
    assert (fast.epoch_multiplier, fast.lm_loss_weight, fast.extra_affixes) == (0.5, 0, False)
    overridden = create_model("tag", examples, preset="fast", lm_loss_weight=0.3).settings
    assert (overridden.epoch_multiplier, overridden.lm_loss_weight) == (0.5, 0.3)


def test_the_fast_classifier_has_fewer_ngrams_and_keeps_them_in_an_update():
    examples = create_examples("classify", 40)
    default = create_model("classify", examples)
    fast = nlpkit.train("classify", examples, preset="fast", quiet=True)
    updated = nlpkit.train("classify", examples, base=fast, quiet=True)
    assert set(fast.model.tables["ngram_hashes"]) < set(default.tables["ngram_hashes"])
    assert set(updated.model.tables["ngram_hashes"]) == set(fast.model.tables["ngram_hashes"])


def test_a_tagger_with_vectors_is_wider_unless_a_preset_or_setting_says_otherwise():
    def get_size(*arguments):
        return get_task("tag").create_settings(*arguments).embedding_size

    assert get_size("default", {}, True) > get_size("default", {}, False)
    assert get_size("fast", {}, True) == get_size("fast", {}, False)
    assert get_size("default", {"embedding_size": 9}, True) == 9


def test_only_a_new_translator_prunes_its_beam(get_model_path, train_model):
    assert nlpkit.load(get_model_path("translate")).get_beam().pruning_margin == math.inf
    translator = train_model("translate")
    assert translator.get_beam().pruning_margin == translator.settings.beam_margin < math.inf
    assert translator.get_beam(n_best=7) == (7, math.inf)
