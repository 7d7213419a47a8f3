"""Show what is read from data files, and what is suspect about them."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nnexp.cli.reading import add_reading_flags, read_options
from nnexp.data.diagnostics import compare
from nnexp.data.formats.detection import format_by_name
from nnexp.data.options import ReadOptions
from nnexp.data.reading import DataFile, read_file
from nnexp.wording import printable, quote

EXAMPLES_SHOWN = 3
CLASSES_SHOWN = 30
PREVIEW_CHARACTERS = 200


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a data file or folder, or - for standard input; later ones are set against the first",
    )
    parser.add_argument("--format", choices=["text", "json"], default="text", help="of the output")
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    options = read_options(args)
    report = _report({printable(name): _read(name, options) for name in dict.fromkeys(args.files)})
    if args.format == "json":
        print(json.dumps(report, indent=2))
    else:
        print(*_lines(report), sep="\n")


def _read(name: str, options: ReadOptions) -> DataFile:
    format = options.format or format_by_name(Path(name))
    return read_file(name, options, labelled=format != "text")


def _report(files: dict[str, DataFile]) -> dict[str, Any]:
    found = compare({name: file.examples for name, file in files.items()})
    labels = Counter(label for file in files.values() for label in file.examples.labels)
    return {
        "examples": sum(len(file.examples) for file in files.values()),
        "labels": dict(sorted(labels.items())),
        "files": [
            {
                "file": name,
                "format": file.format,
                "columns": file.columns,
                **found["splits"][name],
                "overlap": found["overlap"].get(name),
                "first_examples": _first_examples(file),
            }
            for name, file in files.items()
        ],
        "warnings": found["warnings"],
    }


def _first_examples(file: DataFile) -> list[dict[str, str | None]]:
    texts, labels = file.examples.texts[:EXAMPLES_SHOWN], file.examples.labels
    return [
        {"label": labels[i] if labels else None, "text": text[:PREVIEW_CHARACTERS]}
        for i, text in enumerate(texts)
    ]


def _lines(report: dict[str, Any]) -> Iterator[str]:
    for file in report["files"]:
        yield file["file"]
        for heading, values in _facts(file, report["files"][0]["file"]).items():
            for i, value in enumerate(values):
                yield f"  {'' if i else heading:<12}{value}"
        yield ""
    yield from [f"Warning: {warning}" for warning in report["warnings"]] or ["Nothing is suspect."]


def _facts(file: dict[str, Any], first: str) -> dict[str, list[str]]:
    return {
        "format": [file["format"]],
        "columns": [f"{role} in {quote(name)}" for role, name in file["columns"].items()],
        "examples": [f"{file['examples']:,}"],
        "first": [_example_line(**example) for example in file["first_examples"]],
        "classes": _class_lines(Counter(file["labels"])),
        "words": ["min {min:,}, median {median:,g}, max {max:,}".format(**file["words"])],
        "duplicates": [f"{file['duplicates']:,}"],
        "conflicts": [f"{file['conflicts']:,}"],
        "overlap": [] if file["overlap"] is None else [f"{file['overlap']:,} also in {first}"],
    }


def _example_line(label: str | None, text: str) -> str:
    return f"{quote(label)}  {quote(text, 70)}" if label else quote(text, 70)


def _class_lines(counts: Counter[str]) -> list[str]:
    total = counts.total()
    width = len(f"{total:,}")
    shown = counts.most_common(CLASSES_SHOWN)
    lines = [f"{n:>{width},}  {n / total:6.1%}  {quote(label)}" for label, n in shown]
    if len(counts) > len(shown):
        lines.append(f"and {len(counts) - len(shown):,} more")
    return lines
