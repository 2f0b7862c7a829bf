"""Distillation targets: affine maps of a teacher's states, cached on disk as int8.

A target is either the principal components of the states, or the logits of a probe: a linear
classifier fitted on a labeled corpus, which then labels all of the pretraining text.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import TaggingSchema
from nlpkit.files import open_output
from nlpkit.inference.batching import Array
from nlpkit.nn.losses import fit_linear_model
from nlpkit.text.tag_schemes import detect_scheme, to_bioes
from nlpkit.text.tokenizer import detokenize_cjk, split_graphemes
from nlpkit.training.pretraining.config import TeacherConfig
from nlpkit.training.pretraining.segments import Segments, create_segments
from nlpkit.training.pretraining.teacher import EncoderTeacher, TeacherStates
from nlpkit.training.progress import create_progress_bar, logger

LEVELS = TeacherStates._fields
COMPONENTS = "components"  # the name of the target that is not a probe
_SAMPLE_TOKEN_COUNTS = {"cpu": 100_000, "cuda": 600_000}
_PROBE_PENALTY = 20.0  # on the squared weights, against the summed loss


class CachedTarget(NamedTuple):
    name: str
    weight: float
    codes: Array  # int8 [tokens or segments, size], memory-mapped
    scales: Tensor  # [size]


def cache_targets(
    teacher: EncoderTeacher,
    config: TeacherConfig,
    probe_corpora: Mapping[str, Corpus],
    segments: Segments,
    tokenizer: str,
    directory: Path,
) -> None:
    """Write the teacher's targets to `directory`, continuing after those that it already holds."""
    directory.mkdir(parents=True, exist_ok=True)
    if not (maps_path := directory / "maps.safetensors").exists():
        maps = _fit_maps(teacher, config, probe_corpora, segments, tokenizer)
        with open_output(maps_path) as file:
            file.write(safetensors.torch.save(maps))
    maps = safetensors.torch.load_file(maps_path, str(teacher.device))
    names = [name for name in maps if not name.endswith(".scales")]
    row_offsets = dict(zip(LEVELS, [segments.offsets, np.arange(len(segments) + 1)], strict=True))
    byte_offsets = {name: row_offsets[_get_level(name)] * maps[name].shape[1] for name in names}
    start = len(segments)
    for name in names:
        (directory / name).touch()
        size = (directory / name).stat().st_size
        start = min(start, int(byte_offsets[name].searchsorted(size, "right")) - 1)
    if start == len(segments):
        return
    batches = teacher.split_batches(segments, np.arange(start, len(segments)))
    for batch in create_progress_bar(iterable=batches, desc="caching targets"):
        states = teacher.compute_states(segments, batch)
        for name in names:
            values = _apply_map(getattr(states, _get_level(name)), maps[name])
            codes = (values / maps[f"{name}.scales"]).round().clamp(-127, 127).to(torch.int8)
            with (directory / name).open("r+b") as file:
                file.seek(byte_offsets[name][batch[0]])
                file.write(codes.cpu().numpy().data)


def load_targets(config: TeacherConfig, directory: Path, level: str) -> list[CachedTarget]:
    maps = safetensors.torch.load_file(directory / "maps.safetensors")
    own_weight = config.token_weight if level == "tokens" else config.sentence_weight
    targets = []
    for index, (name, weight) in enumerate({COMPONENTS: own_weight, **config.probes}.items()):
        if (scales := maps.get(f"{level}.{index}.scales")) is not None:
            codes = np.memmap(directory / f"{level}.{index}", np.int8, "r")
            targets.append(CachedTarget(name, weight, codes.reshape(-1, len(scales)), scales))
    return targets


def _get_level(name: str) -> str:
    return name.partition(".")[0]


def _apply_map(states: Tensor, affine_map: Tensor) -> Tensor:
    return torch.addmm(affine_map[-1], states, affine_map[:-1])


