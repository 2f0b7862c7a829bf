"""SetFit on all-MiniLM-L6-v2. The variant is the number of pair iterations per example."""

import tempfile
from pathlib import Path

from setfit import SetFitModel

from benchmarks.systems import Predict, read_split
from benchmarks.systems.transformer import HEAD_PARAMETERS, MODEL_NAME


def train(directory: Path, variant: str) -> None:
    from datasets import Dataset
    from setfit import Trainer, TrainingArguments

    texts, labels = read_split(directory, "classify-train")
    model = SetFitModel.from_pretrained(MODEL_NAME, head_params=HEAD_PARAMETERS)
    with tempfile.TemporaryDirectory() as checkpoints:
        arguments = TrainingArguments(
            checkpoints, num_iterations=int(variant), save_strategy="no", report_to="none"
        )
        dataset = Dataset.from_dict({"text": texts, "label": labels})
        Trainer(model, arguments, dataset).train()
    model.save_pretrained(directory / f"set_fit-{variant}")


def load(directory: Path, variant: str) -> Predict:
    model = SetFitModel.from_pretrained(str(directory / f"set_fit-{variant}"))
    return lambda texts: list(map(str, model.predict(texts)))
