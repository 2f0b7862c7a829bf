import hashlib
import io
import logging
import lzma
import os
import re
import threading
import wave
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from msgspec.structs import replace

from nlpkit.datasets import catalog
from nlpkit.datasets.adapters import ADAPTERS, read_adapted
from nlpkit.datasets.catalog import get_dataset, load_catalog, load_dataset
from nlpkit.datasets.download import Source
from nlpkit.errors import NlpkitError, UsageError

DATA_DIRECTORY = os.environ.get("NLPKIT_DATA")
QUESTIONS = "HUM:ind Who runs the café ?\nLOC:city Where is it ?\n".encode("latin-1")
TREC_FILES = ("TREC.train", "TREC.test")


@pytest.fixture(autouse=True)
def disable_downloads(tmp_path, monkeypatch):
    """Empty the cache and remove the catalog's URLs. Return the original sources."""
    monkeypatch.delenv("NLPKIT_DATA", raising=False)
    monkeypatch.setenv("NLPKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    sources = catalog.load_catalog().sources
    original_sources = dict(sources)
    for name, source in original_sources.items():
        monkeypatch.setitem(sources, name, replace(source, url=None))
    return original_sources


@pytest.fixture
def server_directory(tmp_path, monkeypatch):
    """Serve the trec corpus on loopback, and yield the served directory."""
    directory = tmp_path / "served" / "trec"
    directory.mkdir(parents=True)
    for name in TREC_FILES:
        (directory / name).write_bytes(QUESTIONS)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        hashes = dict.fromkeys(TREC_FILES, hashlib.sha256(QUESTIONS).hexdigest())
        source = Source("Free.", "Us", hashes, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(catalog.load_catalog().sources, "trec", source)
        yield directory
        server.shutdown()


def test_entries_are_complete_and_pinned(disable_downloads):
    original_sources = disable_downloads
    for config in catalog.load_catalog().datasets.values():
        source = original_sources[config.source]
        assert {*config.train, *config.dev, *config.test, *config.unsplit} == set(source.sha256)
        assert config.adapter in (None, *ADAPTERS)
        is_local = source.instructions or source.is_packaged
        assert is_local or re.fullmatch(r"https://.*/[0-9a-f]{40}/.*", source.url)
    assert [original_sources[name].url for name in ("conll2003", "ptb", "gigaword-sample")] == [
        None
    ] * 3


def test_unknown_name_suggests_closest_match():
    assert get_dataset("ewt-pos").task == "tag"
    with pytest.raises(UsageError, match="'ewt-pos'"):
        get_dataset("ewt_pos")


def test_download_is_cached_and_license_is_logged(server_directory, caplog):
    with caplog.at_level(logging.INFO, "nlpkit"):
        train, dev, _ = load_dataset("trec")
    assert (train.inputs[0], train.targets, dev) == ("Who runs the café ?", ["HUM", "LOC"], None)
    assert "Free." in caplog.text
    (server_directory / "TREC.train").unlink()
    assert load_dataset("trec").train == train


def test_remote_name_and_cache_directory_overrides(server_directory, tmp_path, monkeypatch):
    (server_directory / "TREC.train").rename(server_directory / "train.txt")
    sources = catalog.load_catalog().sources
    source = replace(
        sources["trec"], remote_names={"TREC.train": "train.txt"}, directory="questions"
    )
    monkeypatch.setitem(sources, "trec", source)
    assert load_dataset("trec").train.targets == ["HUM", "LOC"]
    assert all((tmp_path / "cache" / file).is_file() for file in get_dataset("trec").files)
    assert get_dataset("trec").files[0] == "questions/TREC.train"


def test_corrupt_cache_is_downloaded_again(server_directory, tmp_path):
    train = load_dataset("trec").train
    (tmp_path / "cache" / "trec" / "TREC.train").write_bytes(QUESTIONS[:20])
    assert load_dataset("trec").train == train


def test_failed_download_reports_cause_and_leaves_no_file(server_directory, tmp_path, monkeypatch):
    (server_directory / "TREC.train").write_bytes(b"something else")
    with pytest.raises(NlpkitError, match="sha256"):
        load_dataset("trec")
    (server_directory / "TREC.train").unlink()
    with pytest.raises(NlpkitError, match=r"404.*--data-dir"):
        load_dataset("trec")
    assert not list((tmp_path / "cache" / "trec").iterdir())
    monkeypatch.setenv("NLPKIT_CACHE", str(server_directory / "TREC.test"))
    with pytest.raises(NlpkitError, match=r"NLPKIT_CACHE"):
        load_dataset("trec")


def test_local_copy_is_used_despite_checksum_mismatch(
    server_directory, tmp_path, monkeypatch, caplog
):
    (server_directory / "TREC.test").write_bytes(QUESTIONS * 2)
    monkeypatch.setenv("NLPKIT_DATA", str(server_directory.parent))
    assert len(load_dataset("trec").test) == 4
    assert "TREC.test" in caplog.text
    assert "TREC.train" not in caplog.text
    assert not (tmp_path / "cache").exists()


def test_missing_copy_or_data_directory_is_an_error(tmp_path):
    with pytest.raises(NlpkitError, match=r"eng\.train.*--data-dir"):
        load_dataset("conll2003-ner")
    with pytest.raises(NlpkitError, match=r"typo.*--data-dir"):
        load_dataset("trec", tmp_path / "typo")


def test_both_directions_of_tatoeba_share_a_split(tmp_path):
    (tmp_path / "tatoeba-cmn-eng").mkdir()
    lines = "".join(f"Room {i // 2}.\t{i}号房。\tcredit\n" for i in range(200))
    (tmp_path / "tatoeba-cmn-eng" / "cmn.txt").write_text(lines, encoding="utf-8-sig")
    forward, backward = (
        load_dataset(f"tatoeba-{direction}", tmp_path) for direction in ("en-zh", "zh-en")
    )
    assert [split.inputs for split in forward] == [split.targets for split in backward]
    assert sum(len(set(split.inputs)) for split in forward) == 100


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def test_text_adapters(tmp_path):
    path = tmp_path / "file"
    path.write_text(
        "1 Al sat.\n2 Who? \tAl\t1\n3 Bo ran.\n4 Who?\tBo\t3\n1 Cy hid.\n2 Who?\tCy\t1\n"
    )
    assert read_adapted("babi", path, "train") == [
        ("Al sat. Who?", "Al"),
        ("Al sat. Bo ran. Who?", "Bo"),
        ("Cy hid. Who?", "Cy"),
    ]
    path.write_text("# about\n@data\n1,2,3:4,5,6:up\n")
    [(steps, label)] = read_adapted("time-series", path, "train")
    assert (steps.tolist(), label) == ([[1, 4], [2, 5], [3, 6]], "up")
    for adapter in ("sst-values", "pros-cons"):
        with pytest.raises(NlpkitError, match=f"file: .*{adapter}"):
            read_adapted(adapter, path, "train")


@pytest.mark.parametrize(
    ("adapter", "members", "pair"),
    [
        ("pros-cons", {"x/IntegratedPros.txt": "  <Pros>Light</Pros>\n"}, ("Light", "positive")),
        ("movie-reviews", {"x/neg/cv1.txt": "Dull", "x/README": "About"}, ("Dull", "neg")),
        (
            "gigaword",
            {
                "valid.title.filter.txt": "t",
                "valid.article.filter.txt": "a",
                "train.title.txt": "x",
            },
            ("a", "t"),
        ),
    ],
)
def test_zip_adapters(tmp_path, adapter, members, pair):
    assert read_adapted(adapter, write_zip(tmp_path / "a.zip", members), "test") == [pair]


@pytest.mark.parametrize(("name", "encode"), [("a.json", bytes), ("a.json.xz", lzma.compress)])
def test_cluener_end_offsets_are_inclusive(tmp_path, name, encode):
    record = '{"text": "北京在北京", "label": {"address": {"北京": [[0, 1], [3, 4]]}}}\n'
    (tmp_path / name).write_bytes(encode(record.encode()))
    tags = ["B-address", "I-address", "O", "B-address", "I-address"]
    assert read_adapted("cluener", tmp_path / name, "train") == [(list("北京在北京"), tags)]


def test_spoken_digits_are_split_by_recording_index(tmp_path):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(256)) * 20)
    members = dict.fromkeys(["r/3_al_4.wav", "r/7_al_5.wav", "r/9_al_14.wav"], buffer.getvalue())
    (tmp_path / "spoken-digits").mkdir()
    write_zip(tmp_path / "spoken-digits" / "recordings.zip", members)
    train, _, test = load_dataset("spoken-digits", tmp_path)
    assert (train.targets, test.targets) == (["seven", "nine"], ["three"])


