"""A Hugging Face model's files, and its input embeddings with tokens in WordPiece notation."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from safetensors import SafetensorError, safe_open

from nlpkit.corpus.lines import read_lines
from nlpkit.errors import NlpkitError
from nlpkit.inference.batching import Array
from nlpkit.text.tokenizer import compute_cjk_ratio

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when huggingface_hub is imported

# Only data: no pickled weights, and none of the repository's code.
_PATTERNS = ["*.json", "*.txt", "*.spm", "*.model", "model.safetensors", "model*-of-*.safetensors"]
_EMBEDDING_SUFFIXES = (
    "word_embeddings.weight",
    "tok_embeddings.weight",
    "wte.weight",
    "embed_tokens.weight",
    "shared.weight",
)
# Byte-level BPE writes a printable Latin-1 byte as itself, and the others from U+0100 upward.
_ESCAPED_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_LEVEL_TO_LATIN_1 = dict(enumerate(_ESCAPED_BYTES, start=0x100))


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]  # tensor name to file name


def get_model_directory(name: str) -> Path:
    """Return the directory `name` if it exists, or else the cached download of the model `name`."""
    directory = Path(name)
    if not directory.is_dir():
        from huggingface_hub import snapshot_download

        try:
            location = snapshot_download(name, allow_patterns=_PATTERNS, ignore_patterns="*/*")
            directory = Path(location)
        except Exception as error:  # its HTTP and Xet clients' errors have no narrower base
            raise NlpkitError(
                f"{name} is not a local path, and could not be fetched from Hugging Face "
                f"({type(error).__name__}). Check the name and the connection."
            ) from None
    for path in _list_weight_files(directory):
        if not path.is_file():
            raise NlpkitError(f"{name} has no {path.name}. nlpkit reads only safetensors weights.")
    return directory


def load_pretrained(name: str, directory: Path, class_name: str, **options: Any) -> Any:
    """Return `transformers.<class_name>.from_pretrained(directory)`. `name` is for messages."""
    try:
        import transformers
    except ImportError:
        raise NlpkitError('a Hugging Face teacher needs `pip install ".[teachers]"`') from None
    try:
        loader = getattr(transformers, class_name)
        return loader.from_pretrained(directory, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise NlpkitError(f"cannot load {name}: {str(error).splitlines()[0]}") from None


def _list_weight_files(directory: Path) -> list[Path]:
    """Return the path of model.safetensors or, for a sharded checkpoint, those of its shards."""
    single_path = directory / "model.safetensors"
    index_path = directory / "model.safetensors.index.json"
    if single_path.is_file() or not index_path.is_file():
        return [single_path]
    shard_names = set(_read_json(index_path, _ShardIndex).weight_map.values())
    return [directory / shard_name for shard_name in sorted(shard_names)]


def _read_json[Schema](path: Path, schema: type[Schema]) -> Schema:
    try:
        return msgspec.json.decode(path.read_bytes(), type=schema)
    except (OSError, ValueError) as error:
        raise NlpkitError(f"cannot read {path}: {error}") from None


class VectorSource(NamedTuple):
    name: str
    rows: Iterable[tuple[str, Array]]  # (entry, vector), in descending order of priority
    strips_accents: bool = False


class _TokenizerModel(msgspec.Struct):
    vocab: dict[str, int] | list[tuple[str, float]]  # Unigram lists (token, score) in id order


class _TokenizerFile(msgspec.Struct):
    model: _TokenizerModel
    normalizer: dict[str, Any] | None = None


class _TokenizerConfig(msgspec.Struct):
    do_lower_case: bool = False
    strip_accents: bool | None = None


def read_hub_embeddings(name: str, prefers_characters: bool) -> VectorSource:
    """With `prefers_characters`, single characters precede SentencePiece's or BPE's other rows."""
    directory = get_model_directory(name)
    token_ids, strips_accents = _read_tokenizer(directory, name)
    table = _read_embedding_table(directory, name)
    tokens = sorted(token_ids, key=token_ids.__getitem__)
    rows = [(t, table[token_ids[t]]) for t in tokens if 0 <= token_ids[t] < len(table)]
    marker = max(("##", "▁", "Ġ"), key=lambda m: sum(t != m and t.startswith(m) for t in tokens))
    if marker != "##":
        rows = list(_convert_to_wordpiece(dict(_decode_tokens(rows, marker))))
        if prefers_characters:  # SentencePiece gives most Han characters its highest ids
            rows.sort(key=lambda row: len(row[0]) > 1)
    source_name = directory.resolve().name if Path(name).is_dir() else name  # never a path
    return VectorSource(source_name, rows, strips_accents)


def _read_tokenizer(directory: Path, name: str) -> tuple[dict[str, int], bool]:
    """Return the id of each token, and whether the tokenizer strips accents."""
    if (path := directory / "tokenizer.json").is_file():
        tokenizer = _read_json(path, _TokenizerFile)
        vocabulary = tokenizer.model.vocab
        if isinstance(vocabulary, list):
            vocabulary = {token: index for index, (token, _) in enumerate(vocabulary)}
        return vocabulary, _has_accent_stripping(tokenizer.normalizer or {})
    if (path := directory / "vocab.json").is_file():
        return _read_json(path, dict[str, int]), False
    if not (path := directory / "vocab.txt").is_file():
        raise NlpkitError(
            f"{name} has no tokenizer.json, vocab.json or vocab.txt. Check --vectors."
        )
    normalizer = {}
    if (config_path := directory / "tokenizer_config.json").is_file():
        config = _read_json(config_path, _TokenizerConfig)
        normalizer = {"lowercase": config.do_lower_case, "strip_accents": config.strip_accents}
    token_ids = {token: index for index, token in enumerate(read_lines(path))}
    return token_ids, _has_accent_stripping(normalizer)


def _has_accent_stripping(normalizer: dict[str, Any]) -> bool:
    if normalizer.get("type") == "Sequence":
        return any(map(_has_accent_stripping, normalizer.get("normalizers", [])))
    if normalizer.get("strip_accents") is not None:
        return bool(normalizer["strip_accents"])
    # In BertNormalizer, a null strip_accents takes the value of lowercase.
    return normalizer.get("type") == "StripAccents" or bool(normalizer.get("lowercase"))


def _read_embedding_table(directory: Path, name: str) -> Array:
    for path in _list_weight_files(directory):
        try:
            with safe_open(path, "pt") as weights:  # numpy has no bfloat16
                for key in weights.keys():  # noqa: SIM118
                    if key.endswith(_EMBEDDING_SUFFIXES):
                        table: Array = weights.get_tensor(key).float().numpy()
                        return table
        except (OSError, SafetensorError) as error:
            raise NlpkitError(f"cannot read {path}: {error}") from None
    raise NlpkitError(f"{name} has no table of input embeddings. Check --vectors.")


def _decode_tokens(rows: list[tuple[str, Array]], marker: str) -> Iterator[tuple[str, Array]]:
    """Yield each token as plain text, in which a leading space marks the start of a word."""
    for token, vector in rows:
        if marker == "▁":
            yield token.replace(marker, " "), vector
            continue
        with suppress(UnicodeError):  # the token holds an incomplete UTF-8 sequence
            yield token.translate(_BYTE_LEVEL_TO_LATIN_1).encode("latin-1").decode(), vector


def _convert_to_wordpiece(vectors: dict[str, Array]) -> Iterator[tuple[str, Array]]:
    """A token without a leading space continues a word, and some of them also start one."""
    for token, vector in vectors.items():
        if not (text := token.removeprefix(" ")) or text.isspace():
            continue
        has_no_space = _has_no_leading_space(text[0])
        if text != token:
            if not (has_no_space and text in vectors):
                yield text, vector
            continue
        if has_no_space or (len(text) == 1 and f" {text}" not in vectors):
            yield text, vector
        yield f"##{text}", vector


@cache
def _has_no_leading_space(character: str) -> bool:
    """Return whether `character` usually has no space before it: Han, kana or punctuation."""
    return not character.isalnum() or compute_cjk_ratio([character]) > 0
