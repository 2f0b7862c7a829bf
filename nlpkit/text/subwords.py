"""SentencePiece subwords."""

import io
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import sentencepiece

from nlpkit.text.privacy import remove_identifiers

UNK_ID, BOS_ID, EOS_ID = 0, 1, 2
FIRST_SYMBOL_ID = 3
_BYTE_PIECE_COUNT = 256
_MAX_TRAINING_TEXTS = 300_000
_MIN_PIECE_COUNT = 5  # a rarer piece could reveal a name from the training text


class SubwordTokenizer:
    """Converts text to piece ids and back, without normalizing it."""

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialized)

    @classmethod
    def train_model(
        cls,
        texts: Sequence[str],
        size: int,
        *,
        byte_fallback: bool = False,
        symbols: Sequence[str] = (),
    ) -> SubwordTokenizer:
        """Train a BPE model of at most `size` pieces, unless the alphabet alone needs more.

        With `byte_fallback`, characters absent from `texts` are encoded as bytes instead of UNK_ID.
        `symbols` are never merged, and have consecutive ids from FIRST_SYMBOL_ID.
        """
        alphabet = set().union(*texts)
        # SentencePiece's own sampling is not deterministic, and it skips long lines.
        sample = map(remove_identifiers, texts[:: len(texts) // _MAX_TRAINING_TEXTS + 1])
        chunks = [text[i : i + 1000] for text in sample for i in range(0, len(text), 1000)]
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*chunks, *sorted(alphabet)]),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, len(alphabet) * 3 // 2 + 8 + len(symbols))
            + _BYTE_PIECE_COUNT * byte_fallback,
            hard_vocab_limit=False,
            user_defined_symbols=list(symbols),
            character_coverage=1.0,
            byte_fallback=byte_fallback,
            normalization_rule_name="identity",  # NFKC would turn ，！？ into ASCII
            unk_piece="<nlpkit:unknown>",  # users' text may hold a literal <unk> or <s>
            bos_piece="<nlpkit:start>",
            eos_piece="<nlpkit:end>",
            split_by_unicode_script=not byte_fallback,
            max_sentencepiece_length=24,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())._remove_rare_pieces(list(set(chunks)))

    def _remove_rare_pieces(self, texts: list[str]) -> SubwordTokenizer:
        """Return a tokenizer without the merged pieces that are rare in the distinct `texts`."""
        from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

        final_counts = Counter(piece for text in texts for piece in self.get_pieces(text))
        counts: Counter[str] = Counter()
        for piece, count in final_counts.items():  # BPE reaches a piece through its substrings
            for start, end in combinations(range(len(piece) + 1), 2):
                counts[piece[start:end]] += count
        proto = ModelProto.FromString(self.serialized)
        entries = [
            entry
            for entry in proto.pieces
            if entry.type != entry.NORMAL
            or len(entry.piece) == 1
            or counts[entry.piece] >= _MIN_PIECE_COUNT
        ]
        del proto.pieces[:]
        proto.pieces.extend(entries)
        return SubwordTokenizer(proto.SerializeToString())

    def __len__(self) -> int:
        return len(self._processor)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._processor.encode(text)
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._processor.decode(list(ids))
        return text

    def get_pieces(self, text: str) -> list[str]:
        pieces: list[str] = self._processor.encode(text, out_type=str)
        return pieces


def normalize_target_text(text: str) -> str:
    """Normalize a decoder's target text: only NFC, and one space for each run of whitespace."""
    return unicodedata.normalize("NFC", " ".join(text.split())).encode(errors="replace").decode()
