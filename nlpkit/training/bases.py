"""Choosing the base encoder of a run, and the settings that follow from it."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import UsageError
from nlpkit.inference.bundled import get_bundled_path
from nlpkit.inference.model import Model
from nlpkit.inference.model_file import load_model
from nlpkit.settings import Settings
from nlpkit.text.base_features import BASE_PIECES, fold_case
from nlpkit.text.tokenizer import compute_cjk_ratio, tokenize_words
from nlpkit.training.preprocessing import sample_texts
from nlpkit.training.progress import logger
from nlpkit.training.request import TrainingRequest

# A fine-tuned model has the base's value of each of these settings.
_INHERITED_SETTINGS = (
    *("cell", "nonlinearity", "bidirectional", "layers", "hidden_size", "embedding_size"),
    *("skip_connections", "tokenizer", "vector_size"),
)
_SCRATCH_SETTINGS = ("init", "pooling")  # they describe parts that a base replaces
# By bundled base: the fraction of words that must be among its most frequent entries, and the
# count of those entries. Rarer entries include foreign words, so they identify no language.
_COVERAGE_LIMITS = {"en-base": (0.55, 8000), "zh-base": (0.75, 2500)}
_MAX_AUTO_TOKEN_COUNT = 100_000  # on more, a base takes minutes, and its gain is not measured


class Base(NamedTuple):
    name: str  # stored in the fine-tuned model, so never a path
    model: Model

    def create_settings(self, request: TrainingRequest) -> Settings:
        """Return the request's settings, with this architecture and the fine-tuning defaults."""
        defaults = request.task.base_defaults or {}
        values = {name: defaults[name] for name in defaults if name not in request.overrides}
        values |= {name: getattr(self.model.settings, name) for name in _INHERITED_SETTINGS}
        return replace(request.settings, **values)


def validate_base(request: TrainingRequest) -> None:
    """Raise UsageError if the base encoder that the user chose cannot serve the request."""
    if request.base_model is None:
        return
    if request.task.base_defaults is None:
        raise UsageError(f"the task {request.task.name} cannot use a base encoder")
    if conflict := _find_conflict(request.base_model, request):
        raise UsageError(f"--base cannot honor {conflict}. Omit that, or use --base none.")


def select_base(request: TrainingRequest, corpus: Corpus) -> Base | None:
    """Return the base encoder to fine-tune, if any, and log the choice."""
    is_text = isinstance(corpus.inputs[0], str | list)
    if request.base_model is not None:
        if not is_text:
            raise UsageError(f"a base encoder reads text, but {corpus.name} has feature sequences")
        name = Path(request.base).name if isinstance(request.base, str | Path) else "in memory"
        logger.info("base: %s", name)
        return Base(name, request.base_model)
    if request.initial_pipeline or request.task.base_defaults is None or not is_text:
        return None
    if request.base != "auto":
        logger.info("base: none")
        return None
    base = find_covering_base([x if isinstance(x, str) else " ".join(x) for x in corpus.inputs])
    if base is None:
        logger.info("base: none, since no bundled base covers this text")
    elif conflict := _find_conflict(base.model, request):
        logger.info("base: none, since %s cannot honor %s", base.name, conflict)
    elif not _is_small(corpus):
        logger.info("base: none, since the data has over %s tokens", f"{_MAX_AUTO_TOKEN_COUNT:,}")
    elif not request.task.is_base_helpful(corpus, base.model):
        logger.info("base: none, since %s is not expected to help on this data", base.name)
    else:
        logger.info("base: %s (--base none trains from scratch)", base.name)
        return base
    return None


def find_covering_base(texts: Sequence[str]) -> Base | None:
    """Return the bundled base for the language of `texts`, if there is one."""
    sample = sample_texts(texts)
    name = "zh-base" if compute_cjk_ratio(sample) > 0.5 else "en-base"
    model = load_model(get_bundled_path(name))
    min_coverage, entry_count = _COVERAGE_LIMITS[name]
    coverage = _compute_coverage(model.vocabularies[BASE_PIECES][:entry_count], sample)
    return Base(name, model) if coverage >= min_coverage else None


def _find_conflict(base: Model, request: TrainingRequest) -> str | None:
    """Return the first option or setting of the request that `base` cannot honor."""
    if request.vectors is not None:
        return "--vectors"
    if request.preset == "fast":
        return "--preset fast"
    for name in request.overrides:
        value = getattr(request.settings, name)
        is_changed = name in _INHERITED_SETTINGS and value != getattr(base.settings, name)
        if is_changed or name in _SCRATCH_SETTINGS:
            return f"{name}={value}"
    return None


def _is_small(corpus: Corpus) -> bool:
    lengths = (len(tokenize_words(x if isinstance(x, str) else " ".join(x))) for x in corpus.inputs)
    return all(total <= _MAX_AUTO_TOKEN_COUNT for total in accumulate(lengths))


def _compute_coverage(entries: Sequence[str | int], texts: Sequence[str]) -> float:
    """Return the fraction of the alphabetic words of `texts` that are in `entries`."""
    words = [fold_case(word) for text in texts for word in tokenize_words(text) if word.isalpha()]
    return sum(map(set(entries).__contains__, words)) / max(len(words), 1)