def _fit_maps(
    teacher: EncoderTeacher,
    config: TeacherConfig,
    probe_corpora: Mapping[str, Corpus],
    segments: Segments,
    tokenizer: str,
) -> dict[str, Tensor]:
    """Return each target's map [hidden_size + 1, size] and its int8 scales, as LEVEL.INDEX."""
    stride = len(segments.type_ids) // _SAMPLE_TOKEN_COUNTS[teacher.device.type] + 1
    sample = _concatenate(teacher.iter_states(segments, np.arange(0, len(segments), stride)))
    sizes = config.token_size, config.sentence_size
    maps = {
        f"{level}.0": fit_principal_components(states, size)
        for level, states, size in zip(LEVELS, sample, sizes, strict=True)
        if size
    }
    for index, name in enumerate(config.probes, start=1):
        corpus = probe_corpora[name]
        level = "tokens" if corpus.schema == TaggingSchema() else "sentences"
        examples, labels = _prepare_probe_corpus(corpus, tokenizer)
        states = _concatenate(teacher.iter_states(examples, np.arange(len(examples))))
        label_ids = torch.from_numpy(np.unique(labels, return_inverse=True)[1]).to(teacher.device)
        maps[f"{level}.{index}"] = probe = fit_probe(getattr(states, level), label_ids)
        is_correct = _apply_map(getattr(states, level), probe).argmax(dim=1) == label_ids
        logger.info("probe %s: training accuracy %.1f", name, 100 * is_correct.float().mean())
    for name, affine_map in list(maps.items()):
        values = _apply_map(getattr(sample, _get_level(name)), affine_map)
        maps[f"{name}.scales"] = (values.abs().amax(dim=0) + 1e-6) / 127
    return {name: tensor.cpu().contiguous() for name, tensor in maps.items()}


def _concatenate(batches: Iterable[TeacherStates]) -> TeacherStates:
    return TeacherStates(*map(torch.cat, zip(*batches, strict=True)))


def _get_moments(states: Tensor) -> tuple[Tensor, Tensor]:
    """Return a mean and a scale that shrinks a transformer's few outlier dimensions."""
    std, mean = torch.std_mean(states, dim=0, correction=0)
    return mean, std.maximum(std.median()) + 1e-6


def _fold_moments(weight: Tensor, bias: Tensor | float, mean: Tensor, std: Tensor) -> Tensor:
    weight = weight / std[:, None]
    return torch.cat([weight, (bias - mean @ weight)[None]])


def fit_principal_components(states: Tensor, size: int) -> Tensor:
    """Return an affine map to at most `size` components, whose mean variance is 1."""
    mean, std = _get_moments(states)
    standardized = (states - mean) / std
    variances, directions = torch.linalg.eigh((standardized.T @ standardized / len(states)).cpu())
    weight = directions[:, -size:].flip(1) / (variances[-size:].mean() + 1e-12).sqrt()
    return _fold_moments(weight.to(states), 0, mean, std)


def fit_probe(states: Tensor, label_ids: Tensor) -> Tensor:
    """Return the affine map of a multinomial logistic regression."""
    mean, std = _get_moments(states)
    weight, bias = fit_linear_model(
        (states - mean) / std,
        int(label_ids.max()) + 1,
        lambda logits: cross_entropy(logits, label_ids),
        _PROBE_PENALTY,
    )
    return _fold_moments(weight, bias, mean, std)


def join_tokens(tokens: list[str], tokenizer: str) -> str:
    return " ".join(tokens) if tokenizer == "words" else detokenize_cjk(tokens)


def _prepare_probe_corpus(corpus: Corpus, tokenizer: str) -> tuple[Segments, Sequence[str]]:
    """Return the examples, and a label for each of their tokens (tag) or each text (classify)."""
    if corpus.schema != TaggingSchema():
        return create_segments((text, [(0, len(text))]) for text in corpus.inputs), corpus.targets
    has_spans = detect_scheme(corpus.targets) is not None
    examples, labels = [], []
    for tokens, tags in zip(corpus.inputs, corpus.targets, strict=True):
        text = join_tokens(tokens, tokenizer)
        units = [[t] if tokenizer == "words" else split_graphemes(t) or [t] for t in tokens]
        for parts, tag in zip(units, to_bioes(tags) if has_spans else tags, strict=True):
            # A character's label includes its position in the word, which teaches segmentation.
            labels += [f"{tag} {i == 0} {i == len(parts) - 1}" for i in range(len(parts))]
        spans = [(0, 0)]
        for unit in chain.from_iterable(units):
            start = text.index(unit, spans[-1][1])
            spans.append((start, start + len(unit)))
        examples.append((text, spans[1:]))
    return create_segments(examples), labels
