"""Adapters for torchtext 0.6.0, the extra `nlpkit[torchtext]`. No other module imports it."""

from collections import Counter
from typing import Any

from nlpkit.errors import NlpkitError, create_unknown_name_error
from nlpkit.files import get_cache_directory
from nlpkit.text.vocabulary import Vocabulary

try:
    from torchtext import vocab
except ImportError, OSError:  # later releases fail to load their compiled library
    raise NlpkitError('torchtext 0.6.0 is required: run pip install ".[torchtext]"') from None

_UNK_TOKEN = "<unk>"


def load_named_vectors(name: str) -> Any:
    """Load torchtext's vectors by `name`, such as glove.6B.100d, downloading them to the cache."""
    if name not in vocab.pretrained_aliases:
        valid_names = set(vocab.pretrained_aliases) - {"charngram.100d"}
        raise create_unknown_name_error("vectors", name, valid_names)
    cache = get_cache_directory() / "vectors"
    try:
        return vocab.pretrained_aliases[name](cache=str(cache))
    except OSError as error:
        raise NlpkitError(
            f"cannot download {name} ({error}). Retry, or pass a local file to --vectors."
        ) from None


def to_torchtext(vocabulary: Vocabulary) -> Any:
    """Return a torchtext Vocab with the same ids as `vocabulary`. The id of <unk> is 0."""
    converted = vocab.Vocab(Counter(), specials=[_UNK_TOKEN])
    converted.itos += vocabulary.entries
    converted.stoi.update(zip(vocabulary.entries, range(1, len(vocabulary)), strict=True))
    return converted


def from_torchtext(source: Any) -> Vocabulary:
    """Convert a torchtext Vocab, dropping <unk>. Ids are preserved if <unk> has the id 0."""
    entries = list(source.itos)
    if _UNK_TOKEN in entries:
        entries.remove(_UNK_TOKEN)
    return Vocabulary(entries)
