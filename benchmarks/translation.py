"""The figures of docs/translation.md: `python -m benchmarks.translation [MODEL]`.

NTREX is only reported. Choices are made on the dev split and on TICO-19.
"""

import random
import re
import sys
from typing import Any

import numpy as np

import nlpkit
from nlpkit.corpus.examples import Corpus
from nlpkit.datasets.catalog import load_dataset
from nlpkit.evaluation.calibration import Confidences
from nlpkit.evaluation.metrics import score_translations
from nlpkit.tasks.translate.confidence import label_usable


def print_coverage(translator: Any, name: str, corpus: Corpus) -> None:
    results = list(translator.pipe(corpus.inputs, min_score=0))
    outputs, scores = [r.translation for r in results], np.array([r.score for r in results])
    is_usable = np.array(label_usable(corpus.targets, outputs, "bleu"))
    is_answered = scores >= (translator.settings.min_score or 0)
    bleu = score_translations(corpus.targets, outputs).score
    error = Confidences(scores, is_usable, np.arange(len(scores))).compute_error()
    percentages = 100 * is_answered.mean(), 100 * (is_answered & ~is_usable).mean()
    cells = [f"{value:.1f}" for value in (bleu, *percentages)]
    print(f"| {name} | {len(corpus):,} | {' | '.join(cells)} | {error:.2f} |", flush=True)


def print_clause_recall(translator: Any, corpus: Corpus) -> None:
    """Join three sentences with commas. A clause is kept if half of its own words are output."""
    rng = random.Random(0)
    clauses = [text[:-1] for text in corpus.inputs if re.fullmatch(r"\w+。", text)]
    groups = [rng.sample(clauses, 3) for _ in range(100)]

    def translate_to_words(texts: list[str]) -> list[set[str]]:
        results = translator.pipe(texts, min_score=0)
        return [set(re.findall(r"\w+", result.translation.lower())) for result in results]

    joined = translate_to_words(["，".join(group) + "。" for group in groups])
    separate = translate_to_words([f"{clause}。" for group in groups for clause in group])
    recalls = [len(words & joined[i // 3]) / max(len(words), 1) for i, words in enumerate(separate)]
    print(f"clauses kept: {100 * np.mean(np.array(recalls) > 0.5):.1f}%")


def main() -> None:
    translator = nlpkit.load(sys.argv[1] if len(sys.argv) > 1 else "zh-en")
    _, dev, test = load_dataset("tatoeba-zh-en")
    assert dev
    print(f"min_score: {translator.settings.min_score}")
    print("| Text | Pairs | BLEU | Answered | Bad answers | Calibration |")
    tico = load_dataset("tico19-zh-en").test
    print_coverage(translator, "Tatoeba dev", dev)
    print_coverage(translator, "TICO-19", tico.select(range(0, len(tico), 10)))
    print_coverage(translator, "Tatoeba test", test)
    print_coverage(translator, "NTREX", load_dataset("ntrex-zh-en").test)
    print_clause_recall(translator, test)


if __name__ == "__main__":
    main()
