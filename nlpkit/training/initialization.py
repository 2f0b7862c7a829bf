"""Creating the initial model and network: from scratch, a base, vectors or a trained model."""

from itertools import chain

import numpy as np
import torch
from msgspec.structs import replace

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import UsageError
from nlpkit.inference.featurizers import create_featurizer
from nlpkit.inference.model import Model
from nlpkit.nn.embedders import PretrainedEmbedding
from nlpkit.nn.network import Network
from nlpkit.settings import Settings
from nlpkit.text.features import PRETRAINED
from nlpkit.text.vocabulary import hash_strings
from nlpkit.training.bases import Base
from nlpkit.training.networks import restore_network
from nlpkit.training.request import TrainingRequest
from nlpkit.training.vectors import Vectors, load_vectors


class Initializer:
    """Called for the final model, then for each fold. Vectors are loaded only once."""

    def __init__(self, request: TrainingRequest, base: Base | None) -> None:
        self._request, self._task, self._base = request, request.task, base
        self._vectors: Vectors | None = None

    def __call__(self, corpus: Corpus, settings: Settings) -> tuple[Model, Network]:
        if pipeline := self._request.initial_pipeline:
            model = pipeline.model.copy(settings)
            self._task.extend_model(model, corpus)
            network = restore_network(model).train()
            if model.has_base and settings.epochs != 0:
                self._task.initialize_head(model, network, corpus)
            return model, network
        if self._base:
            return self._load_base(self._base, corpus, settings)
        model = self._task.create_model(corpus, settings)
        if self._request.vectors is None:
            return model, self._task.build_network(model)
        values = self._add_vector_entries(model, corpus)
        network = self._task.build_network(model)
        for module in network.modules():
            if isinstance(module, PretrainedEmbedding):
                module.set_vectors(torch.from_numpy(values))
        return model, network

    def _load_base(self, base: Base, corpus: Corpus, settings: Settings) -> tuple[Model, Network]:
        model = self._task.create_model(corpus, settings, base.model)
        credit = base.model.metadata.data.get("credit")
        model.metadata.data |= {"base": base.name} | ({"base credit": credit} if credit else {})
        network = self._task.build_network(model)
        # A tagger or a translator has no sentence head, and each task adds parameters of its own.
        network.load_state_dict(restore_network(base.model).state_dict(), strict=False)
        self._task.initialize_head(model, network, corpus)
        return model, network

    def _add_vector_entries(self, model: Model, corpus: Corpus) -> np.ndarray:
        if model.metadata.input_type != "tokens":
            raise UsageError("--vectors needs a model that reads words or characters")
        if self._vectors is None:
            tokenize = create_featurizer(model).tokenize_input
            texts = (item if isinstance(item, str) else " ".join(item) for item in corpus.inputs)
            pretokenized = (item for item in corpus.inputs if not isinstance(item, str))
            words = set(chain.from_iterable(chain(map(tokenize, texts), pretokenized)))
            self._vectors = load_vectors(self._request.vectors, words, model.settings)
        name, entries, values, public_count = self._vectors
        # The entries after public_count are included only because the training text has them.
        hashes = hash_strings(entries[public_count:])
        model.vocabularies[PRETRAINED] = [*entries[:public_count], *hashes]
        model.metadata.settings = replace(model.settings, vector_size=values.shape[1])
        model.metadata.data["vectors"] = name
        return values
