"""all-MiniLM-L6-v2 fine-tuned as a tagger, then run as int8 ONNX. Variants: ner and ner:raw."""

import json
import random
import tempfile
from itertools import batched, chain
from pathlib import Path
from typing import Any

from benchmarks.systems import Predict, read_split
from benchmarks.systems.transformer import MODEL_NAME, load_encoder
from nlpkit.text.tag_schemes import to_iob2, to_spans

_EPOCHS, _BATCH_SIZE, _LEARNING_RATE = 12, 8, 3e-4
_IGNORED_LABEL = -100


def train(directory: Path, variant: str) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    examples = sorted(
        zip(*read_split(directory, "tag-train"), strict=True), key=lambda x: len(x[0])
    )
    labels = sorted(set(chain.from_iterable(tags for _, tags in examples)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL_NAME)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        MODEL_NAME, num_labels=len(labels), attn_implementation="eager"
    ).train()
    batches = []
    for batch in batched(examples, _BATCH_SIZE, strict=False):
        sentences = [words for words, _ in batch]
        inputs = tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")
        inputs["labels"] = torch.full_like(inputs["input_ids"], _IGNORED_LABEL)
        for row, (_, tags) in enumerate(batch):
            for index, tag in enumerate(tags):
                inputs["labels"][row, inputs.word_to_tokens(row, index).start] = labels.index(tag)
        batches.append(inputs)
    optimizer = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, fused=True)
    step_count, generator = _EPOCHS * len(batches), random.Random(0)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, step_count // 10, step_count)
    for _ in range(_EPOCHS):
        for inputs in generator.sample(batches, len(batches)):
            model(**inputs).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    output_directory = directory / f"minilm_tagger-{variant}"
    tokenizer.save_pretrained(output_directory)
    (output_directory / "labels.json").write_text(json.dumps(labels))
    _export_int8(model.eval(), batches[-1], output_directory / "model.onnx")


def _export_int8(model: Any, example: Any, path: Path) -> None:
    import torch
    from onnxruntime.quantization import quantize_dynamic

    names = "input_ids", "attention_mask", "token_type_ids"
    shapes = {name: {0: "batch", 1: "pieces"} for name in names}
    inputs = {name: example[name] for name in names}
    program = torch.onnx.export(model, kwargs=inputs, dynamic_shapes=shapes, verbose=False)
    with tempfile.NamedTemporaryFile() as file:
        proto = program.model_proto
        proto.graph.ClearField("value_info")  # the quantizer's shape inference conflicts with it
        Path(file.name).write_bytes(proto.SerializeToString())
        quantize_dynamic(file.name, path, per_channel=True, reduce_range=True)


def load(directory: Path, variant: str) -> Predict:
    model_directory = directory / f"minilm_tagger-{variant.partition(':')[0]}"
    labels = json.loads((model_directory / "labels.json").read_bytes())
    encode_inputs = load_encoder(model_directory / "model.onnx", model_directory / "tokenizer.json")

    def predict(inputs: list[Any]) -> list[Any]:
        outputs: list[Any] = [None] * len(inputs)
        for index, encoding, logits in encode_inputs(inputs):
            tag_by_word: dict[int, str] = {}  # the tag of each word's first piece
            for word, label_id in zip(encoding.word_ids, logits.argmax(1).tolist(), strict=True):
                if word is not None:
                    tag_by_word.setdefault(word, labels[label_id])
            outputs[index] = tags = to_iob2(list(tag_by_word.values()))
            if variant.endswith(":raw"):
                outputs[index] = [
                    (encoding.word_to_chars(first)[0], encoding.word_to_chars(stop - 1)[1], label)
                    for first, stop, label in to_spans(tags)
                ]
        return outputs

    return predict
