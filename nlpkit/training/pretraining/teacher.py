"""The hidden states of a Hugging Face encoder, averaged over each token and each segment."""

import string
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nlpkit.errors import UsageError
from nlpkit.inference.batching import Array
from nlpkit.training.hub import get_model_directory, load_pretrained
from nlpkit.training.pretraining.config import TeacherConfig
from nlpkit.training.pretraining.segments import Segments, concatenate_ranges
from nlpkit.training.progress import disable_warnings

_BATCH_TOKEN_COUNTS = {"cpu": 1024, "cuda": 32_768}
_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class TeacherStates(NamedTuple):
    tokens: Tensor  # [tokens, hidden_size]
    sentences: Tensor  # [segments, hidden_size]


class EncoderTeacher:
    def __init__(self, config: TeacherConfig, device: torch.device) -> None:
        directory, self.device = get_model_directory(config.name), device
        self.tokenizer = load_pretrained(config.name, directory, "AutoTokenizer")
        model_config = load_pretrained(config.name, directory, "AutoConfig")
        if model_config.is_encoder_decoder:
            raise UsageError(f"{config.name} is an encoder-decoder. Use an encoder, such as BERT.")
        depth = model_config.num_hidden_layers
        token_layer = config.token_layer or round(2 * depth / 3)
        is_sentence_encoder = (directory / "modules.json").exists()
        sentence_layer = config.sentence_layer or (depth if is_sentence_encoder else token_layer)
        self._layers = token_layer, sentence_layer
        if max(self._layers) > depth:
            raise UsageError(f"{config.name} has {depth} layers, so no layer {max(self._layers)}")
        # Some models reserve their first two positions for padding.
        self._max_piece_count = min(getattr(model_config, "max_position_embeddings", 512), 512) - 2
        with disable_warnings("transformers"):  # it would list every weight of the omitted layers
            self.model = load_pretrained(
                config.name,
                directory,
                "AutoModel",
                num_hidden_layers=max(self._layers),
                dtype=torch.float16 if device.type == "cuda" else torch.float32,
                use_safetensors=True,
            )
        self.model.to(device).eval()
        # bert-base-chinese keeps case, yet has no uppercase entries.
        self._needs_lowercase = self.tokenizer.unk_token in self.tokenizer.tokenize("The")

    def split_batches(self, segments: Segments, indices: Array) -> list[Array]:
        return segments.split_batches(indices, _BATCH_TOKEN_COUNTS[self.device.type])

    def iter_states(self, segments: Segments, indices: Array) -> Iterator[TeacherStates]:
        for batch in self.split_batches(segments, indices):
            yield self.compute_states(segments, batch)

    @torch.no_grad()
    def compute_states(self, segments: Segments, batch: Array) -> TeacherStates:
        texts = [segments.texts[index] for index in batch.tolist()]
        if self._needs_lowercase:
            texts = [text.translate(_ASCII_LOWERCASE) for text in texts]
        backend = self.tokenizer.backend_tokenizer
        backend.no_padding()
        backend.enable_truncation(self._max_piece_count)
        encodings = backend.encode_batch(texts)
        piece_counts = np.fromiter(map(len, encodings), np.int64)
        piece_ids = np.fromiter(chain.from_iterable(e.ids for e in encodings), np.int64)
        offsets = chain.from_iterable(chain.from_iterable(e.offsets for e in encodings))
        token_indices = segments.get_token_indices(batch)
        first_pieces, last_pieces = align_spans(
            segments.spans[token_indices],
            segments.get_lengths(batch),
            np.fromiter(offsets, np.int64).reshape(-1, 2),
            piece_counts,
        )
        token_states, sentence_states = self._run_model(piece_ids, piece_counts)
        ends = piece_counts.cumsum()
        return TeacherStates(
            _average_ranges(token_states, first_pieces, last_pieces + 1),
            _average_ranges(sentence_states, ends - piece_counts, ends),
        )

    def _run_model(self, piece_ids: Array, piece_counts: Array) -> Sequence[Tensor]:
        """Return the states [pieces, hidden_size] of the token layer and of the sentence layer."""
        order, starts = piece_counts.argsort(), piece_counts.cumsum() - piece_counts
        shape = len(piece_ids), self.model.config.hidden_size
        outputs = [torch.empty(shape, device=self.device) for _ in range(2)]
        # Texts of equal token count differ in piece count, so group them to limit the padding.
        length_classes = np.log(piece_counts[order]) // 0.3
        for rows in np.split(order, np.flatnonzero(np.diff(length_classes)) + 1):
            steps = np.arange(piece_counts[rows].max())
            mask = steps < piece_counts[rows, None]
            indices = (starts[rows, None] + steps)[mask]
            ids = np.full(mask.shape, self.tokenizer.pad_token_id or 0)
            ids[mask] = piece_ids[indices]
            arrays = ids, mask.astype(np.int64), indices, np.flatnonzero(mask)
            input_ids, attention_mask, targets, sources = (
                torch.from_numpy(array).to(self.device) for array in arrays
            )
            layers = self.model(input_ids, attention_mask, output_hidden_states=True).hidden_states
            for output, layer in zip(outputs, self._layers, strict=True):
                output[targets] = layers[layer].flatten(0, 1)[sources].float()
        return outputs


def align_spans(
    token_spans: Array, token_counts: Array, piece_spans: Array, piece_counts: Array
) -> tuple[Array, Array]:
    """Return the index of the first and of the last piece that overlaps each token.

    A token that the teacher's tokenizer drops or truncates gets the nearest preceding piece.
    """
    stride = max(token_spans.max(), piece_spans.max()) + 1
    text_offsets = stride * np.arange(len(token_counts))
    token_starts, token_ends = token_spans.T + text_offsets.repeat(token_counts)
    # Special tokens have the span (0, 0). Only the first of a text is kept, as a last resort.
    is_kept = piece_spans[:, 1] > 0
    is_kept[piece_counts.cumsum() - piece_counts] = True
    kept_indices = np.flatnonzero(is_kept)
    piece_starts, piece_ends = (piece_spans.T + text_offsets.repeat(piece_counts))[:, is_kept]
    last = piece_starts.searchsorted(token_ends) - 1
    first = np.minimum(piece_ends.searchsorted(token_starts, "right"), last)
    return kept_indices[first], kept_indices[last]


def _average_ranges(states: Tensor, starts: Array, ends: Array) -> Tensor:
    lengths = ends - starts
    indices, offsets = concatenate_ranges(starts, lengths), lengths.cumsum() - lengths
    return torch.nn.functional.embedding_bag(
        torch.from_numpy(indices).to(states.device),
        states,
        torch.from_numpy(offsets).to(states.device),
    )
