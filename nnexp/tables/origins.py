"""Where a table's runs came from: the commands that made them, and their data."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from nnexp.data.paths import BUNDLED, CORPUS
from nnexp.data.settings import SPLIT_KEYS
from nnexp.errors import NnexpError
from nnexp.tables.cell import Cell
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.tracking.store import Store


def commands_behind(cells: Iterable[Cell]) -> list[str]:
    """Oldest first."""
    runs = sorted((run for cell in cells for run in cell.runs), key=lambda run: run.started)
    return list(dict.fromkeys(run.tags[Tag.COMMAND] for run in runs if Tag.COMMAND in run.tags))


def data_sources(store: Store, cells: Sequence[Cell]) -> dict[str, str]:
    """By the data's name."""
    runs = {cell.place.data: cell.runs[0] for cell in cells}
    return {name: _source(store, run) for name, run in runs.items() if "data.train" in run.params}


def _source(store: Store, run: Run) -> str:
    train = run.params["data.train"]
    if train == "null":
        return "a table in memory"
    if train.startswith(BUNDLED):
        return "nnexp's bundled files"
    if train.startswith(CORPUS):
        with suppress(NnexpError, KeyError, StopIteration):
            downloads = store.read_json(run, Artifact.CONFIG)["data"]["downloads"]
            file = train.partition("::")[0]
            return next(d["url"] for d in downloads if f"{CORPUS}{d['file']}".startswith(file))
    files = (run.params.get(f"data.{split}", "null") for split in SPLIT_KEYS)
    here = f"{Path.cwd()}{os.sep}"  # left out, since tables and reports are passed on
    return ", ".join(dict.fromkeys(file.removeprefix(here) for file in files if file != "null"))
