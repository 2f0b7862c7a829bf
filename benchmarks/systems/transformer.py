"""Running all-MiniLM-L6-v2, or a model fine-tuned from it, on one thread of onnxruntime."""

import os
from collections.abc import Callable, Iterator
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"
HEAD_PARAMETERS = {"alpha": 0.1, "max_iter": 1000}  # scikit-learn's default penalty underfits
_MAX_PIECE_COUNT = 256
_BATCH_SIZE = 32

# Yields the index, the encoding and the outputs [pieces, width] of each text or list of words.
Encoder = Callable[[list[Any]], Iterator[tuple[int, Encoding, NDArray[np.float32]]]]


def load_encoder(graph_path: str | Path, tokenizer_path: str | Path) -> Encoder:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph_path, options)
    tokenizer = Tokenizer.from_file(str(tokenizer_path))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_PIECE_COUNT)

    def encode_inputs(inputs: list[Any]) -> Iterator[tuple[int, Encoding, NDArray[np.float32]]]:
        encodings = tokenizer.encode_batch(inputs, is_pretokenized=isinstance(inputs[0], list))
        order = sorted(range(len(inputs)), key=lambda index: len(encodings[index]))
        for batch in batched(order, _BATCH_SIZE, strict=False):
            ids = np.zeros((len(batch), len(encodings[batch[-1]])), np.int64)  # 0 is the padding
            for row, index in zip(ids, batch, strict=True):
                row[: len(encodings[index])] = encodings[index].ids
            feed = {"input_ids": ids, "attention_mask": ids.clip(max=1), "token_type_ids": 0 * ids}
            for index, outputs in zip(batch, session.run(None, feed)[0], strict=True):
                yield index, encodings[index], outputs[: len(encodings[index])]

    return encode_inputs
