"""Language modeling: generating text, and scoring it by perplexity."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NoReturn

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import TextSchema
from nlpkit.errors import UsageError
from nlpkit.evaluation.metrics import score_perplexity
from nlpkit.evaluation.predictions import Predictions
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array, softmax, split_windows
from nlpkit.inference.featurizers import load_subword_tokenizer
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import Options, Pipeline, Result
from nlpkit.inference.runner import Runner
from nlpkit.records import CommandSpec, PredictionContext
from nlpkit.settings import create_defaults
from nlpkit.tasks.base import Task
from nlpkit.text.escaping import escape_control_characters
from nlpkit.text.subwords import BOS_ID, EOS_ID, UNK_ID, SubwordTokenizer, normalize_target_text

if TYPE_CHECKING:
    from nlpkit.nn.network import Network
    from nlpkit.training.objectives import Objective

_MAX_STREAM_COUNT = 32
_MIN_STREAM_LENGTH = 2500
_SCORING_STEPS_PER_CALL = 8
_PROMPT_STEPS_PER_CALL = 256


class Generation(Result, frozen=True):
    prompt: str
    text: str  # the prompt and its continuation


class GenerateOptions(Options, frozen=True):
    temperature: Annotated[float, Meta(ge=0, description="0 is greedy decoding.")] = 1.0
    seed: Annotated[
        Annotated[int, Meta(ge=0)] | None, Meta(description="Makes sampling reproducible.")
    ] = None
    max_tokens: Annotated[int, Meta(ge=1, description="Maximum subwords per prompt.")] = 200


class LanguageModel(Pipeline[Generation]):
    """Takes a prompt, which may be empty, and continues it to the end of the line."""

    options_type = GenerateOptions

    def __init__(self, model: Model, runner: Runner, threads: int = 1) -> None:
        super().__init__(model, runner, threads)
        self.tokenizer = load_subword_tokenizer(model, "source")

    def __call__(self, item: Any = "", **options: Any) -> Generation:
        return super().__call__(item, **options)

    def predict(self, items: list[Any], options: GenerateOptions) -> list[Generation]:
        return [self._generate_text(prompt, options) for prompt in items]

    def tokenize_for_display(self, text: str) -> tuple[list[str], list[Any]]:
        pieces = self.tokenizer.get_pieces(normalize_target_text(text))
        token_ids = _encode_lines(self.tokenizer, [text])[:-1].tolist()
        return ["<start>", *pieces] if pieces else [], token_ids

    def compute_log_probabilities(self, lines: Sequence[str]) -> list[float]:
        """Return each line's log-probability in context. Long text is split into streams."""
        token_ids = _encode_lines(self.tokenizer, lines)
        count = len(token_ids) - 1
        streams = split_windows(count, max(_MIN_STREAM_LENGTH, -(-count // _MAX_STREAM_COUNT)))
        starts, ends = np.array([(stream.start, stream.stop) for stream in streams]).T
        state, token_scores = self._create_zero_state(len(streams)), np.zeros(count)
        for offset in range(0, (ends - starts).max(), _SCORING_STEPS_PER_CALL):
            indices = starts + offset + np.arange(_SCORING_STEPS_PER_CALL)[:, None]
            inputs, targets = (token_ids.take(indices + shift, mode="clip") for shift in (0, 1))
            log_probs, state = self.runner("decode_step", inputs, state)
            mask = indices < ends
            token_scores[indices[mask]] = log_probs[*mask.nonzero(), targets[mask]]
        line_starts = np.flatnonzero(token_ids[:-1] == EOS_ID)
        line_scores: list[float] = np.add.reduceat(token_scores, line_starts).tolist()
        return line_scores

    def _generate_text(self, prompt: str, options: GenerateOptions) -> Generation:
        rng = np.random.default_rng(options.seed)
        prompt_ids = _encode_lines(self.tokenizer, prompt.split("\n"))[:-1]
        state = self._create_zero_state(1)
        for start in range(0, len(prompt_ids), _PROMPT_STEPS_PER_CALL):
            inputs = prompt_ids[start : start + _PROMPT_STEPS_PER_CALL, None]
            log_probs, state = self.runner("decode_step", inputs, state)
        output_ids: list[int] = []
        while len(output_ids) < options.max_tokens:
            logits = log_probs[-1, 0]
            logits[[UNK_ID, BOS_ID] if output_ids else [UNK_ID, BOS_ID, EOS_ID]] = -np.inf
            if options.temperature:
                scaled = (logits - logits.max()).astype(np.float64) / options.temperature
                cdf = softmax(scaled).cumsum()
                token_id = int(cdf.searchsorted(rng.random() * cdf[-1], side="right"))
            else:
                token_id = int(logits.argmax())
            if token_id == EOS_ID:
                break
            output_ids.append(token_id)
            log_probs, state = self.runner("decode_step", np.array([[token_id]], np.int64), state)
        # Decoding after the prompt's last subword keeps the space, if any, between the two.
        prefix_ids = [token_id for token_id in prompt_ids[-1:].tolist() if token_id != EOS_ID]
        decode = self.tokenizer.decode
        text = decode(prefix_ids + output_ids).removeprefix(decode(prefix_ids))
        return Generation(prompt, prompt + (text.lstrip() if prompt.endswith(" ") else text))

    def _create_zero_state(self, batch_size: int) -> Array:
        settings = self.settings
        state_count = 1 + (settings.cell == "lstm")
        shape = batch_size, settings.layers, state_count, settings.hidden_size
        return np.zeros(shape, np.float32)


class LanguageModelTask(Task[Generation]):
    name = "lm"
    schema = TextSchema()
    defaults: ClassVar = create_defaults(
        *("subwords", "bptt"),
        hidden_size=384,
        embedding_size=192,
        dropout=0.2,
        learning_rate=5e-3,
        weight_decay=0.15,
    )
    presets: ClassVar = {
        "fast": {"hidden_size": 192, "embedding_size": 96, "dropout": 0.1},
        "accurate": {"hidden_size": 768, "embedding_size": 320, "dropout": 0.35},
    }
    pipeline_type = LanguageModel
    command = CommandSpec(
        "Continue each PROMPT, or each line of -i. With neither, generate one line.",
        name="generate",
        metavar="[PROMPT]...",
        reads_records=False,
    )

    def format_result(self, result: Generation) -> dict[str, str]:
        return {"text": escape_control_characters(result.text, layout=True)}

    def render_predictions(self, context: PredictionContext) -> Iterator[str | bytes]:
        prompts = context.read_blocks() if context.arguments or context.input_path else [[""]]
        return context.render_results(prompts, self.format_result)

    def initialize_model(self, model: Model, corpus: Corpus) -> None:
        lines = list(map(normalize_target_text, corpus.inputs))
        model.metadata.input_type = "subwords"
        model.metadata.settings = replace(model.settings, bidirectional=False)
        model.set_default_settings(subwords=int(np.clip(sum(map(len, lines)) // 300, 500, 16_000)))
        assert model.settings.subwords
        tokenizer = SubwordTokenizer.train_model(lines, model.settings.subwords, byte_fallback=True)
        model.subwords["source"] = tokenizer.serialized

    def build_network(self, model: Model) -> Network:
        from nlpkit.nn.decoder import LMHead
        from nlpkit.nn.network import LanguageModelNetwork
        from nlpkit.training.networks import build_embedder_and_encoder

        embedder, encoder = build_embedder_and_encoder(model, allow_int8=False)
        vocab_size = len(load_subword_tokenizer(model, "source"))
        head = LMHead(model.settings, encoder.output_size, vocab_size)
        return LanguageModelNetwork(embedder, encoder, head)

    def create_objective(self, model: Model, network: Network, corpus: Corpus) -> Objective:
        from nlpkit.training.objectives import LanguageModelObjective

        token_ids = _encode_lines(load_subword_tokenizer(model, "source"), corpus.inputs)
        return LanguageModelObjective(model, network, token_ids)

    def get_selection_score(self, evaluation: Evaluation) -> float:
        return -evaluation.score

    def predict_corpus(self, pipeline: LanguageModel, corpus: Corpus) -> Predictions:
        return Predictions(corpus, pipeline.compute_log_probabilities(corpus.inputs))

    def get_error_records(self, pipeline: LanguageModel, predictions: Predictions) -> NoReturn:
        raise UsageError("--errors does not apply to a language model, which predicts no targets")

    def score_predictions(self, model: Model, predictions: Predictions) -> Evaluation:
        return score_perplexity(predictions.corpus.inputs, predictions.outputs)


def _encode_lines(tokenizer: SubwordTokenizer, lines: Sequence[str]) -> Array:
    """Return the token ids of all `lines`, with EOS_ID before the first and after each."""
    encoded = (tokenizer.encode(normalize_target_text(line)) for line in lines)
    return np.r_[EOS_ID, np.fromiter((i for ids in encoded for i in (*ids, EOS_ID)), np.int64)]


TASK = LanguageModelTask()
