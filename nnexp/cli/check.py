"""Show what is read from data files, and what is suspect about them."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnexp.cli.reading import add_reading_flags, read_options
from nnexp.data.diagnostics import column_warnings, compare
from nnexp.data.examples import Label
from nnexp.data.files import guessed_roles, unread_columns
from nnexp.data.formats.sources import FileSource
from nnexp.data.label_names import spelt_like
from nnexp.data.labels import LabelRules
from nnexp.data.options import ReadOptions
from nnexp.data.reading import DataFile, read_file
from nnexp.data.settings import SPLIT_KEYS
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, printable, quote

EXAMPLES_SHOWN = 3
CLASSES_SHOWN = 30
PREVIEW_CHARACTERS = 200


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a data file or folder, or - for standard input; each is set against the earlier ones",
    )
    parser.add_argument("--format", choices=["text", "json"], default="text", help="of the output")
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    options = read_options(args)
    report = _report(_read_all(args.files, args.labels or [], options), options)
    if args.format == "json":
        print(json.dumps(report, indent=2))
    else:
        print(*_lines(report, options.task), sep="\n")


def _read_all(names: list[str], labels: list[str], options: ReadOptions) -> dict[str, DataFile]:
    """Each file, or each split of it, under its own title, with labels as training has them."""
    if labels and len(labels) != len(names):
        raise NnexpError("Give --labels once for each file, in the same order.")
    files: dict[str, DataFile] = {}
    for i, name in enumerate(names):
        first = next(iter(files.values()), None)
        is_text = options.format == "text" or (not options.format and _is_word_file(name))
        file = read_file(
            name,
            replace(options, labels=labels[i] if labels else None),
            labelled=options.task.has_labels and (bool(labels) or not is_text),
            names=first.numbering if first else None,
        )
        if first:
            respell = spelt_like(first.classes)
            file = file.with_labels(options.task.rename_all(file.examples.labels, respell))
        file = replace(file, examples=file.parsed_examples(printable(name), first))
        title = printable(name) + f" ({names[: i + 1].count(name)})" * (name in names[:i])
        for split in sorted(set(file.splits), key=["", *SPLIT_KEYS].index):
            rows = (row for row, own in enumerate(file.splits) if own == split)
            files[f"{title}::{split}" if split else title] = file.take(rows) if split else file
    return files


def _is_word_file(name: str) -> bool:
    return FileSource(Path(name)).extension == ".word"


def _report(files: dict[str, DataFile], options: ReadOptions) -> dict[str, Any]:
    found = compare({name: file.examples for name, file in files.items()}, options.task)
    labels = sum((Counter(split["labels"]) for split in found["splits"].values()), Counter[str]())
    first = next(iter(files.values()))
    unread = unread_columns(first, options.split_column)
    doubts = column_warnings(first.columns, guessed_roles(first, options), unread)
    return {
        "examples": sum(len(file.examples) for file in files.values()),
        "labels": dict(sorted(labels.items())),
        "files": [
            {
                "file": name,
                "format": file.format,
                "columns": _columns(file),
                **found["splits"][name],
                "overlap": found["overlap"].get(name),
                "first_examples": _first_examples(file),
            }
            for name, file in files.items()
        ],
        "warnings": [*doubts, *found["warnings"]],
    }


def _columns(file: DataFile) -> dict[str, Any]:
    features = {"features": list(file.examples.features)} if file.examples.features else {}
    return {**file.columns, **features}


def _first_examples(file: DataFile) -> list[dict[str, Any]]:
    examples, shown = file.examples.take(range(min(EXAMPLES_SHOWN, len(file.examples)))), []
    texts = examples.inputs.text_columns()
    for i in range(len(examples)):
        shown.append(
            ({"id": examples.ids[i]} if examples.ids else {})
            | {"label": examples.labels[i] if examples.labels else None}
            | {key: column[i][:PREVIEW_CHARACTERS] for key, column in texts.items()}
        )
    return shown


def _lines(report: dict[str, Any], task: LabelRules) -> Iterator[str]:
    for file in report["files"]:
        yield file["file"]
        for heading, values in _facts(file, report["files"][0]["file"], task).items():
            for i, value in enumerate(values):
                yield f"  {'' if i else heading:<12}{value}"
        yield ""
    yield from [f"Warning: {warning}" for warning in report["warnings"]] or ["Nothing is suspect."]


def _facts(file: dict[str, Any], first: str, task: LabelRules) -> dict[str, list[str]]:
    summary = task.summary(file) if file["first_examples"][0]["label"] is not None else None
    return {
        "format": [file["format"]],
        "columns": [
            f"{role} in {listing([name] if isinstance(name, str) else name)}"
            for role, name in file["columns"].items()
        ],
        "examples": [f"{file['examples']:,}"],
        "first": [_example_line(task, **example) for example in file["first_examples"]],
        "classes": _class_lines(Counter(file["labels"]), file["examples"]),
        "labels": [summary] if summary else [],
        "words": ["min {min:,}, median {median:,g}, max {max:,}".format(**file["words"])],
        "duplicates": [f"{file['duplicates']:,}"],
        "conflicts": [f"{file['conflicts']:,}"],
        "overlap": [] if file["overlap"] is None else [f"{file['overlap']:,} also in {first}"],
    }


def _example_line(
    task: LabelRules, label: Label, text: str, pair: str | None = None, id: str | None = None
) -> str:
    labels = "" if label is None else task.label_text(label, quote, ", ") or "(none)"
    texts = [quote(text, 70)] if pair is None else [quote(text, 40), quote(pair, 40)]
    return "  ".join(filter(None, [id and printable(id), labels, *texts]))


def _class_lines(counts: Counter[str], total: int) -> list[str]:
    width = len(f"{total:,}")
    shown = counts.most_common(CLASSES_SHOWN)
    lines = [f"{n:>{width},}  {n / total:6.1%}  {quote(label)}" for label, n in shown]
    if len(counts) > len(shown):
        lines.append(f"and {len(counts) - len(shown):,} more")
    return lines
