"""Measure the recall of redaction, and time the patterns on worst-case text.

Usage: python -m benchmarks.redaction CORPORA_DIRECTORY [--dev] [--threshold P] [--only PART]

An entity counts as found if every one of its letters and digits is replaced, under any label.
"""

import argparse
import json
import lzma
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import phonenumbers
from stdnum.util import get_number_modules

import nlpkit
from nlpkit.tasks.tag import pipeline, redaction
from nlpkit.text.tag_schemes import Span, to_spans

Example = tuple[str, list[Span]]
WORST_CASE_UNITS = [
    *["1", "1 ", "1-", "1.", "1,", "(1", "+1 ", "1\n", "4155552671 ", "a", "a.", "a-", "a@", "a1-"],
    *["a.com/", "http://", "www.", "$", "$1", "May ", "one ", "id ", "一", "1年", "1万", "a\u200b"],
]


def read_text(path: Path) -> str:
    content = path.read_bytes()
    return (lzma.decompress(content) if path.suffix == ".xz" else content).decode()


def read_conll_documents(path: Path) -> Iterator[Example]:
    """Yield each CoNLL-2003 document, with a blank line between sentences."""
    for document in read_text(path).split("-DOCSTART-")[1:]:
        text, spans = "", []
        for sentence in filter(str.strip, document.split("\n\n")[1:]):
            rows, offsets = [line.split() for line in sentence.strip().split("\n")], []
            for row in rows:
                offsets.append((len(text), len(text) + len(row[0])))
                text += row[0] + " "
            entities = to_spans([row[-1] for row in rows])
            spans += [(offsets[a][0], offsets[b - 1][1], label) for a, b, label in entities]
            text += "\n\n"
        yield text, spans


def read_cluener(path: Path) -> Iterator[Example]:
    for record in map(json.loads, read_text(path).splitlines()):
        mentions = [(label, m) for label, found in record["label"].items() for m in found.values()]
        yield record["text"], [(a, b + 1, label) for label, pairs in mentions for a, b in pairs]


def read_treebank(paths: Iterable[Path]) -> Iterator[Example]:
    """Yield sentences with EWT's addresses (ADD) and amounts ($ and a number), or GUM's dates."""
    for block in "\n\n".join(map(read_text, paths)).split("\n\n"):
        if not (match := re.search(r"^# text = (.*)", block, re.MULTILINE)):
            continue
        text, spans, end, date_start, symbol_start = match[1], [], 0, None, None
        for row in (line.split("\t") for line in block.split("\n") if re.match(r"\d+\t", line)):
            if (start := text.find(row[1], end)) < 0:
                continue
            end = start + len(row[1])
            if row[4] == "ADD":
                spans.append((start, end, "EMAIL" if "@" in row[1] else "URL"))
            if symbol_start is not None and row[3] == "NUM":
                spans.append((symbol_start, end, "MONEY"))
            symbol_start = start if row[4] == "$" else None
            date_start = start if "<date" in row[9] else date_start
            if "</date>" in row[9] and date_start is not None:
                has_digit = re.search(r"\d", text[date_start:end])
                spans.append((date_start, end, f"DATE ({'a' if has_digit else 'no'} digit)"))
                date_start = None
        yield text, spans


def generate_examples() -> Iterator[Example]:
    """Yield the example numbers of libphonenumber and python-stdnum, each in a neutral sentence."""
    values = []
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        for number_type in (
            phonenumbers.PhoneNumberType.MOBILE,
            phonenumbers.PhoneNumberType.FIXED_LINE,
        ):
            if number := phonenumbers.example_number_for_type(region, number_type):
                for name in "INTERNATIONAL", "NATIONAL":
                    style = getattr(phonenumbers.PhoneNumberFormat, name)
                    values.append((phonenumbers.format_number(number, style), f"PHONE ({name})"))
    for module in get_number_modules():
        if match := re.search(r">>> validate\('([^']+)'\)\n'", module.__doc__ or ""):
            values.append((match[1], "ID_NUMBER"))
    for value, label in values:
        yield f"It is {value} now.", [(6, 6 + len(value), label)]


def print_recall(name: str, examples: list[Example], predictions: Iterable[Iterable[Any]]) -> None:
    """Print recall per label, and the fraction of other letters and digits that are replaced."""
    totals: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    other_count = replaced_count = 0
    for (text, gold), spans in zip(examples, predictions, strict=True):
        covered = {index for span in spans for index in range(span.start, span.end)}
        others = {index for index, character in enumerate(text) if character.isalnum()}
        for start, end, label in gold:
            totals[label] += 1
            hits[label] += all(i in covered or not text[i].isalnum() for i in range(start, end))
            others -= set(range(start, end))
        other_count += len(others)
        replaced_count += len(others & covered)
    recalls = [f"{k} {100 * hits[k] / totals[k]:.1f} ({totals[k]})" for k in sorted(totals)]
    print(f"{name}: {', '.join(recalls)}; other text {100 * replaced_count / other_count:.1f}%")


def measure_names(directory: Path, is_dev: bool) -> None:
    english = read_conll_documents(directory / "conll2003" / f"eng.test{'a' if is_dev else 'b'}")
    chinese = read_cluener(directory / "cluener" / ("train.json.xz" if is_dev else "dev.json"))
    for name, examples in ("en-ner", list(english)), ("zh-ner", list(chinese)[:1343]):
        tagger, texts = nlpkit.load(name), [text for text, _ in examples]
        print_recall(name, examples, (document.entities for document in tagger.pipe(texts)))
        # A Redaction keeps no offsets into the original text, so take the spans that it is given.
        with mock.patch.object(redaction, "Redaction", lambda _text, spans, _count: spans):
            spans: Any = tagger.pipe(texts, redact=True)
            print_recall(f"{name} --redact", examples, spans)


def measure_patterns(directory: Path, is_dev: bool) -> None:
    splits = ["train"] if is_dev else ["dev", "test"]
    ewt = [directory / "ud-english-ewt" / f"en_ewt-ud-{split}.conllu" for split in splits]
    gum = [path for split in splits for path in (directory / "gum-open").glob(f"{split}.conllu*")]
    corpora = {
        "EWT": read_treebank(ewt),
        "GUM": read_treebank(gum),
        "examples": generate_examples(),
    }
    for name, corpus in corpora.items():
        examples = list(corpus)
        print_recall(name, examples, (redaction.find_matches(t, True, None) for t, _ in examples))


def time_worst_cases() -> None:
    print("CPU seconds for 5,000 and 50,000 characters of one repeated unit")
    redaction.find_matches("4155552671", True, None)  # imports and compiles the patterns
    for unit in WORST_CASE_UNITS:
        times = []
        for size in 5_000, 50_000:
            start = time.process_time()
            redaction.find_matches(unit * (size // len(unit)), True, None)
            times.append(time.process_time() - start)
        print(f"{unit!a:16}", *(f"{seconds:.3f}" for seconds in times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--dev", action="store_true", help="use the splits for tuning")
    parser.add_argument("--threshold", type=float, default=pipeline.REDACTION_THRESHOLD)
    parser.add_argument("--only", choices=["names", "patterns", "time"])
    arguments = parser.parse_args()
    pipeline.REDACTION_THRESHOLD = arguments.threshold
    if arguments.only in (None, "names"):
        measure_names(arguments.directory, arguments.dev)
    if arguments.only in (None, "patterns"):
        measure_patterns(arguments.directory, arguments.dev)
    if arguments.only in (None, "time"):
        time_worst_cases()


if __name__ == "__main__":
    main()
