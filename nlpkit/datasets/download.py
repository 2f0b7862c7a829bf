"""Resolution of a dataset's files: a local copy, the cache, or a verified download."""

import hashlib
import logging
import os
from importlib.resources import files
from pathlib import Path

import msgspec

from nlpkit.errors import NlpkitError
from nlpkit.files import get_cache_directory

logger = logging.getLogger("nlpkit")


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The origin and license of a corpus."""

    license: str
    credit: str
    sha256: dict[str, str]  # by file name
    url: str | None = None  # the base URL; None if the corpus is not downloaded
    remote_names: dict[str, str] = {}  # for files with a different name at `url`
    directory: str | None = None  # of a local copy, if not the source's name
    instructions: str = ""  # how to obtain a corpus that is not downloaded
    is_packaged: bool = False  # its files are in nlpkit.data


def find_file(directory: str, name: str, source: Source, data_dir: str | Path | None) -> Path:
    """Return the path of `<directory>/<name>` in `data_dir`, $NLPKIT_DATA or the cache."""
    if source.is_packaged:
        return Path(str(files("nlpkit.data") / directory / name))
    if data_dir := data_dir or os.environ.get("NLPKIT_DATA"):
        root = Path(data_dir).expanduser()
        if not root.is_dir():
            raise NlpkitError(f"{data_dir}: no such directory. Correct --data-dir or NLPKIT_DATA.")
        if (root / directory / name).is_file():
            return _verify_local_copy(root / directory / name, source.sha256[name])

    import pooch

    cache = get_cache_directory() / directory
    hint = f"in {Path(data_dir or 'DIR') / directory}"
    hint += "" if data_dir else ", and pass --data-dir DIR or set NLPKIT_DATA"
    if source.url is None:
        if (cache / name).is_file():
            return _verify_local_copy(cache / name, source.sha256[name])
        raise NlpkitError(
            f"{directory}/{name} was not found, and nlpkit does not download this corpus. "
            f"Put a copy of {', '.join(source.sha256)} ({source.instructions}) {hint}. "
            f"License: {source.license}"
        )
    url = source.url + source.remote_names.get(name, name)
    try:
        return Path(pooch.retrieve(url, f"sha256:{source.sha256[name]}", name, cache))
    except OSError as error:  # the errors of `requests` are among these
        cause = _describe_error(error, cache)
    except ValueError:
        cause = "its sha256 does not match"
    raise NlpkitError(f"could not download {url}: {cause}. Try again, or put a copy {hint}.")


def _describe_error(error: OSError, cache: Path) -> str:
    if not hasattr(error, "response"):
        return f"cannot write in {cache} (NLPKIT_CACHE selects another directory)"
    if error.response is None:
        return "the connection failed"
    return f"the server returned {error.response.status_code}"


def _verify_local_copy(path: Path, sha256: str) -> Path:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise NlpkitError(f"{path}: {error.strerror}") from error
    if digest != sha256:
        logger.warning("%s differs from the copy that the recipes were measured on", path)
    return path
