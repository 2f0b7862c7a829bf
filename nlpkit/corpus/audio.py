"""Log-mel features: 25 ms windows with a 10 ms hop, from mono audio at 16 kHz."""

import io
import os
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nlpkit.corpus.builder import CorpusBuilder, Source, is_missing
from nlpkit.corpus.formats.registry import PAIR_READERS, read_source
from nlpkit.corpus.lines import BinaryStream, InputFile, format_limit, open_binary
from nlpkit.corpus.records import parse_records
from nlpkit.corpus.sequences import Frames, parse_sequence
from nlpkit.errors import NlpkitError
from nlpkit.files import AnyPath
from nlpkit.limits import MAX_EXAMPLE_TOKENS, MAX_PAIR_CHARACTERS
from nlpkit.text.escaping import escape_control_characters

SAMPLE_RATE = 16_000
BANDS = 40
_WINDOW, _HOP, _FFT = 400, 160, 512  # in samples
# Above 16-bit quantization noise, so that empty bands, such as the upper bands of telephone
# speech, do not depend on how the file was resampled and encoded.
_POWER_FLOOR = 1e-5
_MAX_SECONDS = MAX_EXAMPLE_TOKENS * _HOP // SAMPLE_RATE


def read_frames(source: AnyPath | BinaryStream) -> Frames:
    """Read an audio file (WAV, FLAC, OGG or MP3) as float32 [steps, 40]."""
    import soundfile

    if isinstance(source, str | os.PathLike):
        with open_binary(source) as stream:
            name, content = escape_control_characters(source), stream.read()
    else:
        name = escape_control_characters(getattr(source, "name", "the recording"))
        content = source.read()

    class SequentialSoundFile(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            # soundfile seeks after each read, which fails at the end of a FLAC of unknown length.
            return False

    try:
        with SequentialSoundFile(io.BytesIO(content)) as audio:
            blocks, sample_count = [np.empty(0, np.float32)], 0
            while len(block := audio.read(1 << 16, dtype="float32", always_2d=True)):
                sample_count += len(block)
                if sample_count > _MAX_SECONDS * audio.samplerate:
                    raise NlpkitError(format_limit("recording", _MAX_SECONDS, "seconds"))
                blocks.append(block.mean(axis=1))
            return compute_log_mel(np.concatenate(blocks), audio.samplerate)
    except soundfile.SoundFileError:
        raise NlpkitError(f"{name}: not an audio file. Save it as WAV or FLAC.") from None
    except NlpkitError as error:
        raise NlpkitError(f"{name}: {error}") from None


def compute_log_mel(samples: ArrayLike, rate: int) -> Frames:
    """Convert samples in [-1, 1], as [time] or [time, channels], to float32 [steps, 40]."""
    audio = np.asarray(samples, dtype=np.float32)
    if not audio.size or not np.isfinite(audio).all():
        raise NlpkitError("the recording is empty or contains NaN. Record or export it again.")
    if audio.ndim == 2:
        audio = audio.mean(axis=1)
    if rate != SAMPLE_RATE:
        import soxr

        audio = soxr.resample(audio, rate, SAMPLE_RATE)
    audio = np.pad(audio, (0, max(0, _WINDOW - len(audio))))
    windows = np.lib.stride_tricks.sliding_window_view(audio, _WINDOW)[::_HOP]
    frames = np.empty((len(windows), BANDS), dtype=np.float32)
    for start in range(0, len(windows), 1000):  # chunked: spectra are far larger than frames
        spectra = np.fft.rfft(windows[start : start + 1000] * np.hanning(_WINDOW), _FFT)
        frames[start : start + 1000] = np.log(abs(spectra) ** 2 @ _get_filterbank() + _POWER_FLOOR)
    return frames


@cache
def _get_filterbank() -> NDArray[np.float64]:
    """Return triangular filters, evenly spaced on the mel scale, as [frequencies, bands]."""
    mels = np.log1p(np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE) / 700)
    centers, spacing = np.linspace(0, mels[-1], BANDS + 2, retstep=True)
    filters: NDArray[np.float64] = np.maximum(0, 1 - abs(mels[:, None] - centers[1:-1]) / spacing)
    return filters


def collect_recordings(source: Source, builder: CorpusBuilder) -> None:
    """Add recordings with their transcripts. Paths are relative to the table's directory."""
    directory = source.path.parent if isinstance(source, InputFile) else Path()
    for location, audio, text in read_source(source, builder, PAIR_READERS, parse_records):
        if is_missing(audio) or is_missing(text):
            builder.skip_row(location, "no audio path" if is_missing(audio) else "empty text")
            continue
        if isinstance(audio, str | os.PathLike):
            path = directory / str(audio).strip()
            if not os.path.exists(path):  # noqa: PTH110
                path = directory / str(audio).strip().replace("\\", "/")  # a Windows path
            try:
                audio = read_frames(path)
            except NlpkitError as error:
                raise builder.create_error(location, str(error)) from None
        text = builder.parse_text(location, text, "transcript", MAX_PAIR_CHARACTERS)
        frames = parse_sequence(audio, builder.format_location(location), BANDS)
        builder.add_example(location, frames, text)