# Published scores depend on these splits.
EXPECTED_SIZES = {
    "english-text": [621198],
    "chinese-text": [209768],
    "cedict-words": [118617],
    "chinese-translations": [15213],
    "redocred-ner": [8072],
    "broad-twitter": [9338],
    "multiconer-en": [15294],
    "multiconer-zh": [800],
    "sst2": [6920, 872, 1821],
    "sst2-phrases": [67349],
    "trec": [5452, 500],
    "banking77": [10003, 3080],
    "mit-restaurant": [7660, 1521],
    "cluener": [10748, 1343],
    "pros-cons-opinions": [43624],
    "wikinews": [4090],
    "weibo-ner": [1350, 270, 270],
    "en-sentiment-examples": [1707],
    "zh-sentiment-examples": [644],
    "gum-pos": [491],
    "hanzigraph-zh-en": [10721],
    "cedict-zh-en": [152961],
    "tico19-zh-en": [3067],
    "ntrex-zh-en": [1994],
    "ag-news": [6080, 760, 760],
    "dynasent": [4608, 576, 576],
    "amazon-sentences": [1000],
    "wikigold-ner": [1188, 254, 254],
    "uner-en-ner": [2001, 2077],
    "wikitext": [2095, 44, 44],
    "pros-cons": [36693, 4587, 4587],
    "movie-reviews": [1600, 200, 200],
    "waimai-sentiment": [9589, 1199, 1199],
    "hotel-sentiment": [6212, 777, 776],
    "japanese-vowels": [270, 370],
    "basic-motions": [40, 40],
    "sst5-regression": [8544, 1101, 2210],
    "ewt-pos": [12544, 2001, 2077],
    "conll2003-ner": [14041, 3250, 3453],
    "wnut17-ner": [3394, 1009, 1287],
    "resume-ner": [3821, 463, 477],
    "uner-zh-ner": [3997, 500, 500],
    "gsd-zh-pos": [3997, 500, 500],
    "multi30k-de-en": [29000, 1014, 1000],
    "multi30k-en-de": [29000, 1014, 1000],
    "tatoeba-en-zh": [27155, 1000, 1000],
    "tatoeba-zh-en": [27155, 1000, 1000],
    "babi-qa1": [9000, 1000, 1000],
    "headlines": [10000, 1000],
    "spoken-digits": [900, 300],
    "sp500": [3573, 766, 766],
    "temperatures": [2555, 547, 548],
    "ptb-lm": [42068, 3370, 3761],
}


@pytest.mark.skipif(not DATA_DIRECTORY, reason="needs the corpora")
@pytest.mark.parametrize("name", load_catalog().datasets)
def test_dataset_split_sizes(name, caplog):
    assert [len(split) for split in load_dataset(name, DATA_DIRECTORY) if split] == EXPECTED_SIZES[
        name
    ]
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
