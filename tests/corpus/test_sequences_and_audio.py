"""Feature sequences and recordings."""

import numpy as np
import pytest
import soundfile
from task_schemas import get_schema

from nlpkit.corpus.audio import compute_log_mel, read_frames
from nlpkit.corpus.reader import read_corpus
from nlpkit.corpus.sequences import read_sequences
from nlpkit.corpus.writer import format_corpus
from nlpkit.errors import NlpkitError

LENGTHS = [1 + number % 3 for number in range(12)]
PADDED = np.random.default_rng(0).random((12, 3, 2), dtype=np.float32)
SEQUENCES = [frames[:length] for frames, length in zip(PADDED, LENGTHS, strict=True)]
LABELS = list("ab" * 6)


def convert_to_lists(sequences):
    return [frames.tolist() for frames in sequences]


def generate_tone(rate, frequency=440):
    return 0.3 * np.sin(2 * np.pi * frequency * np.arange(rate // 2) / rate)


@pytest.mark.parametrize(
    "arrays",
    [
        {f"arr_{number}": frames for number, frames in enumerate(SEQUENCES)},
        {"X": PADDED, "lengths": LENGTHS},
        {"features": np.concatenate(SEQUENCES), "lengths": LENGTHS},
    ],
)
def test_npz_layouts_round_trip_through_jsonl(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", labels=LABELS, **arrays)
    (tmp_path / "a.jsonl").write_text(
        format_corpus(read_corpus(get_schema("classify"), tmp_path / "a.npz"))
    )
    for path in (tmp_path / "a.npz", tmp_path / "a.jsonl"):
        corpus = read_corpus(get_schema("classify"), path)
        assert (
            convert_to_lists(corpus.inputs)
            == convert_to_lists(read_sequences(path))
            == convert_to_lists(SEQUENCES)
        )
        assert (corpus.targets, corpus.inputs[0].dtype) == (LABELS, np.float32)


@pytest.mark.parametrize(
    ("arrays", "pattern"),
    [
        ({"X": np.array(SEQUENCES, dtype=object), "y": LABELS}, "pickle"),
        ({"X": PADDED, "y": LABELS[1:]}, "12 sequences.*'y'"),
        ({"X": PADDED, "y": LABELS, "lengths": [4] * 12}, 'a.npz: .*"lengths"'),
        ({"X": PADDED * np.nan, "y": LABELS}, "sequence 1: step 1 .*NaN"),
        ({"s1": np.ones((2, 3)), "s2": np.ones((2, 4)), "y": [0, 1]}, "sequence 2: .*4 features"),
    ],
)
def test_invalid_npz_is_rejected(tmp_path, arrays, pattern):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(NlpkitError, match=pattern):
        read_corpus(get_schema("classify"), tmp_path / "a.npz")


def test_tone_peaks_in_expected_mel_band():
    frames = compute_log_mel(generate_tone(16_000, 1000), 16_000)
    assert (frames.shape, frames.dtype) == ((48, 40), np.float32)
    assert set(frames.argmax(axis=1)) == {13}  # 1000 mel, where band 0 is at 69 and each adds 69


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44_100, 2)])
def test_frames_are_independent_of_sample_rate_and_channels(tmp_path, rate, channels):
    soundfile.write(tmp_path / "a.wav", np.tile(generate_tone(rate)[:, None], channels), rate)
    difference = read_frames(tmp_path / "a.wav") - compute_log_mel(generate_tone(16_000), 16_000)
    assert abs(difference[2:-2]).max() < 0.2


def test_table_of_recordings(tmp_path):
    (tmp_path / "clips").mkdir()
    soundfile.write(tmp_path / "clips/a.wav", generate_tone(8000), 8000)
    table = tmp_path / "a.csv"
    table.write_text("transcript,path\nla,clips/a.wav\nlo,clips\\a.wav\n")
    corpus = read_corpus(get_schema("transcribe"), table)
    assert ([frames.shape for frames in corpus.inputs], corpus.targets) == (
        [(48, 40)] * 2,
        ["la", "lo"],
    )
    (tmp_path / "a.jsonl").write_text(format_corpus(corpus))
    assert convert_to_lists(
        read_corpus(get_schema("transcribe"), tmp_path / "a.jsonl").inputs
    ) == convert_to_lists(corpus.inputs)
    for name, pattern in [("b.wav", "b.wav"), ("b\0", "x00"), ("a.csv", "a.csv: .*WAV")]:
        table.write_text(f"audio,text\n{name},la\n")
        with pytest.raises(NlpkitError, match=f"a.csv:2: .*{pattern}"):
            read_corpus(get_schema("transcribe"), table)
