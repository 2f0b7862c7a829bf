"""A task that is defined in this file alone works everywhere that a built-in task does."""

import json
from typing import Annotated, ClassVar

import msgspec
import numpy as np
import pytest
from synthetic_data import TINY_SETTINGS, create_examples
from torch.nn.functional import poisson_nll_loss

import nlpkit
from nlpkit.corpus.schema import RegressionSchema
from nlpkit.errors import UsageError
from nlpkit.evaluation.metrics import score_values
from nlpkit.evaluation.predictions import Predictions
from nlpkit.inference.featurizers import create_featurizer
from nlpkit.inference.pipeline import Options, Pipeline, Result
from nlpkit.records import CommandSpec
from nlpkit.settings import create_defaults
from nlpkit.tasks import registry
from nlpkit.tasks.base import Task
from nlpkit.tasks.shared.pooled import build_pooled_network
from nlpkit.training.objectives import PooledObjective, ScheduleLimits
from nlpkit.training.preprocessing import build_vocabularies


class Count(Result, frozen=True):
    count: float


class CountOptions(Options, frozen=True):
    digits: Annotated[int, msgspec.Meta(ge=0, le=6, description="Decimal places.")] = 3


class CountPipeline(Pipeline[Count]):
    options_type = CountOptions

    def predict(self, items, options):
        sequences, counts = list(map(self.featurizer.tokenize_input, items)), np.zeros(len(items))
        for rows, _, (log_rates,) in self.encode_batches(sequences):
            counts[rows] = np.exp(log_rates[:, 0])
        return [Count(round(count, options.digits)) for count in counts.tolist()]


class CountTask(Task[Count]):
    """Poisson regression."""

    name = "count"
    schema = RegressionSchema()
    defaults: ClassVar = create_defaults("pooling", tokenizer="words", word_dropout_alpha=0)
    pipeline_type = CountPipeline
    command = CommandSpec("Predict a count for each text.")

    def format_result(self, result):
        return {"count": f"{result.count:g}"}

    def initialize_model(self, model, corpus):
        build_vocabularies(model, tokenize_corpus(model, corpus), ["word", "shape"])

    def build_network(self, model):
        return build_pooled_network(model, 1)

    def create_objective(self, model, network, corpus):
        limits = ScheduleLimits(base_epochs=5, epochs=(1, 10), batch_size=(16, 64))
        sequences, targets = tokenize_corpus(model, corpus), np.float32(corpus.targets)[:, None]
        return PooledObjective(model, network, sequences, limits, targets, poisson_nll_loss)

    def predict_corpus(self, pipeline, corpus):
        return Predictions(corpus, [result.count for result in pipeline.pipe(corpus.inputs)])

    def score_predictions(self, model, predictions):
        return score_values(predictions.corpus.targets, predictions.outputs)


def tokenize_corpus(model, corpus):
    return list(map(create_featurizer(model).tokenize_input, corpus.inputs))


def create_count_examples(seed):
    return [(text, 1 + text.count("very")) for text, _ in create_examples("classify", seed=seed)]


TEXTS = ["The film is great.", "My book is very very dull."]


@pytest.fixture(autouse=True)
def _register_count_task(monkeypatch):
    monkeypatch.setattr(registry, "_registered_tasks", {})  # restored after the test
    registry.register_task(CountTask())


def test_python_api(tmp_path):
    path = tmp_path / "count.nlpkit"
    pipeline = nlpkit.train(
        "count", create_count_examples(0), output=path, quiet=True, **TINY_SETTINGS
    )
    loaded = nlpkit.load(path)
    assert isinstance(loaded, CountPipeline)
    assert list(loaded.pipe(TEXTS)) == list(pipeline.pipe(TEXTS))
    assert [loaded(text, digits=0).count for text in TEXTS] == [1, 3]
    assert nlpkit.evaluate(path, create_count_examples(1)).score > 0.9
    with pytest.raises(UsageError, match=r"count.*beam"):
        nlpkit.train("count", create_count_examples(0), beam=2)


def test_command_line(run_cli, tmp_path):
    rows = (f"{text}\t{count}\n" for text, count in create_count_examples(0))
    (tmp_path / "counts.tsv").write_text("text\tvalue\n" + "".join(rows))
    settings = (f"--set={name}={value}" for name, value in TINY_SETTINGS.items())
    run_cli("train", "count", "counts.tsv", "-o", "count.nlpkit", *settings)
    evaluation = json.loads(run_cli("evaluate", "count.nlpkit", "counts.tsv", "--json").stdout)
    assert evaluation["score"] > 0.9

    command = ["count", "-m", "count.nlpkit", "--digits=0"]
    assert run_cli(*command, *TEXTS).stdout == "1\n3\n"
    assert json.loads(run_cli(*command, "--format=jsonl", stdin=TEXTS[1]).stdout) == {"count": 3}
    assert "--digits" in run_cli("count", "--digits=7", status=2).stderr
    assert CountTask.command.help in run_cli("--help").stdout
