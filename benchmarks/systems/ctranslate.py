"""CTranslate2 in int8: an untrained Transformer with as many weights as nlpkit's translator.

It is for timing only. Each output is forced to the length of nlpkit's.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

from benchmarks.systems import Predict
from benchmarks.systems.reference import load_reference

_HEAD_COUNT = 4
_SPECIAL_TOKENS = ("<unk>", "<s>", "</s>")


def train(directory: Path, variant: str) -> None:
    reference, rng = load_reference(directory), np.random.default_rng(0)
    hidden_size = reference.settings["embedding_size"]
    pieces = [
        [*_SPECIAL_TOKENS, *map(side.id_to_piece, range(3, len(side)))] for side in reference[:2]
    ]
    # An encoder layer has 12 * hidden_size**2 parameters, and a decoder layer 16 * hidden_size**2.
    layer_parameters = reference.parameter_count - hidden_size * sum(map(len, pieces))
    layer_count = max(round(layer_parameters / (28 * hidden_size**2)), 1)
    spec = ctranslate2.specs.TransformerSpec.from_config(layer_count, _HEAD_COUNT)

    def init_linear(linear: Any, rows: int, columns: int = hidden_size) -> None:
        linear.weight = rng.normal(0, 0.05, (rows, columns)).astype(np.float32)

    def init_norm(norm: Any) -> None:
        norm.gamma, norm.beta = np.ones(hidden_size, np.float32), np.zeros(hidden_size, np.float32)

    for stack in spec.encoder, spec.decoder:
        init_norm(stack.layer_norm)
        for layer in stack.layer:
            attentions = [(layer.self_attention, (3, 1))]
            attentions += [(layer.attention, (1, 2, 1))] if stack is spec.decoder else []
            for attention, multiples in attentions:
                init_norm(attention.layer_norm)
                for linear, multiple in zip(attention.linear, multiples, strict=True):
                    init_linear(linear, multiple * hidden_size)
            init_norm(layer.ffn.layer_norm)
            init_linear(layer.ffn.linear_0, 4 * hidden_size)
            init_linear(layer.ffn.linear_1, hidden_size, 4 * hidden_size)
    init_linear(spec.encoder.embeddings[0], len(pieces[0]))
    init_linear(spec.decoder.embeddings, len(pieces[1]))
    spec.decoder.projection.weight = spec.decoder.embeddings.weight
    spec.register_source_vocabulary(pieces[0])
    spec.register_target_vocabulary(pieces[1])
    spec.validate()
    spec.optimize(quantization="int8")
    model_directory = directory / f"ctranslate-{variant}"
    model_directory.mkdir()
    spec.save(str(model_directory))


def load(directory: Path, variant: str) -> Predict:
    name, _, beam = variant.partition(":")
    reference = load_reference(directory)
    path = str(directory / f"ctranslate-{name}")
    model = ctranslate2.Translator(path, compute_type="int8", intra_threads=1)

    def translate(texts: list[str]) -> list[str]:
        by_length, outputs = defaultdict(list), {}
        for text in texts:
            by_length[reference.output_lengths[text] + 1].append(text)  # EOS is a step too
        for length, batch in by_length.items():
            results = model.translate_batch(
                reference.source.encode(batch, out_type=str),
                beam_size=int(beam),
                min_decoding_length=length,
                max_decoding_length=length,
            )
            decoded = reference.target.decode([result.hypotheses[0] for result in results])
            outputs.update(zip(batch, decoded, strict=True))
        return [outputs[text] for text in texts]

    return translate
