"""Code outside `tasks/` asks the task, and never tests which one it is."""

import ast

import pytest

from nnexp import tasks
from tests.support import ROOT

CONSTANTS = {name for name, value in vars(tasks).items() if isinstance(value, tasks.Task)}
CLASSES = {type(task).__name__ for task in tasks.TASKS.values()}


def names_a_task(node):
    if isinstance(node, ast.Constant):
        return node.value in tasks.TASKS
    return isinstance(node, ast.Name) and node.id in CONSTANTS | CLASSES


def lines_that_test_the_task(source):
    lines = []
    for node in ast.walk(ast.parse(source)):
        is_isinstance = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance"
        is_test = is_isinstance or isinstance(node, ast.Compare | ast.MatchValue | ast.MatchClass)
        if is_test and any(map(names_a_task, ast.walk(node))):
            lines.append(node.lineno)
    return lines


@pytest.mark.parametrize(
    "source", ["task == 'regression'", "task in (ONE_LABEL,)", "isinstance(task, Regression)"]
)
def test_a_test_of_the_task_is_noticed(source):
    assert lines_that_test_the_task(source) == [1]


def test_nothing_outside_tasks_tests_the_task():
    places = [
        f"{file.relative_to(ROOT)}:{line}"
        for file in (ROOT / "nnexp").rglob("*.py")
        if file.parent.name != "tasks"
        for line in lines_that_test_the_task(file.read_text())
    ]
    assert places == []
