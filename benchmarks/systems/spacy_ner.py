"""spaCy's entity recognizer, with its efficiency configuration. Variants: ner and ner:raw."""

from pathlib import Path

import spacy
from spacy.tokens import Doc, DocBin
from thinc.api import NumpyOps, set_current_ops

from benchmarks.systems import Predict, read_split

_EPOCHS, _SMALL_DATA_EPOCHS = 8, 40


def _use_fast_kernels() -> None:
    """The wheel's own BLIS picks a slow kernel on some CPUs."""
    set_current_ops(NumpyOps(use_blis=False))


def train(directory: Path, variant: str) -> None:
    from spacy.cli.init_config import init_config
    from spacy.training.initialize import init_nlp
    from spacy.training.loop import train as run_training

    _use_fast_kernels()
    vocab = spacy.blank("en").vocab
    config = init_config(lang="en", pipeline=["ner"], optimize="efficiency")
    has_dev = bool(read_split(directory, "tag-dev")[0])
    for split in "train", "dev":  # spaCy requires a dev split
        pairs = zip(*read_split(directory, f"tag-{split if has_dev else 'train'}"), strict=True)
        config["paths"][split] = path = str(directory / f"{split}.spacy")
        DocBin(docs=[Doc(vocab, words, ents=tags) for words, tags in pairs]).to_disk(path)
    config["training"] |= {"max_epochs": _EPOCHS if has_dev else _SMALL_DATA_EPOCHS}
    config["training"] |= {"eval_frequency": 1000}
    output_directory = directory / "spacy-run"
    output_directory.mkdir(exist_ok=True)
    run_training(init_nlp(config), output_directory)
    (output_directory / ("model-best" if has_dev else "model-last")).rename(
        directory / f"spacy_ner-{variant}"
    )


def load(directory: Path, variant: str) -> Predict:
    _use_fast_kernels()
    nlp = spacy.load(directory / "spacy_ner-ner")
    if variant.endswith(":raw"):
        return lambda texts: [
            [(e.start_char, e.end_char, e.label_) for e in document.ents]
            for document in nlp.pipe(texts, batch_size=256)
        ]
    return lambda sentences: [
        [f"{t.ent_iob_}-{t.ent_type_}" if t.ent_type else "O" for t in document]
        for document in nlp.pipe((Doc(nlp.vocab, words) for words in sentences), batch_size=256)
    ]
