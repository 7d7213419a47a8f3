"""Write the very examples that nnexp trains and grades on, for another system to use."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnexp.cli.flags import add_overrides
from nnexp.data.examples import FEATURE, Examples
from nnexp.errors import NnexpError
from nnexp.utils.wording import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets train.jsonl, dev.jsonl and test.jsonl; with folds, a folder for each",
    )


def run(args: argparse.Namespace) -> None:
    from nnexp.config.composer import Composer
    from nnexp.config.request import Request
    from nnexp.config.workspace import Workspace

    request = Request(args.overrides, Composer(Workspace.at(args.config_dir)))
    folds, files = request.without_model(), {}
    for fold in folds:
        dataset = request.maker.sample(fold.data, fold.seed)
        folder = args.output / f"fold-{fold.data.fold}" if len(folds) > 1 else args.output
        for split in "train", "dev", "test":
            files[folder / f"{split}.jsonl"] = getattr(dataset, split)
    for file, examples in files.items():
        if file.exists() and file.read_bytes() != (examples and _as_json_lines(examples)):
            raise NnexpError(
                f"{printable(file)} holds something else. Delete it, or choose another folder."
            )
    for file, examples in files.items():
        if examples:
            file.parent.mkdir(parents=True, exist_ok=True)
            partial = file.with_suffix(".partial")
            partial.write_bytes(_as_json_lines(examples))
            partial.replace(file)
            print(f"{printable(file)}: {counted(len(examples), 'example')}")


def _as_json_lines(examples: Examples) -> bytes:
    """In ASCII, since some readers take other characters for the end of a line."""
    columns: dict[str, Sequence[Any]] = {"id": examples.ids, **examples.inputs.text_columns()}
    if examples.labels:
        columns["label"] = examples.labels
    for role, cells in examples.metadata.items():
        name = role.removeprefix(FEATURE)
        # A feature keeps its prefix only where its name is taken, as by a feature called `id`.
        columns[role if name in columns else name] = cells
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return "".join(json.dumps(record) + "\n" for record in records).encode()
