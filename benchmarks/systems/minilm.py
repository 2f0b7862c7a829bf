"""Logistic regression on the sentence vectors of all-MiniLM-L6-v2, as int8 ONNX."""

import pickle
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.systems import Predict, read_split
from benchmarks.systems.transformer import HEAD_PARAMETERS, load_encoder

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_FILE_NAMES = "onnx/model_quantized.onnx", "tokenizer.json"


def _load_vectorizer(model_directory: Path) -> Callable[[list[str]], NDArray[np.float32]]:
    encode_inputs = load_encoder(*(model_directory / Path(name).name for name in _FILE_NAMES))

    def compute_vectors(texts: list[str]) -> NDArray[np.float32]:
        sums = {index: states.sum(axis=0) for index, _, states in encode_inputs(texts)}
        return np.asarray(normalize([sums[index] for index in range(len(texts))]), np.float32)

    return compute_vectors


def train(directory: Path, variant: str) -> None:
    model_directory = directory / f"minilm-{variant}"
    model_directory.mkdir(exist_ok=True)
    for name in _FILE_NAMES:
        shutil.copy(hf_hub_download(_REPOSITORY, name), model_directory)
    texts, labels = read_split(directory, "classify-train")
    head = LogisticRegression(**HEAD_PARAMETERS)
    head.fit(_load_vectorizer(model_directory)(texts), labels)
    (model_directory / "head.pickle").write_bytes(pickle.dumps(head))


def load(directory: Path, variant: str) -> Predict:
    model_directory = directory / f"minilm-{variant}"
    head = pickle.loads((model_directory / "head.pickle").read_bytes())
    compute_vectors = _load_vectorizer(model_directory)
    return lambda texts: head.predict(compute_vectors(texts)).tolist()
