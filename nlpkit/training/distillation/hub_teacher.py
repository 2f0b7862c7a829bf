"""A Hugging Face model as a teacher. Requires the extra `teachers`."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nlpkit.errors import NlpkitError
from nlpkit.inference.batching import batch_by_length, get_lengths
from nlpkit.text.tokenizer import normalize_text
from nlpkit.training.distillation.distiller import Teacher
from nlpkit.training.environment import has_fast_bfloat16
from nlpkit.training.hub import get_model_directory, load_pretrained

_MAX_LENGTH = 512
_BATCH_TOKEN_COUNT = 2048
_CACHE_VERSION = 2  # increment when a change here alters predictions, to invalidate cached ones


class HubTeacher(Teacher):
    def __init__(self, name: str, device: torch.device) -> None:
        self._directory, self._device = get_model_directory(name), device
        self.name = Path(name).resolve().name if Path(name).is_dir() else name
        config = self._load_pretrained("AutoConfig")
        self.head = _get_head_name(config)
        self.labels = [config.id2label[index] for index in range(config.num_labels)]
        # Some models reserve their first two positions for padding.
        max_positions = getattr(config, "max_position_embeddings", _MAX_LENGTH)
        self._max_length = min(_MAX_LENGTH, max_positions - 2)
        files = sorted(path for path in self._directory.iterdir() if path.is_file())
        file_stats = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]
        self.fingerprint = repr((_CACHE_VERSION, file_stats))

    @torch.no_grad()
    def predict_probabilities(self, inputs: list[Any]) -> list[Any]:
        """Return [labels] per text or, for token classification, [words, labels] per sentence."""
        is_tagger = self.head == "TokenClassification"
        # A long input overflows into further windows, so nothing is truncated.
        windows = self._tokenizer(
            [list(map(normalize_text, x)) if is_tagger else normalize_text(x) for x in inputs],
            is_split_into_words=is_tagger,
            truncation=True,
            max_length=self._max_length,
            return_overflowing_tokens=True,
        )
        sums = [np.zeros((len(item),) * is_tagger + (len(self.labels),)) for item in inputs]
        for rows, batch in self._iter_batches(windows["input_ids"]):
            outputs = self._model(**batch).logits.float().softmax(-1).cpu().numpy()
            for row, probabilities in zip(rows, outputs, strict=True):
                total = sums[windows["overflow_to_sample_mapping"][row]]
                if is_tagger:  # these models are trained to tag a word at its first subword
                    word_ids = list(enumerate(windows.word_ids(row)))
                    first_indices = {word: i for i, word in word_ids[::-1] if word is not None}
                    total[list(first_indices)] += probabilities[list(first_indices.values())]
                else:
                    total += probabilities * len(windows["input_ids"][row])
        return [(s / s.sum(-1, keepdims=True).clip(1e-9)).round(4).tolist() for s in sums]

    @torch.no_grad()
    def generate_texts(self, texts: list[str]) -> list[str]:
        token_ids = self._tokenizer(texts)["input_ids"]
        if (length := max(map(len, token_ids))) > self._max_length:
            raise NlpkitError(f"a text of {length} subwords is too long for {self.name}. Split it.")
        outputs = [""] * len(texts)
        for rows, batch in self._iter_batches(token_ids):
            generated = self._model.generate(**batch, do_sample=False, max_length=self._max_length)
            for row, output_ids in zip(rows, generated, strict=True):
                outputs[row] = self._tokenizer.decode(output_ids, skip_special_tokens=True)
        return outputs

    @cached_property
    def _tokenizer(self) -> Any:
        # Byte-level tokenizers need True for split words. An explicit False is not the default:
        # it removes the word markers from SentencePiece input.
        options = {"add_prefix_space": True} if self.head == "TokenClassification" else {}
        return self._load_pretrained("AutoTokenizer", **options)

    @cached_property
    def _model(self) -> Any:  # not loaded if every prediction is cached
        dtype = torch.bfloat16 if has_fast_bfloat16(self._device) else torch.float32
        model = self._load_pretrained(f"AutoModelFor{self.head}", use_safetensors=True, dtype=dtype)
        return model.to(self._device).eval()

    def _load_pretrained(self, class_name: str, **options: Any) -> Any:
        return load_pretrained(self.name, self._directory, class_name, **options)

    def _iter_batches(self, token_ids: list[list[int]]) -> Iterator[tuple[list[int], Any]]:
        lengths = get_lengths(token_ids)
        for rows in batch_by_length(lengths.argsort(), lengths, _BATCH_TOKEN_COUNT, len(lengths)):
            inputs = {"input_ids": [token_ids[row] for row in rows]}
            padded = self._tokenizer.pad(inputs, padding_side="right", return_tensors="pt")
            yield rows.tolist(), padded.to(self._device)


def _get_head_name(config: Any) -> str:
    """Return the suffix of the model's `AutoModelFor...` class."""
    architecture = "".join(config.architectures or [])
    for head in "TokenClassification", "SequenceClassification":
        if f"For{head}" in architecture:
            return head
    return "Seq2SeqLM" if config.is_encoder_decoder else architecture or "no task"
