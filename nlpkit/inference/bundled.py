"""The models that are distributed with the package, and the selection of one for a text."""

import os
import threading
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nlpkit.errors import UsageError
from nlpkit.files import AnyPath
from nlpkit.text.scripts import Script, detect_script

if TYPE_CHECKING:
    from nlpkit.inference.pipeline import Options, Pipeline

_SCRIPTS: dict[str, Script] = {"English": "Latin", "Chinese": "Han"}

BUNDLED_MODELS = {
    "en-base": "English",
    "zh-base": "Chinese",
    "en-ner": "English",
    "en-pos": "English",
    "en-sentiment": "English",
    "zh-ner": "Chinese",
    "zh-sentiment": "Chinese",
    "zh-en": "Chinese",
}


def get_bundled_path(name: str) -> Path:
    # Importing importlib.resources would slow the cold start.
    return Path(str(import_module("nlpkit.data").__file__)).parent / "models" / f"{name}.nlpkit"


def resolve_model_path(model: AnyPath) -> Path:
    """Return the file `model` if it exists, or else the bundled model of that name."""
    name = os.fspath(model)
    is_bundled = name in BUNDLED_MODELS and not Path(name).is_file()
    return get_bundled_path(name) if is_bundled else Path(name)


class ScriptError(UsageError):
    """No default model supports the script of the input at `index`."""

    def __init__(self, message: str, index: int) -> None:
        super().__init__(message)
        self.index = index


class ModelSelector:
    """Predicts with one model, or with the bundled model for each input's script.

    A model is loaded when it first gets an input.
    """

    def __init__(
        self,
        load: Callable[[Path], Pipeline[Any]],
        model: str | None,
        bundled_names: Sequence[str],
        mixes_models: bool = True,
    ) -> None:
        """Without `mixes_models`, the first input that has words selects the only model."""
        self._load, self._mixes_models = load, mixes_models
        self._bundled_names, self.is_explicit = bundled_names, model is not None
        self._default_path = (
            get_bundled_path(bundled_names[0]) if model is None else resolve_model_path(model)
        )
        self._path_by_script: dict[Script | None, Path] = {
            _SCRIPTS[BUNDLED_MODELS[name]]: get_bundled_path(name)
            for name in reversed(bundled_names)
            if model is None
        }
        self.paths = [self._default_path, *self._path_by_script.values()]
        self._pipelines: dict[Path, Pipeline[Any]] = {}
        self._has_matched, self._lock = False, threading.Lock()

    def get_default_pipeline(self) -> Pipeline[Any]:
        """Return a model that has had an input, or else the default model."""
        return self._get_pipeline(next(iter(self._pipelines), self._default_path))

    def predict_items(self, items: Sequence[Any], options: Options) -> list[Any]:
        if self.is_explicit:
            return list(self.get_default_pipeline().pipe_with_options(items, options))
        paths = [self._select_path(item, index) for index, item in enumerate(items)]
        indices_by_path: dict[Path, list[int]] = {}
        for index, path in enumerate(paths):
            indices_by_path.setdefault(path or self._default_path, []).append(index)
        results: list[Any] = [None] * len(items)
        for path, indices in indices_by_path.items():
            outputs = self._get_pipeline(path).pipe_with_options(
                [items[i] for i in indices], options
            )
            for index, result in zip(indices, outputs, strict=True):
                results[index] = result
        return results

    def _get_pipeline(self, path: Path) -> Pipeline[Any]:
        with self._lock:
            if path not in self._pipelines:
                self._pipelines[path] = self._load(path)
            return self._pipelines[path]

    def _select_path(self, item: str | list[str], index: int) -> Path | None:
        """Return the model for `item`, or None if it goes to the default model."""
        text = item if isinstance(item, str) else " ".join(item)
        script = detect_script(text)
        if path := self._path_by_script.get(script):
            if not self._mixes_models:
                self._default_path, self._path_by_script = path, {script: path}
            self._has_matched = True
            return path
        # A Chinese document has lines such as "OK" or a product's name.
        if script is None or (script == "Latin" and self._has_matched and self._mixes_models):
            return None
        choices = ", ".join(f"{name} ({BUNDLED_MODELS[name]})" for name in self._bundled_names)
        cause = "no default model supports the script of this text"
        if self._has_matched and not self._mixes_models:
            cause = "this text is in another script than the first"
        hint = f"Select one model for all texts with -m: {choices}, or a model file."
        raise ScriptError(f"{cause}. {hint}", index)
