"""No module outside nlpkit/tasks compares with task names or tabulates them."""

import ast
from pathlib import Path

import pytest

import nlpkit
from nlpkit.tasks.registry import get_task_names


def get_task_literals(nodes):
    return {node.value for node in nodes if isinstance(node, ast.Constant)} & {*get_task_names()}


def depends_on_task_names(node):
    match node:
        case ast.Dict(keys=items) | ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return len(get_task_literals(items)) > 1
        case ast.Compare():
            subject, literals = node, get_task_literals(ast.walk(node))
        case ast.Match(subject, cases):
            literals = get_task_literals(n for case in cases for n in ast.walk(case.pattern))
        case _:
            return False
    # "tag" is also the name of a field, so it counts only in an expression about a task.
    return bool(literals if "task" in ast.unparse(subject) else literals - {"tag"})


def find_dependent_lines(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if depends_on_task_names(node)]


@pytest.mark.parametrize(
    ("source", "expected_lines"),
    [
        ('pipeline.task == "tag"', [1]),
        ('name in ("lm",)', [1]),
        ('{"tag": 1, "classify": 2}', [1]),
        ('match name:\n  case "forecast": pass', [1]),
        ('field == "tag"', []),
        ('["translate", "a text"]', []),
    ],
)
def test_dependencies_are_detected(source, expected_lines):
    assert find_dependent_lines(source) == expected_lines


def test_only_the_tasks_package_depends_on_task_names():
    package = Path(nlpkit.__file__).parent
    paths = [path for path in package.rglob("*.py") if not path.is_relative_to(package / "tasks")]
    assert paths
    assert not [
        f"{path}:{line}" for path in paths for line in find_dependent_lines(path.read_bytes())
    ]
