"""Recipes: a public dataset, the settings that differ from the defaults, and a baseline."""

import logging
import random
import sys
from dataclasses import replace
from importlib.resources import files
from typing import Any

import msgspec

from nlpkit import api
from nlpkit.corpus.examples import Corpus
from nlpkit.datasets.catalog import Splits, get_dataset, load_dataset
from nlpkit.errors import UsageError, create_unknown_name_error
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.result import Evaluation
from nlpkit.files import is_stream, validate_output_path
from nlpkit.settings import read_config
from nlpkit.tasks.registry import get_task
from nlpkit.text.sentences import find_sentence_spans
from nlpkit.text.tokenizer import detokenize_cjk
from nlpkit.training.overlap import create_overlap_filter, remove_overlapping_texts
from nlpkit.training.pretraining.config import TeacherConfig


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of recipes/NAME.toml."""

    name: str
    dataset: str | None = None  # a catalog name; the long-memory experiment generates its data
    description: str = ""
    limits: str = ""  # the model's limitations, shown by `nlpkit info`
    extra: list[str] = []  # datasets whose training splits are added
    extra_dev: dict[str, int] = {}  # the number of dev examples to add, by dataset
    repeats: dict[str, int] = {}  # the number of copies of an extra dataset, if not 1
    tested_on: str | None = None  # a dataset whose test split is scored instead
    test_labels: dict[str, str] = {}  # from the classes of `tested_on` to the model's
    baseline: str | None = None
    preset: str | None = None
    base: str = "auto"
    vectors: str | None = None
    teacher: str | None = None
    teacher_labels: dict[str, str] = {}
    unlabelled: dict[str, int] = {}  # the number of sentences that the teacher labels, by dataset
    settings: dict[str, Any] = {}

    @property
    def summary(self) -> str:
        return self.description or get_dataset(self.dataset or "").description

    def __str__(self) -> str:
        fields: dict[str, str | None] = {"recipe": self.name, "about": self.summary}
        if self.dataset:
            dataset = get_dataset(self.dataset)
            fields |= {
                "task": dataset.task,
                "credit": dataset.credit,
                "licence": dataset.licence,
                "files": ", ".join(dataset.files),
                "from": dataset.url or "your own copy, under --data-dir or $NLPKIT_DATA",
            }
        fields |= {
            "preset": self.preset,
            "extra": ", ".join(self.extra),
            "base": None if self.base == "auto" else self.base,
            "vectors": self.vectors,
            "teacher": self.teacher,
            "unlabeled": ", ".join(f"{k} (up to {size:,})" for k, size in self.unlabelled.items()),
            "tested on": self.tested_on,
            "settings": " ".join(f"{k}={v}" for k, v in self.settings.items()) or "the defaults",
        }
        return "\n".join(f"{name:<10}{value}" for name, value in fields.items() if value)

    def run(
        self,
        settings: dict[str, Any],
        output: str | None = None,
        data_dir: str | None = None,
        **options: Any,
    ) -> Evaluation | None:
        """Train, save and score on the test split. Under torchrun, only rank 0 returns a score."""
        config = options.pop("config", None)
        overrides = ({} if config is None else read_config(config)) | settings
        config_preset = overrides.pop("preset", None)
        preset = options.pop("preset", None) or config_preset
        threads = options.get("threads") or 1
        if self.dataset is None:
            self._reject_options(data_dir=data_dir, preset=preset, **options)

            from nlpkit.visualization.long_memory import run_experiment

            return run_experiment(output, self.settings | overrides, threads)
        task, output = get_task(get_dataset(self.dataset).task), output or f"{self.name}.nlpkit"
        overrides = task.validate_settings(overrides)
        validate_output_path(output, [config, options.get("vectors")])

        from nlpkit.training.distributed import is_worker_process
        from nlpkit.training.environment import limit_thread_pools

        train, dev, test = self._load_splits(self.dataset, data_dir)
        # The user's preset overrides the recipe's settings; the recipe's own preset does not.
        preset_settings = {} if preset == self.preset else task.presets.get(str(preset), {})
        settings = {k: v for k, v in self.settings.items() if k not in preset_settings} | overrides
        options["vectors"] = options.get("vectors") or self.vectors
        if options.get("base", "auto") == "auto":
            options["base"] = self.base
        # A stream cannot be rewritten, so it receives the model once, with the test score.
        is_saved_once = is_stream(output) and not options.get("resume")
        pipeline = api.train(
            task.name,
            train,
            dev=dev,
            output=None if is_saved_once else output,
            preset=preset or self.preset,
            credit=self._get_credit(),
            teacher=self.teacher,
            teacher_labels=self.teacher_labels,
            unlabelled=self._load_unlabeled_texts(test, data_dir) or None,
            **options,
            **settings,
        )
        if is_worker_process():
            return None
        logging.getLogger("nlpkit").info("scoring the test split")
        evaluation = task.score_corpus(pipeline, test).with_interval()
        pipeline.model.metadata.scores["test"] = evaluation.to_dict()
        pipeline.save(output)
        if self.baseline is None:
            return evaluation
        from nlpkit.datasets.baselines import BASELINES

        predict = BASELINES[self.baseline]
        with limit_thread_pools(threads):
            result = task.score_predictions(pipeline.model, Predictions(test, predict(train, test)))
        return evaluation.with_details(baseline={"name": predict.__doc__, "score": result.score})

    def _reject_options(self, **options: Any) -> None:
        """A recipe without a dataset generates its data, and trains on the CPU without resuming."""
        for name in "data_dir", "preset", "vectors", "resume":
            if options.get(name):
                raise UsageError(f"the recipe {self.name} does not use --{name.replace('_', '-')}")
        if options.get("base", "auto") not in ("auto", "none"):
            raise UsageError(f"the recipe {self.name} does not use --base")
        if options.get("device") == "cuda":
            raise UsageError(f"the recipe {self.name} does not use --device cuda")

    def _load_splits(self, name: str, data_dir: str | None) -> Splits:
        """Extra examples that overlap dev or test text are excluded."""
        train, dev, test = load_dataset(name, data_dir)
        if self.tested_on:
            test = load_dataset(self.tested_on, data_dir).test
        if self.test_labels:
            test = replace(test, targets=[self.test_labels[label] for label in test.targets])
        for extra_name, size in self.extra_dev.items():
            extra_dev = load_dataset(extra_name, data_dir).dev
            assert dev and extra_dev
            dev += extra_dev.select(random.Random(0).sample(range(len(extra_dev)), size))
        for extra_name in self.extra:
            extra = load_dataset(extra_name, data_dir).train
            is_disjoint = create_overlap_filter([*test.inputs, *(dev.inputs if dev else [])])
            indices = [i for i, item in enumerate(extra.inputs) if is_disjoint(item)]
            train += extra.select(indices * self.repeats.get(extra_name, 1))
        return Splits(train, dev, test)

    def _get_credit(self) -> dict[str, str]:
        """Return the provenance to store in the model, with one line per dataset."""
        datasets = list(map(get_dataset, (self.dataset or "", *self.extra, *self.unlabelled)))
        notes = [""] * (1 + len(self.extra)) + [", model-labelled"] * len(self.unlabelled)
        fields = {
            "about": self.description,
            "corpus": "\n".join(
                f"{dataset.name}{note}: {dataset.description}"
                for dataset, note in zip(datasets, notes, strict=True)
            ),
            "credit": "\n".join(f"{dataset.name}: {dataset.credit}" for dataset in datasets),
            "licence": "\n".join(f"{dataset.name}: {dataset.licence}" for dataset in datasets),
            "tested on": self.tested_on and get_dataset(self.tested_on).description,
            "limits": self.limits,
        }
        return {name: value for name, value in fields.items() if value}

    def _load_unlabeled_texts(self, test: Corpus, data_dir: str | None) -> list[str]:
        """Exclude test text, which only the recipe knows. Training excludes dev text itself."""
        selected = []
        for name, size in self.unlabelled.items():
            inputs = load_dataset(name, data_dir).train.inputs
            texts = (item if isinstance(item, str) else " ".join(item) for item in inputs)
            lines = (line for text in texts for line in text.splitlines())
            sentences = [line[a:b] for line in lines for a, b in find_sentence_spans(line)]
            sentences = remove_overlapping_texts(sentences, test.inputs)
            random.Random(0).shuffle(sentences)  # a smaller size is a prefix of a larger one
            selected += sentences[:size]
        return selected


class PretrainingRecipe(Recipe, frozen=True):
    """Pretrains a base on the inputs of the training splits of `dataset` and `extra`."""

    teachers: list[TeacherConfig] = []  # their probes are datasets too
    excluded: list[str] = []  # datasets whose dev and test text is removed from the probes' data
    max_probe_size: int = sys.maxsize  # examples per probe
    stride: int = 1  # every nth passage of the other datasets is used

    def __str__(self) -> str:
        lines = [
            f"teacher   {c.name}; probes: {', '.join(c.probes) or 'none'}" for c in self.teachers
        ]
        return "\n".join([super().__str__(), *lines])

    def run(
        self,
        settings: dict[str, Any],
        output: str | None = None,
        data_dir: str | None = None,
        **options: Any,
    ) -> None:
        for name in "config", "preset", "vectors", "base":
            if options.pop(name, None) not in (None, "auto"):
                raise UsageError(f"the recipe {self.name} does not use --{name}")
        probe_names = [name for config in self.teachers for name in config.probes]
        text_names = [self.dataset or "", *self.extra]
        splits = [load_dataset(name, data_dir) for name in self.excluded]
        held_out = [item for _, dev, test in splits for s in (dev, test) if s for item in s.inputs]
        is_disjoint, corpora = create_overlap_filter(held_out), {}
        for name in dict.fromkeys(text_names + probe_names):
            corpus, stride = load_dataset(name, data_dir).train, self.stride
            if name in probe_names:
                corpus = corpus.select(i for i, x in enumerate(corpus.inputs) if is_disjoint(x))
                stride = len(corpus) // self.max_probe_size + 1
            corpora[name] = corpus.select(range(0, len(corpus), stride))
        join = detokenize_cjk if self.settings.get("tokenizer") == "characters" else " ".join
        inputs = (item for name in text_names for item in corpora[name].inputs)
        api.pretrain(
            [item if isinstance(item, str) else join(item) for item in inputs],
            teacher=msgspec.to_builtins(self.teachers),
            probes={name: (get_dataset(name).task, corpora[name]) for name in probe_names},
            output=output or f"{self.name}.nlpkit",
            credit=msgspec.structs.replace(self, extra=list(corpora)[1:])._get_credit(),
            **options,
            **self.settings | settings,
        )


def get_recipe_names() -> list[str]:
    names = (file.name for file in files("nlpkit.recipes").iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def load_recipe(name: str) -> Recipe:
    if name not in get_recipe_names():
        raise create_unknown_name_error("recipe", name, get_recipe_names())
    fields = msgspec.toml.decode((files("nlpkit.recipes") / f"{name}.toml").read_bytes())
    return msgspec.convert(
        {"name": name, **fields}, PretrainingRecipe if "teachers" in fields else Recipe
    )
