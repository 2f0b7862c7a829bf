"""Public corpora read with their published counts. Needs NLPKIT_DATA."""

import os
from pathlib import Path

import pytest
from task_schemas import get_schema

from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus

OPTIONS = {
    "ag-news": ReadOptions(text_column=3, label_column=1),
    "sp500-daily": ReadOptions(value_column="close"),
}
COUNTS = [  # one count per file, sorted by file name
    ("tag", "conll2003/eng.*", [3250, 3453, 14041]),
    ("tag", "resume-ner/*.bmes", [463, 477, 3821]),
    ("tag", "ud-chinese-gsd-r1.4/*.conllu", [500, 500, 3997]),
    ("tag", "ud-chinese-gsdsimp/*.conllu", [500, 500]),
    ("tag", "ud-english-ewt/*.conllu", [2001, 2077, 12544]),
    ("tag", "uner-chinese-gsdsimp/*.iob2", [500, 500, 3997]),
    ("tag", "uner-english-ewt/*.iob2", [2001, 2077]),
    ("tag", "wikigold/*.conll.txt", [1696]),
    ("tag", "wnut17/*", [1009, 1287, 3394]),
    ("classify", "ag-news/test.csv", [7600]),
    ("classify", "chnsenticorp-hotel/*.csv", [7766 - 1]),  # one review is empty
    ("classify", "dynasent/*.jsonl", [3600, 3600, 720, 720]),
    ("classify", "sst2/*", [67349, 872, 1821, 6920]),
    ("classify", "uci-sentiment-sentences/*labelled.txt", [1000, 1000, 1000]),
    ("classify", "waimai-10k/*.csv", [11987]),
    ("regress", "sst5/*", [1101, 2210, 8544]),
    ("translate", "multi30k/*.de.gz", [1000, 29000, 1014]),
    ("translate", "tatoeba-cmn-eng/cmn.txt", [29155]),
    ("forecast", "daily-min-temperatures/*.csv", [3650]),
    ("forecast", "sp500-daily/*.csv", [5105]),
    ("lm", "ptb/*.txt", [3761, 42068, 3370]),
]


@pytest.mark.parametrize(
    ("task", "pattern", "expected_counts"), COUNTS, ids=[row[1] for row in COUNTS]
)
def test_example_counts(task, pattern, expected_counts):
    root = os.environ.get("NLPKIT_DATA")
    paths = sorted(Path(root).glob(pattern)) if root else []
    if not paths:
        pytest.skip(f"NLPKIT_DATA does not contain {pattern}")
    options = OPTIONS.get(paths[0].parent.name, ReadOptions())
    targets = [
        p.with_name(p.name.replace(".de.", ".en.")) if ".de." in p.name else None for p in paths
    ]
    actual_counts = [
        len(read_corpus(get_schema(task), *path_pair, options))
        for path_pair in zip(paths, targets, strict=True)
    ]
    assert actual_counts == expected_counts
