"""Teachers, and how their predictions become training examples: classes, tags or output texts."""

import hashlib
import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar

import msgspec
import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.inference.batching import Array
from nlpkit.inference.crf import decode_viterbi
from nlpkit.text.sentences import find_sentence_spans
from nlpkit.text.tag_schemes import detect_scheme, to_iob2
from nlpkit.text.tokenizer import compute_cjk_ratio, tokenize_words

_SUBSTITUTION_RATE = 0.2

Examples = tuple[list[Any], list[Any]]  # inputs and targets


class Teacher:
    name: str  # stored in the student model, so never a path
    labels: list[str]  # classes or IOB2 tags, in the order of the probabilities
    fingerprint: str  # changes whenever the predictions might


class NlpkitTeacher(Teacher):
    def __init__(self, pipeline: Any, name: str) -> None:
        self.name, self.pipeline, model = name, pipeline, pipeline.model
        self.labels = getattr(pipeline, "tag_names", model.metadata.labels)
        digest = hashlib.sha256(msgspec.json.encode([model.settings, model.vocabularies]))
        for _, array in sorted((model.weights | model.tables).items()):
            digest.update(array.tobytes())
        self.fingerprint = digest.hexdigest()


class Distiller(ABC):
    hub_head: ClassVar[str]  # the suffix of a suitable teacher's `AutoModelFor...` class

    def prepare_inputs(self, texts: list[str], teacher: Teacher) -> list[Any]:
        return texts

    @abstractmethod
    def augment_inputs(self, corpus: Corpus, seed: int) -> list[Any]:
        """Return the inputs to label when there is no unlabeled text."""

    @abstractmethod
    def predict_batch(self, teacher: Any, inputs: list[Any]) -> list[Any]:
        """Return one JSON-serializable prediction per input."""

    def get_label_types(self, labels: list[str]) -> set[str]:
        """Return the classes, plain tags or entity types among `labels`."""
        return set(labels)

    def match_labels(
        self, teachers: Sequence[Teacher], label_map: Mapping[str, str], gold: Corpus | None
    ) -> list[list[str]]:
        """Return each teacher's labels under the names that `gold` uses."""
        return []

    @abstractmethod
    def combine_predictions(
        self, inputs: list[Any], predictions: Iterable[list[Any]], labels: list[list[str]]
    ) -> Examples:
        """`predictions` and `labels` have one list per teacher."""


class SequenceDistiller(Distiller):
    """Sequence-level distillation: each teacher's output is a separate example."""

    hub_head = "Seq2SeqLM"

    def augment_inputs(self, corpus: Corpus, seed: int) -> list[Any]:
        return corpus.inputs  # a teacher's outputs are easier to learn than the references

    def predict_batch(self, teacher: Any, inputs: list[Any]) -> list[Any]:
        if isinstance(teacher, NlpkitTeacher):
            return [result.translation for result in teacher.pipeline.pipe(inputs, min_score=0)]
        return list(teacher.generate_texts(inputs))

    def combine_predictions(
        self, inputs: list[Any], predictions: Iterable[list[Any]], labels: list[list[str]]
    ) -> Examples:
        pairs = chain.from_iterable(zip(inputs, outputs, strict=True) for outputs in predictions)
        distinct = [pair for pair in dict.fromkeys(pairs) if pair[1].strip()]
        return [source for source, _ in distinct], [target for _, target in distinct]


