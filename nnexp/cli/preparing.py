"""The commands `check`, `list` and `splits` help to get the data ready."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

from nnexp.cli.flags import add_config_dir, add_overrides, add_reading_flags, read_options
from nnexp.config.workspace import SWEEPS, Workspace, shadow_message
from nnexp.errors import NnexpError, collected_warnings
from nnexp.utils.wording import counted, listing, printable, quote

if TYPE_CHECKING:
    from nnexp.data.examples import Examples
    from nnexp.data.labels import LabelRules
    from nnexp.data.options import ReadOptions
    from nnexp.data.reading import DataFile

log = logging.getLogger(__name__)

_EXAMPLES_SHOWN = 3
_CLASSES_SHOWN = 30
_PREVIEW_CHARACTERS = 200
_LINE_WIDTH = 100

# Each kind has its config group, and how to choose one of it.
_KINDS = {
    "models": ("model", "model="),
    "data": ("data", "data="),
    "sweeps": (SWEEPS, "nnexp sweep NAME"),
    "features": ("model/features", "model/features="),
    "optimizers": ("model/optimizer", "model/optimizer="),
    "schedules": ("model/schedule", "model/schedule="),
}


def configure_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a data file or folder, or - for standard input; each is set against the earlier ones",
    )
    parser.add_argument("--format", choices=["text", "json"], default="text", help="of the output")
    parser.add_argument(
        "--suspects",
        type=Path,
        metavar="OUT.csv",
        help="train quick models, and list the first file's likeliest wrong labels here",
    )
    parser.add_argument("--group-pattern", metavar="REGEX", help="the group in an id or file name")
    parser.add_argument("--group-similar", action="store_true", help="near copies form a group")
    add_reading_flags(parser)


def run_check(args: argparse.Namespace) -> None:
    """Show what is read from data files, and what is suspect about them."""
    from nnexp.data.formats.sources import saved_splits
    from nnexp.data.groups import with_groups

    options = read_options(args)
    if args.suspects:  # Its rows are found again by their ids, if the file has any.
        options = replace(options, remembered={"id_column": "id"})
    names = [path for name in args.files for path in saved_splits(name).values() or [name]]
    with collected_warnings("nnexp.data") as warnings:
        files, paths = _read_files(names, args.labels or [], options)
    files = with_groups(files, args.group_pattern, similar=args.group_similar)
    report = _check_report(files, paths, options)
    report["warnings"][:0] = warnings
    if args.format == "json":
        print(json.dumps(report, indent=2))
    else:
        _print_check_report(report, options.task)
    if args.suspects:
        from nnexp.suspects import list_suspects

        title, first = next(iter(files.items()))
        inputs = [*args.files, *(args.labels or []), *filter(None, [args.label_names])]
        count = list_suspects(first.examples, args.suspects, inputs)
        listed = counted(count, "label")
        log.info("%s lists %s of %s, the most suspect first.", args.suspects, listed, title)


def _read_files(
    paths: list[str], label_paths: list[str], options: "ReadOptions"
) -> tuple[dict[str, "DataFile"], dict[str, Path]]:
    """Return each file, or each split of a file that has splits, by its title. And their paths."""
    from nnexp.data.settings import SPLIT_KEYS

    if label_paths and len(label_paths) != len(paths):
        raise NnexpError("Give --labels once for each file, in the same order.")
    files: dict[str, DataFile] = {}
    path_of: dict[str, Path] = {}
    for i, path in enumerate(paths):
        file_options = replace(options, labels=label_paths[i] if label_paths else None)
        file = _read_as_in_training(path, file_options, first=next(iter(files.values()), None))
        title = printable(path)
        if path in paths[:i]:
            title += f" ({paths[:i].count(path) + 1})"
        for split in sorted(set(file.splits), key=["", *SPLIT_KEYS].index):
            if split:
                rows = [row for row, name in enumerate(file.splits) if name == split]
                files[f"{title}::{split}"] = file.take(rows)
            else:
                files[title] = file
        path_of = dict.fromkeys(files, Path(path)) | path_of
    return files, path_of


def _read_as_in_training(path: str, options: "ReadOptions", first: "DataFile | None") -> "DataFile":
    """Read a file, and spell its labels as the `first` file does, if there is one."""
    from nnexp.data.formats.sources import FileSource
    from nnexp.data.labels import spelt_like
    from nnexp.data.reading import read_file

    if options.format:
        is_plain_text = options.format == "text"
    else:
        is_plain_text = FileSource(Path(path)).extension == ".word"
    labelled = options.task.has_labels and (options.labels is not None or not is_plain_text)
    file = read_file(path, options, labelled=labelled, names=first.numbering if first else None)
    if first:
        labels = options.task.rename_all(file.examples.labels, spelt_like(first.classes))
        file = file.with_labels(labels)
    return replace(file, examples=file.parsed_examples(printable(path), first))


def _check_report(
    files: dict[str, "DataFile"], paths: dict[str, Path], options: "ReadOptions"
) -> dict[str, Any]:
    """Return all that `check` finds, as its JSON output has it."""
    from nnexp.data.diagnostics import column_warnings, compare
    from nnexp.data.files import guessed_roles, unread_columns
    from nnexp.data.findings import LOOKED_FOR
    from nnexp.data.times import parse_times
    from nnexp.data.unread import uncut

    with_paths = {title: (file, paths[title]) for title, file in files.items()}
    splits = {title: file.examples for title, file in files.items()}
    diagnostics = compare(splits, options.task, uncut(with_paths, options))
    class_counts: Counter[str] = Counter()
    for split in diagnostics["splits"].values():
        class_counts.update(split["labels"])
    first = next(iter(files.values()))
    # This refuses times that training could not put in order.
    parse_times(first.examples.times, first.line_of)
    unread = unread_columns(first, options.split_column)
    warnings = column_warnings(first.columns, guessed_roles(first, options), unread)
    return {
        "examples": sum(len(file.examples) for file in files.values()),
        "labels": dict(sorted(class_counts.items())),
        "files": [
            {
                "file": title,
                "format": file.format,
                "columns": _columns_by_role(file),
                "features": _feature_kinds(first.examples),
                **diagnostics["splits"][title],
                "overlap": diagnostics["overlap"].get(title),
                "first_examples": _first_examples(file.examples),
            }
            for title, file in files.items()
        ],
        "warnings": [*warnings, *diagnostics["warnings"]],
        "leaks": diagnostics["leaks"],
        "findings": diagnostics["findings"],
        "looked_for": LOOKED_FOR,
    }


def _feature_kinds(train: "Examples") -> dict[str, str]:
    from nnexp.data.cells import are_numbers

    features = train.features.items()
    return {name: "numbers" if are_numbers(cells) else "categories" for name, cells in features}


def _columns_by_role(file: "DataFile") -> dict[str, Any]:
    columns = dict(file.columns)
    if file.examples.features:
        columns["features"] = list(file.examples.features)
    return columns


def _first_examples(examples: "Examples") -> list[dict[str, Any]]:
    first = examples.take(range(min(_EXAMPLES_SHOWN, len(examples))))
    records = []
    for i in range(len(first)):
        record: dict[str, Any] = {"id": first.ids[i]} if first.ids else {}
        record["label"] = first.labels[i] if first.labels else None
        for name, texts in first.inputs.text_columns().items():
            record[name] = texts[i][:_PREVIEW_CHARACTERS]
        records.append(record)
    return records


def _print_check_report(report: dict[str, Any], task: "LabelRules") -> None:
    first_title = report["files"][0]["file"]
    for file in report["files"]:
        print(file["file"])
        for heading, lines in _file_lines(file, first_title, task).items():
            for i, line in enumerate(lines):
                print(f"  {heading if i == 0 else '':<12}{line}")
        print()
    for warning in report["warnings"]:
        print(f"Warning{' (serious)' if warning in report['leaks'] else ''}: {warning}")
    verdict = "Nothing else is suspect." if report["warnings"] else "Nothing is suspect."
    print(fill(f"{verdict} nnexp looked for {report['looked_for']}.", _LINE_WIDTH))


def _file_lines(file: dict[str, Any], first_title: str, task: "LabelRules") -> dict[str, list[str]]:
    """Return the lines that describe one file of the report, by their heading."""
    has_labels = file["first_examples"][0]["label"] is not None
    summary = task.summary(file) if has_labels else None
    overlap = file["overlap"]
    return {
        "format": [file["format"]],
        "columns": [
            f"{role} in {listing([name] if isinstance(name, str) else name)}"
            for role, name in file["columns"].items()
        ],
        "features": [f"{quote(name)} as {kind}" for name, kind in file["features"].items()],
        "examples": [f"{file['examples']:,}"],
        "first": [_example_line(example, task) for example in file["first_examples"]],
        "classes": _class_lines(Counter(file["labels"]), file["examples"]),
        "labels": [summary] if summary else [],
        "words": ["min {min:,}, median {median:,g}, max {max:,}".format(**file["words"])],
        "duplicates": [f"{file['duplicates']:,}"],
        "near copies": [f"{file['near_copies']:,}"],
        "conflicts": [f"{file['conflicts']:,}"],
        "overlap": [] if overlap is None else [f"{overlap:,} also in {first_title}"],
    }


def _example_line(example: dict[str, Any], task: "LabelRules") -> str:
    cells = []
    if example.get("id"):
        cells.append(printable(example["id"]))
    if example["label"] is not None:
        cells.append(task.label_text(example["label"], quote, ", ") or "(none)")
    if "pair" in example:
        cells += [quote(example["text"], 40), quote(example["pair"], 40)]
    else:
        cells.append(quote(example["text"], 70))
    return "  ".join(cells)


def _class_lines(counts: Counter[str], total: int) -> list[str]:
    width = len(f"{total:,}")
    shown = counts.most_common(_CLASSES_SHOWN)
    lines = [f"{n:>{width},}  {n / total:6.1%}  {quote(label)}" for label, n in shown]
    if len(counts) > len(shown):
        lines.append(f"and {len(counts) - len(shown):,} more")
    return lines


def configure_list(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=list(_KINDS), help="default: all")
    add_config_dir(parser)


def run_list(args: argparse.Namespace) -> None:
    """List the models, data sets, sweeps and other config groups, your own included."""
    workspace = Workspace.at(args.config_dir)
    kinds = [args.kind] if args.kind else list(_KINDS)
    sections = []
    for kind in kinds:
        group, usage = _KINDS[kind]
        lines = [f"{kind} ({usage})"]
        for name, file in sorted(workspace.options(group).items()):
            lines.append(f"  {name:<19} {_first_line_comment(file)}".rstrip())
        sections.append("\n".join(lines))
        for file in workspace.shadowed(group).values():
            log.warning(shadow_message(file))
    print("\n\n".join(sections))


def _first_line_comment(file: Path) -> str:
    first_line = file.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
    return first_line.lstrip("# ") if first_line.startswith("#") else ""


def configure_splits(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets train.jsonl, dev.jsonl and test.jsonl; with folds, a folder for each",
    )


def run_splits(args: argparse.Namespace) -> None:
    """Write the very examples that nnexp trains and grades on, for another system to use."""
    from nnexp.config.composer import Composer
    from nnexp.config.request import Request

    request = Request(args.overrides, Composer(Workspace.at(args.config_dir)))
    folds = request.without_model()
    files: dict[Path, Examples | None] = {}
    for fold in folds:
        dataset = request.maker.sample(fold.data, fold.seed)
        folder = args.output / f"fold-{fold.data.fold}" if len(folds) > 1 else args.output
        for split in "train", "dev", "test":
            files[folder / f"{split}.jsonl"] = getattr(dataset, split)
    for file, examples in files.items():
        if file.exists() and (not examples or file.read_bytes() != _as_json_lines(examples)):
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


def _as_json_lines(examples: "Examples") -> bytes:
    """Encode examples in ASCII, since some readers take other characters for the end of a line."""
    from nnexp.data.examples import FEATURE

    columns: dict[str, Sequence[Any]] = {"id": examples.ids, **examples.inputs.text_columns()}
    if examples.labels:
        columns["label"] = examples.labels
    for role, cells in examples.metadata.items():
        name = role.removeprefix(FEATURE)
        # A feature keeps its prefix only where its name is taken, as by a feature called `id`.
        columns[role if name in columns else name] = cells
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return "".join(json.dumps(record) + "\n" for record in records).encode()
