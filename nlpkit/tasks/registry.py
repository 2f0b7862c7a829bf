"""Looking up tasks by name."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nlpkit.errors import create_unknown_name_error

if TYPE_CHECKING:
    from nlpkit.tasks.base import Task

_registered_tasks: dict[str, Task[Any]] = {}


def register_task(task: Task[Any]) -> None:
    """Add a task that is defined outside this package."""
    _registered_tasks[task.name] = task


def get_task_names() -> list[str]:
    return sorted({*_find_task_modules(), *_registered_tasks})


def get_task(name: str) -> Task[Any]:
    """Import only the named task, so that a cold start loads no other task's libraries."""
    if name not in get_task_names():
        raise create_unknown_name_error("task", name, get_task_names())
    task: Task[Any] = _registered_tasks.get(name) or import_module(f"nlpkit.tasks.{name}").TASK
    return task


@cache
def _find_task_modules() -> set[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return {module.name for module in modules} - {"base", "registry", "shared"}
