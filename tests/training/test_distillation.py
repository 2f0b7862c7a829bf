from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from synthetic_data import (
    SYNTHETIC_TASKS,
    create_examples,
    get_train_arguments,
)

import nlpkit
from nlpkit import NlpkitError
from nlpkit.corpus.reader import read_corpus
from nlpkit.tasks.registry import get_task
from nlpkit.training.distillation.distiller import ClassDistiller, TagDistiller
from nlpkit.training.distillation.ensemble import TeacherEnsemble
from nlpkit.training.distillation.hub_teacher import HubTeacher
from nlpkit.training.overlap import remove_overlapping_texts

CPU = torch.device("cpu")
SUBWORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ada", "left", "os", "##lo", "."]


@pytest.fixture(autouse=True)
def _isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NLPKIT_CACHE", str(tmp_path / "cache"))


def create_unlabeled_texts(name, count=300):
    separator = "" if name == "chinese" else " "
    return [
        t if isinstance(t, str) else separator.join(t) for t, _ in create_examples(name, count, 7)
    ]


def label_inputs(task_name, teachers, inputs, gold=None, **label_map):
    task = get_task(task_name)
    request = SimpleNamespace(task=task, teachers=teachers, teacher_labels=label_map)
    gold = gold and read_corpus(task.schema, gold)
    return TeacherEnsemble(request, CPU).label_inputs(inputs, gold)


def save_tiny_bert(directory, class_name, labels):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=len(SUBWORDS),
        intermediate_size=8,
        max_position_embeddings=16,
        initializer_range=0.5,
        id2label=dict(enumerate(labels)),
        **sizes,
    )
    model = getattr(transformers, class_name)(config).eval()
    model.save_pretrained(directory)
    (directory / "vocab.txt").write_text("\n".join(SUBWORDS))
    return model


@pytest.mark.parametrize("name", ["ner", "chinese", "classify", "translate"])
def test_student_learns_from_a_teacher_and_unlabeled_text(get_model_path, name):
    settings = get_train_arguments(name, data=None, dev=None)
    if name != "ner":  # these corpora have few distinct texts
        settings |= {"epochs": 20, "batch_size": 8}
    student = nlpkit.train(
        **settings, teacher=get_model_path(name), unlabelled=create_unlabeled_texts(name)
    )
    assert SYNTHETIC_TASKS[name].is_passing_score(
        nlpkit.evaluate(student, create_examples(name, 40, 3)).score
    )
    assert student.model.metadata.data["teachers"] == f"{name}.nlpkit"


def test_cli_distills_an_ensemble_with_gold_labels(run_cli, get_model_path, tmp_path):
    (tmp_path / "raw.txt").write_text(
        "\n".join([*create_unlabeled_texts("classify"), "it is GREAT"])
    )
    (tmp_path / "gold.tsv").write_text("text\tlabel\nsuperb\tpos\nawful\tneg\n")
    (tmp_path / "dev.tsv").write_text("text\tlabel\nIt is great!\tpos\nIt is dull.\tneg\n")
    command = ["train", "classify", "gold.tsv", "--dev", "dev.tsv", "-o", "m.nlpkit"]
    command += ["--teacher", get_model_path("classify")] * 2 + ["--unlabelled", "raw.txt"]
    error = run_cli(*command, status=1).stderr
    assert "['negative', 'positive']" in error
    assert "['neg', 'pos']" in error
    run_cli(*command, "--teacher-label", "negative=neg", "--teacher-label", "positive=pos")
    student = nlpkit.load("m.nlpkit")
    assert student("The hotel is lovely.").label == "pos"
    assert student.model.metadata.training["examples"] == 2 + len(
        set(create_unlabeled_texts("classify"))
    )


def test_predictions_are_cached_by_teacher_and_text(get_model_path, monkeypatch):
    texts = create_unlabeled_texts("classify", 5)
    expected_targets = label_inputs("classify", [get_model_path("classify")], texts).targets
    monkeypatch.setattr(ClassDistiller, "predict_batch", lambda *_: 1 / 0)
    assert label_inputs("classify", [get_model_path("classify")], texts).targets == expected_targets
    changed = nlpkit.load(get_model_path("classify"))
    changed.model.tables["ensemble_weights"] = changed.model.tables["ensemble_weights"] * 2
    for teacher, inputs in (get_model_path("classify"), texts[1:]), (changed, texts):
        with pytest.raises(ZeroDivisionError):
            label_inputs("classify", [teacher], inputs)


