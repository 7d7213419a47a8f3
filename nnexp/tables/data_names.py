"""Names for data sets, which go by their content: two called `files` may be different data."""

from collections.abc import Callable, Sequence
from pathlib import PurePath

from nnexp.runs.keys import choice_of, describe, value_of, varying_keys
from nnexp.tracking.run import Run
from nnexp.utils.grouping import group_by


def name_data(runs: Sequence[Run], axes: Sequence[str]) -> dict[str, str]:
    """By run id. Data sets that share a name get what differs between them added to it."""
    shown = ["data", *(key for key in axes if key.startswith("data."))]
    names = {}
    for namesakes in group_by(runs, lambda run: choice_of(run, shown)).values():
        newest = {run.fingerprint: run for run in namesakes}
        differences = _differences(list(newest.values()))
        for run in namesakes:
            difference = differences[run.fingerprint]
            names[run.id] = f"{run.data} ({difference})" if difference else run.data
    return names


def _differences(data_sets: Sequence[Run]) -> dict[str, str]:
    """By fingerprint: the shortest telling words."""
    keys = sorted(varying_keys(data_sets, data=True), key=lambda key: key != "data.train")

    def path_ends(key: str, parts: int) -> Callable[[Run], str]:
        def name(run: Run) -> str:
            end = PurePath(*PurePath(value_of(run, key) or "").parts[-parts:]).as_posix()
            return end if key == "data.train" else describe(((key, end),))

        return name

    def everything(run: Run) -> str:
        return describe(choice_of(run, keys))

    for name in [*(path_ends(key, parts) for key in keys for parts in (1, 2)), everything]:
        if len(set(map(name, data_sets))) == len(data_sets):
            return {run.fingerprint: name(run) for run in data_sets}
    return {run.fingerprint: run.fingerprint[:8] for run in data_sets}