class ClassDistiller(Distiller):
    """The target is the most probable label under the teachers' summed probabilities."""

    hub_head = "SequenceClassification"

    def augment_inputs(self, corpus: Corpus, seed: int) -> list[Any]:
        """Crop each text to at least a third of its words."""
        rng, crops = random.Random(seed), []
        separator = " " * (compute_cjk_ratio(corpus.inputs[:1000]) < 0.5)
        for words in filter(None, map(tokenize_words, corpus.inputs)):
            length = rng.randint((len(words) + 2) // 3, len(words))
            start = rng.randint(0, len(words) - length)
            crops.append(separator.join(words[start : start + length]))
        return crops

    def predict_batch(self, teacher: Any, inputs: list[Any]) -> list[Any]:
        if isinstance(teacher, NlpkitTeacher):
            results, labels = teacher.pipeline.pipe(inputs), teacher.pipeline.labels
            return [[result.scores.get(label, 0) for label in labels] for result in results]
        return list(teacher.predict_probabilities(inputs))

    def match_labels(
        self, teachers: Sequence[Teacher], label_map: Mapping[str, str], gold: Corpus | None
    ) -> list[list[str]]:
        """Case is ignored. Without `gold`, the first teacher's labels are the reference."""
        models = (t.pipeline.model for t in teachers if isinstance(t, NlpkitTeacher))
        if (gold and gold.is_multi_label) or any(model.metadata.is_multi_label for model in models):
            raise UsageError("--teacher does not support multi-label data or a multi-label teacher")
        renamed = [self._rename_labels(teacher.labels, label_map) for teacher in teachers]
        reference_name, reference = f"the teacher {teachers[0].name}", renamed[0]
        if gold:
            targets = ([target] if isinstance(target, str) else target for target in gold.targets)
            reference_name, reference = gold.name, sorted(set(chain.from_iterable(targets)))
        expected = self.get_label_types(reference)
        spellings = {name.casefold(): name for name in expected}
        for index, teacher in enumerate(teachers):
            actual = self.get_label_types(renamed[index])
            respelled = {name: spellings.get(name.casefold(), name) for name in actual - expected}
            renamed[index] = self._rename_labels(renamed[index], respelled)
            if self.get_label_types(renamed[index]) != expected:
                raise NlpkitError(
                    f"the teacher {teacher.name} has the labels {sorted(actual)}, but "
                    f"{reference_name} has {sorted(expected)}. Rename one with --teacher-label "
                    "THEIRS=OURS, or drop an entity type with THEIRS=O."
                )
        return renamed

    def combine_predictions(
        self, inputs: list[Any], predictions: Iterable[list[Any]], labels: list[list[str]]
    ) -> Examples:
        all_labels = sorted(set(chain.from_iterable(labels)))
        totals: list[Any] = [0] * len(inputs)
        for outputs, teacher_labels in zip(predictions, labels, strict=True):
            projection = np.equal.outer(teacher_labels, all_labels).astype(np.float32)
            totals = [total + p @ projection for total, p in zip(totals, outputs, strict=True)]
        return inputs, self.decode_targets(totals, all_labels)

    def decode_targets(self, probabilities: list[Array], labels: list[str]) -> list[Any]:
        return [np.take(labels, scores.argmax(-1)).tolist() for scores in probabilities]

    def _rename_labels(self, labels: list[str], label_map: Mapping[str, str]) -> list[str]:
        return [label_map.get(label, label) for label in labels]


class TagDistiller(ClassDistiller):
    """Classifies each word. Span tags are renamed by entity type, and decoded as valid spans."""

    hub_head = "TokenClassification"

    def prepare_inputs(self, texts: list[str], teacher: Teacher) -> list[Any]:
        pipeline = teacher.pipeline if isinstance(teacher, NlpkitTeacher) else None
        if pipeline and pipeline.model.metadata.predicts_word_boundaries:
            sentences = chain.from_iterable(document.sentences for document in pipeline.pipe(texts))
            return [[token.text for token in tokens] for tokens in sentences]
        return [tokenize_words(text[a:b]) for text in texts for a, b in find_sentence_spans(text)]

    def augment_inputs(self, corpus: Corpus, seed: int) -> list[Any]:
        """Substitute words with others that have the same tag."""
        rng, words_by_tag = random.Random(seed), defaultdict(list)
        for word, tag in zip(chain(*corpus.inputs), chain(*corpus.targets), strict=True):
            words_by_tag[tag].append(word)
        return [
            [
                rng.choice(words_by_tag[tag]) if rng.random() < _SUBSTITUTION_RATE else word
                for word, tag in zip(words, tags, strict=True)
            ]
            for words, tags in zip(corpus.inputs, corpus.targets, strict=True)
        ]

    def predict_batch(self, teacher: Any, inputs: list[Any]) -> list[Any]:
        if isinstance(teacher, NlpkitTeacher):
            return [p.round(4).tolist() for p in teacher.pipeline.compute_tag_probabilities(inputs)]
        return list(teacher.predict_probabilities(inputs))

    def get_label_types(self, labels: list[str]) -> set[str]:
        return {tag[2:] for tag in labels if tag != "O"} if detect_scheme([labels]) else set(labels)

    def decode_targets(self, probabilities: list[Array], labels: list[str]) -> list[Any]:
        """An I- tag must follow its own entity type, unless that type has no B- tag."""
        if not detect_scheme([labels]):
            return super().decode_targets(probabilities, labels)
        states = [*labels, "O"]
        can_start = np.array([tag[0] != "I" or f"B{tag[1:]}" not in labels for tag in states])
        types = [tag if tag == "O" else tag[1:] for tag in states]
        constraints = np.where(can_start | np.equal.outer(types, types), 0, -np.inf)
        emissions = (np.log(scores[:, None] + 1e-6) for scores in probabilities)
        paths = (
            decode_viterbi(scores, constraints, np.array([len(scores)])) for scores in emissions
        )
        return [to_iob2(np.take(labels, path[:, 0]).tolist()) for path in paths]

    def _rename_labels(self, labels: list[str], label_map: Mapping[str, str]) -> list[str]:
        if not detect_scheme([labels]):
            return super()._rename_labels(labels, label_map)
        types = ["O" if tag == "O" else label_map.get(tag[2:], tag[2:]) for tag in labels]
        return ["O" if t == "O" else tag[:2] + t for tag, t in zip(labels, types, strict=True)]
