"""A task owns all that depends on what a label is. Other code asks it, and never tests which it is.

The task is decided here, from the data's keys or from examples in memory, and then passed on.
"""

from collections.abc import Collection
from typing import TypeVar

from nnexp.data.examples import Examples
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError, suggest
from nnexp.tasks.language_model import LanguageModelling
from nnexp.tasks.one_label import OneLabel
from nnexp.tasks.open_set import OpenSet
from nnexp.tasks.regression import Regression
from nnexp.tasks.several_labels import SeveralLabels
from nnexp.tasks.task import Task

T = TypeVar("T", bound=Task)

ONE_LABEL, SEVERAL_LABELS = OneLabel(), SeveralLabels()
REGRESSION, LANGUAGE_MODEL = Regression(), LanguageModelling()
TASKS: dict[str, Task] = {
    task.name: task for task in (ONE_LABEL, SEVERAL_LABELS, REGRESSION, LANGUAGE_MODEL)
}


def task_named(name: str, *, multi_label: bool = False) -> Task:
    """Return the task that the keys `data.task` and `data.multi_label` stand for."""
    if name not in TASKS:
        raise NnexpError(f"data.task cannot be {name!r}. {suggest(name, TASKS)}")
    if not multi_label:
        return TASKS[name]
    if name not in (ONE_LABEL, SEVERAL_LABELS):
        raise NnexpError(
            f"data.task={name} cannot have several labels. Leave out data.multi_label."
        )
    return SEVERAL_LABELS


def with_unknown_label(task: T, label: str | None) -> T | OpenSet:
    """Return the task in which `label`, if one is given, means "none of the classes"."""
    if label is None:
        return task
    if task == SEVERAL_LABELS:
        raise NnexpError(
            "data.unknown_label is for one label a text. With several, a text that fits no class "
            "simply has no label. Leave the key out."
        )
    if task != ONE_LABEL:
        raise NnexpError(
            f"data.unknown_label needs classes, and {task.description} has none. Leave the key out."
        )
    return OpenSet(label)


def task_for(settings: DataSettings) -> Task:
    """Return the task of a data set, whose other keys must suit it."""
    task = task_named(settings.task, multi_label=settings.multi_label)
    task = with_unknown_label(task, settings.unknown_label)
    task.check_settings(settings)
    return task


def task_of(examples: Examples, offered: Collection[str] = ()) -> Task:
    """Return the task that some examples name, or else the first that their labels suit.

    The labels 1 and 2 could be classes or numbers, so a task that is `offered` comes first.
    """
    if examples.task:
        task = task_named(examples.task)
        if examples.labels and not task.suits(examples.labels):
            raise NnexpError(
                f"The label {examples.labels[0]!r} does not suit {task.description}. "
                "Give each text a list if it can have several labels, and otherwise one label."
            )
        return task
    suited = [task for task in TASKS.values() if task.suits(examples.labels)]
    return next((task for task in suited if task in offered), suited[0])