def test_ensemble_averages_probabilities(get_model_path):
    def load_scaled_teacher(factor):
        teacher = nlpkit.load(get_model_path("classify"))
        teacher.model.tables["ensemble_weights"] = teacher.model.tables["ensemble_weights"] * factor
        return teacher

    texts, expected = map(list, zip(*create_examples("classify", 10), strict=True))
    weak_wrong_teacher = load_scaled_teacher(-0.05)
    assert label_inputs("classify", [weak_wrong_teacher], texts).targets != expected
    assert (
        label_inputs("classify", [weak_wrong_teacher] * 2 + [load_scaled_teacher(1)], texts).targets
        == expected
    )


def test_entity_types_are_matched_renamed_or_dropped(get_model_path):
    sentence, gold = ["Ada", "left", "Oslo", "."], [(["Tom", "left"], ["B-per", "O"])]
    with pytest.raises(NlpkitError, match=r"\['LOC', 'PER'\].*\['per'\]"):
        label_inputs("tag", [get_model_path("ner")], [sentence], gold)
    pseudo_labeled = label_inputs("tag", [get_model_path("ner")], [sentence], gold, LOC="O")
    assert pseudo_labeled.targets == [["B-per", "O", "O", "O"]]


def test_teachers_spans_are_well_formed():
    probabilities = np.array([[0.4, 0.0, 0.6], [0.0, 0.9, 0.1]])
    assert TagDistiller().decode_targets([probabilities], ["B-X", "I-X", "O"]) == [["B-X", "I-X"]]


def test_texts_that_overlap_the_references_are_removed():
    references = ["It 's a film that you will not soon forget , nor want to .", "Good."]
    copies = ["Critics say it's a film that you will not soon forget!", "good", ["GOOD", "!"]]
    assert remove_overlapping_texts([*copies, "A good film.", "A good film."], references) == [
        "A good film."
    ]


def test_augmentation_preserves_the_tag_of_each_word():
    corpus = read_corpus(get_task("tag").schema, create_examples("pos", 50))
    copies = TagDistiller().augment_inputs(corpus, seed=0)
    tagged_words = {
        pair
        for s in zip(corpus.inputs, corpus.targets, strict=True)
        for pair in zip(*s, strict=True)
    }
    assert copies != corpus.inputs
    for words, tags in zip(copies, corpus.targets, strict=True):
        assert tagged_words.issuperset(zip(words, tags, strict=True))


def test_hub_tagger_predicts_at_first_subwords_without_truncation(tmp_path):
    model = save_tiny_bert(tmp_path, "BertForTokenClassification", ["O", "B-PER", "I-PER"])
    short, long = HubTeacher(str(tmp_path), CPU).predict_probabilities(
        [["Oslo", "left"], ["Oslo"] * 30]
    )
    expected = model(torch.tensor([[2, 7, 8, 6, 3]])).logits.softmax(-1)[0, [1, 3]]
    assert np.array(short) == pytest.approx(expected.detach().numpy(), abs=1e-3)
    assert np.sum(long, axis=1) == pytest.approx(np.ones(30), abs=1e-3)


def test_hub_classifier_labels_take_the_case_of_the_gold_labels(tmp_path):
    model = save_tiny_bert(tmp_path, "BertForSequenceClassification", ["NEGATIVE", "POSITIVE"])
    expected_index = int(model(torch.tensor([[2, 5, 6, 3]])).logits.argmax())
    pseudo_labeled = label_inputs(
        "classify", [tmp_path], ["Ada left", "Oslo " * 40], create_examples("classify")
    )
    assert pseudo_labeled.targets[0] == ["negative", "positive"][expected_index]
    with pytest.raises(NlpkitError, match=r"SequenceClassification.*tag"):
        label_inputs("tag", [tmp_path], [["Ada"]])


def test_hub_translator_generates_targets(tmp_path):
    torch.manual_seed(0)
    sizes = {"d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    config = transformers.T5Config(vocab_size=len(SUBWORDS), decoder_start_token_id=0, **sizes)
    model = transformers.T5ForConditionalGeneration(config)
    model.generation_config.update(forced_bos_token_id=5, forced_eos_token_id=3, eos_token_id=5)
    model.save_pretrained(tmp_path)
    vocabulary = {subword: index for index, subword in enumerate(SUBWORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(tmp_path)
    assert label_inputs("translate", [tmp_path], ["Oslo left .", "left"]).targets == ["ada", "ada"]
