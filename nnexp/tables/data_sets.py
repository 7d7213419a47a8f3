"""Find the runs that were graded on the same examples, and name their data.

Data goes by its content. Two data sets called `files` may have different test examples, and so get
a column each. Two training files may share a test file, and so get two rows of one column.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from nnexp.data.loading import source_of
from nnexp.data.settings import PATH_KEYS, is_users_file, name_after
from nnexp.runs.keys import (
    TRAIN_SIZE,
    UNSET,
    Choice,
    as_typed,
    choice_of,
    describe,
    differing_data_keys,
    value_of,
    varying_keys,
)
from nnexp.tracking.run import Run
from nnexp.utils.grouping import group_by

_HASH_SHOWN = 8  # characters


def example_ids(runs: Sequence[Run], split: str) -> dict[str, str]:
    """Return an id of the examples in each run's test or dev split, by the run's id.

    Two runs have the same examples if their keys overlap, directly or through other runs.
    """
    keys_by_run = {run.id: run.dev_keys if split == "dev" else run.test_keys for run in runs}
    linked: list[frozenset[str]] = []
    for keys in set(keys_by_run.values()):
        overlapping = [group for group in linked if group & keys]
        linked = [group for group in linked if group not in overlapping]
        linked.append(keys.union(*overlapping))
    id_by_key = {key: min(group) for group in linked for key in group}
    return {run_id: id_by_key[min(keys)] for run_id, keys in keys_by_run.items()}


def column_key(run: Run, examples: Mapping[str, str]) -> object:
    """Return a key for the runs with the same examples, by `example_ids`, and training size."""
    return examples[run.id], value_of(run, TRAIN_SIZE)


def name_columns(
    runs: Sequence[Run], examples: Mapping[str, str], axes: Sequence[str], split: str
) -> dict[str, str]:
    """Return the name of each run's column, by the run's id. `examples` is from `example_ids`.

    Columns that share a name get what differs between them added to it, unless `axes` show that.
    """
    by_examples = group_by(runs, lambda run: examples[run.id])
    names = {key: _shared_name(same, split) for key, same in by_examples.items()}
    data_axes = [key for key in axes if key.startswith("data.")]

    def as_shown(run: Run) -> object:
        return names[examples[run.id]], choice_of(run, data_axes)

    longer_names: dict[object, str] = {}
    for namesakes in group_by(runs, as_shown).values():
        sets = list(group_by(namesakes, lambda run: examples[run.id]).values())
        if len(sets) > 1:
            for (run, *_), label in zip(sets, _column_labels(sets), strict=True):
                name = f"{names[examples[run.id]]} ({label})"
                longer_names.setdefault(column_key(run, examples), name)
    return {
        run.id: longer_names.get(column_key(run, examples), names[examples[run.id]]) for run in runs
    }


def data_differences(runs: Iterable[Run]) -> dict[str, Choice]:
    """Return the keys and values that it takes to tell the runs' data apart, by its source."""
    newest = _newest_by_source(runs)
    variants = list(newest.values())
    labels: list[Choice] = [() for _ in variants]
    for key in [*differing_data_keys(variants), "data.name"]:
        values = _short_values(variants, key)
        longer = [(*label, (key, value)) for label, value in zip(labels, values, strict=True)]
        if len(set(longer)) > len(set(labels)):
            labels = longer

    differences = dict(zip(newest, labels, strict=True))
    for source, label in zip(newest, labels, strict=True):
        if labels.count(label) > 1:  # a file was edited
            differences[source] += (("data.content", source[:_HASH_SHOWN]),)
    return differences


def _newest_by_source(runs: Iterable[Run]) -> dict[str, Run]:
    """Return one run for each content of the data. A file may have moved since the older ones."""
    return {source_of(run.fingerprint): run for run in sorted(runs, key=lambda run: run.started)}


def _shared_name(runs: Sequence[Run], split: str) -> str:
    """Return one name for the data of runs that were graded on the same examples."""
    trained = [run for run in runs if run.finished and not run.is_added]
    variants = _newest_by_source(trained or runs).values()
    names = sorted({run.data for run in variants})
    # `sst2` stands for `sst2_phrases` too.
    if all(re.match(rf"{re.escape(names[0])}($|[\W_])", name) for name in names):
        return names[0]
    file, *others = {run.params.get(f"data.{split}", "null") for run in variants}
    has_one_file = not others and file != "null" and is_users_file(file)
    file_name = name_after(file) if has_one_file else None
    return file_name or " + ".join(names)


def _column_labels(sets: Sequence[Sequence[Run]]) -> list[str]:
    """Return the shortest words that tell apart these sets of runs, each on other examples."""
    variants = [list(_newest_by_source(runs).values()) for runs in sets]
    within_sets = {key for runs in variants for key in differing_data_keys(runs)}
    varying = varying_keys((run for runs in variants for run in runs), data=True)
    keys = [key for key in varying if key != "data" and key not in within_sets]
    keys.sort(key=lambda key: (key != "data.train", key != "data.task"))
    newest = [runs[-1] for runs in sets]

    def label(run: Run, key: str, parts: int) -> str:
        end = _path_end(value_of(run, key) or "", parts)
        return end if key == "data.train" else describe(((key, end),))

    attempts = [[label(run, key, parts) for run in newest] for key in keys for parts in (1, 2)]
    attempts.append([describe(choice_of(run, keys)) for run in newest])
    for labels in attempts:
        if len(set(labels)) == len(sets):
            return labels
    return [run.fingerprint[:_HASH_SHOWN] for run in newest]


def _short_values(runs: Sequence[Run], key: str) -> list[str]:
    """Return each run's value for the key. A path keeps only as much of its end as it needs."""
    stored = [run.params.get(key) for run in runs]
    unset = next((value for value in stored if value in UNSET), None) or "null"
    values = [unset if value is None else value for value in stored]
    if key not in PATH_KEYS:
        return [as_typed(value) for value in values]
    for parts in 1, 2:
        ends = [_path_end(value, parts) for value in values]
        if len(set(ends)) == len(set(values)):
            return ends
    return values


def _path_end(path: str, parts: int) -> str:
    return PurePath(*PurePath(path).parts[-parts:]).as_posix()
