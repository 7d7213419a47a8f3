"""A sweep's table has notes on what few labels mean for it, which only the examples can tell."""

from collections.abc import Sequence
from statistics import median

from nnexp.data.loading import Dataset
from nnexp.runs.spec import RunSpec
from nnexp.utils.wording import counted

# With no more examples than this in the median class, a dev split holds one or two of each.
_FEW_EXAMPLES = 20


def few_label_notes(specs: Sequence[RunSpec]) -> list[str]:
    notes = []
    for spec in specs:
        dataset, data = spec.dataset, spec.values["data"]
        if not (dataset.dev_folds or spec.awaits_members):
            continue
        counts = dataset.task.class_counts(dataset.train.labels).values()
        if dataset.dev_folds:
            if 1 in counts:
                notes.append(
                    "Cross-validation cannot predict a class's only example, so on dev all rows "
                    "get the same guess for it."
                )
            is_test_cut = not any(data[key] for key in ("test", "split_column", "folds"))
            if data["train"] and is_test_cut and not data["shots"]:
                notes.append(_cut_note(dataset))
        elif counts and median(counts) <= _FEW_EXAMPLES:
            notes.append(
                f"{dataset.name} has few examples of each class. The sweep few_shot spends "
                "none on dev, and reads the labels' names too."
            )
    return list(dict.fromkeys(notes))


def _cut_note(dataset: Dataset) -> str:
    return (
        f"Test is {counted(len(dataset.test), 'example')} cut from {dataset.name}. "
        "With --all-data, nnexp export learns from those too, and data.folds=5 tests on them all."
    )
