"""The states that a tagger decodes over, and the valid transitions between them.

Entities are decoded as BIOES. A tagger that also segments words pairs each tag with a character's
position in its word: B, I, E or S.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from nlpkit.inference.batching import Array
from nlpkit.inference.model import ModelMetadata
from nlpkit.text.tag_schemes import to_bioes

_IOB2_PREFIXES = {"E": "I", "S": "B"}


class TagSet:
    def __init__(self, metadata: ModelMetadata) -> None:
        self.has_spans = has_spans = metadata.has_span_labels
        names = metadata.labels
        if has_spans:
            suffixes = [f"-{label}" if label else "" for label in metadata.labels]
            names = ["O", *(prefix + suffix for suffix, prefix in product(suffixes, "BIES"))]
        states = list(product(names, "BIES" if metadata.predicts_word_boundaries else "S"))
        self._ids = {state: index for index, state in enumerate(states)}

        tags = np.array([tag for tag, _ in states], dtype=object)
        prefixes = [tag[0] if has_spans else "O" for tag in tags]
        same_type = _compare_pairs([tag[1:] if has_spans else "" for tag in tags])
        self.starts_word = np.array([position in "BS" for _, position in states])
        ends_word = np.array([position in "ES" for _, position in states])
        self.starts_span = self.starts_word & np.array([prefix in "BSO" for prefix in prefixes])
        self.ends_span = ends_span = ends_word & np.array([prefix in "ESO" for prefix in prefixes])

        within_word = np.outer(~ends_word, ~self.starts_word) & _compare_pairs(tags)
        within_span = np.outer(ends_word & ~ends_span, self.starts_word & ~self.starts_span)
        between_spans = np.outer(ends_span, self.starts_span)
        is_valid = np.zeros((len(states) + 1,) * 2, dtype=bool)
        is_valid[:-1, :-1] = within_word | (within_span & same_type) | between_spans
        is_valid[-1, :-1], is_valid[:-1, -1] = self.starts_span, ends_span
        self.constraints = np.where(is_valid, 0, -np.inf).astype(np.float32)
        self.is_entity = (tags != "O") & has_spans
        # [states, states]: whether two states differ only in their word boundaries.
        self.is_equivalent = same_type & _compare_pairs(tags == "O")
        self.is_equivalent &= _compare_pairs(self.starts_span) & _compare_pairs(ends_span)
        iob2_tags = [_IOB2_PREFIXES.get(tag[0], tag[0]) + tag[1:] for tag in tags]
        self.tags = np.array(iob2_tags, dtype=object) if has_spans else tags  # as output

    def __len__(self) -> int:
        return len(self._ids)

    def encode(self, tags: Sequence[str], word_lengths: Sequence[int]) -> list[int]:
        """Return the state of each step, for words with `tags` and `word_lengths` in steps."""
        tags = to_bioes(tags) if self.has_spans else tags
        return [
            self._ids[tag, position]
            for tag, length in zip(tags, word_lengths, strict=True)
            for position in ("S" if length == 1 else "B" + "I" * (length - 2) + "E")
        ]


def _compare_pairs(values: Sequence[str] | Array) -> Array:
    matrix: Array = np.equal.outer(*[np.array(values, dtype=object)] * 2)
    return matrix
