"""Score the word tokenizer against a treebank's words, and time it on normal and worst-case text.

Usage: python -m benchmarks.tokenizer ud-english-ewt/en_ewt-ud-test.conllu
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from nlpkit.evaluation.metrics import score_segmentation
from nlpkit.text.sentences import find_sentence_spans
from nlpkit.text.tag_schemes import Span
from nlpkit.text.tokenizer import find_word_spans, tokenize_words

PATTERNS = [
    "!",
    "a",
    "a.",
    "a-",
    "a@",
    "1,",
    "a'",
    '"',
    "(",
    ". ",
    "A. ",
    "好。",
    "“a. ",
    "a\u200b",
]


def read_treebank(path: Path) -> Iterator[tuple[str, list[Span]]]:
    """Yield each sentence's text and the offsets of its words."""
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        lines = block.split("\n")
        text = next(line for line in lines if line.startswith("# text = "))[len("# text = ") :]
        spans: list[Span] = []
        end = 0
        for token_id, form, *_ in (line.split("\t") for line in lines if line[0] != "#"):
            if token_id.isdigit():
                start = text.index(form, end)
                end = start + len(form)
                spans.append((start, end, ""))
        yield text, spans


def time_splitter(split: Callable[[str], object], texts: list[str]) -> float:
    """Return the minimum CPU time of three passes over `texts`."""
    times = []
    for _ in range(3):
        start = time.process_time()
        for text in texts:
            split(text)
        times.append(time.process_time() - start)
    return min(times)


def main(path: Path) -> None:
    texts, gold = map(list, zip(*read_treebank(path), strict=True))
    predicted = [[(start, end, "") for start, end in find_word_spans(text)] for text in texts]
    print(f"word F1 {score_segmentation(gold, predicted)['segmentation_f1']:.2f}")
    word_count = sum(map(len, predicted))
    for split in (tokenize_words, find_word_spans, find_sentence_spans):
        print(f"{split.__name__}: {word_count / time_splitter(split, texts) / 1e6:.1f}M words/s")
    print("seconds for 20,000 and 200,000 characters of one repeated pattern: words; sentences")
    for pattern in PATTERNS:
        repeats = [pattern * (size // len(pattern)) for size in (20_000, 200_000)]
        times = [
            time_splitter(split, [text])
            for split in (tokenize_words, find_sentence_spans)
            for text in repeats
        ]
        print(f"{pattern!a:16}", *(f"{seconds:.3f}" for seconds in times))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
