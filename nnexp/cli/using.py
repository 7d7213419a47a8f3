"""The commands `predict`, `export` and `generate` put a trained model to use."""

import argparse
import csv
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnexp.cli.flags import add_config_dir, add_reading_flags, add_run, positive, read_options
from nnexp.errors import NnexpError
from nnexp.utils.wording import csv_text, listing, printable

if TYPE_CHECKING:
    from nnexp.data.examples import Label
    from nnexp.models.predictor import Predictor
    from nnexp.utils.arrays import Array


def configure_predict(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="default: stdin")
    parser.add_argument(
        "--scores", choices=["tsv", "csv", "jsonl"], help="add each class's probability"
    )
    add_reading_flags(parser)


def run_predict(args: argparse.Namespace) -> None:
    """Label each line or record of a file with a trained model."""
    from nnexp.data.reading import stream_batches
    from nnexp.lookup import open_model
    from nnexp.models.predictor import Predictor
    from nnexp.utils.progress import progress_bar

    model = open_model(args.run, trust_code=args.trust_code)
    if not isinstance(model, Predictor):
        raise NnexpError("That is a language model, which gives no labels. Try: nnexp generate")
    _refuse_needless_flags(args, model)
    options = read_options(args)
    batches = stream_batches(args.file, options, model.input_columns, pairs=model.takes_pairs)
    batch = next(batches, None)
    file_has_ids = batch is not None and any(batch.ids)
    with_ids = bool(args.id_column or (args.scores and file_has_ids))
    writer = _AnswerWriter(model, args.scores, with_ids=with_ids)
    done = 0
    with progress_bar("Predicting", None, visible=not sys.stdout.isatty()) as show:
        while batch:
            labels, scores = model.answer(batch.inputs)
            ids = batch.ids or [""] * len(batch)
            for id, label, row in zip(ids, labels, scores, strict=True):
                writer.write(id, label, row)
            sys.stdout.flush()
            done += len(batch)
            show(done, "")
            batch = next(batches, None)


def _refuse_needless_flags(args: argparse.Namespace, model: "Predictor[Any]") -> None:
    """Refuse the flags that ask for what this model cannot give or read."""
    class_flags = {
        "--scores": args.scores,
        "--multi-label": args.multi_label,
        "--label-separator": args.label_separator,
    }
    for flag, value in class_flags.items():
        if value:
            model.task.require_classes(flag)
    if args.feature_columns and set(args.feature_columns) != set(model.feature_columns):
        columns = listing(model.feature_columns) if model.feature_columns else "no columns"
        raise NnexpError(
            f"This model reads {columns} beside the text, as it did in training. "
            "Leave out --feature-columns."
        )


class _AnswerWriter:
    """An _AnswerWriter prints a model's answers, one to a line, in forms that `grade` reads back.

    It prints bare labels, unless ids or scores call for a table with a header, or for JSON Lines.
    """

    def __init__(self, model: "Predictor[Any]", scores_as: str | None, *, with_ids: bool) -> None:
        self._task, self._with_ids = model.task, with_ids
        self._scored_classes = model.classes if scores_as else []
        self._format = scores_as or ("tsv" if with_ids else "lines")
        delimiter = "," if self._format == "csv" else "\t"
        self._table = csv.writer(sys.stdout, delimiter=delimiter, lineterminator="\n")
        if self._format in ("csv", "tsv"):
            header = ["id", "label"] if with_ids else ["label"]
            header += [f"score:{printable(name)}" for name in self._scored_classes]
            self._table.writerow(header)

    def write(self, id: str, label: "Label", probabilities: "Array") -> None:
        scores = probabilities.round(6).tolist() if self._scored_classes else []
        if self._format == "lines":
            print(self._task.label_text(label, printable))
        elif self._format == "jsonl":
            record: dict[str, Any] = {"id": id} if self._with_ids else {}
            record["label"] = label
            record["scores"] = dict(zip(self._scored_classes, scores, strict=True))
            print(_printable_json(record))
        else:
            ids = [csv_text(id)] if self._with_ids else []
            self._table.writerow([*ids, self._task.label_text(label, csv_text), *scores])


def _printable_json(value: object) -> str:
    """Return JSON that is safe for a terminal. JSON's own escapes do that, and lose nothing."""
    line = json.dumps(value, ensure_ascii=False)
    return line if printable(line) == line else json.dumps(value)


def configure_export(parser: argparse.ArgumentParser) -> None:
    add_run(parser, folders=False)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="new, or an earlier export")
    add("--all-data", action="store_true", help="train again on train, dev and test together")
    add(
        "--precision",
        type=_goal,
        action="append",
        default=[],
        metavar="LABEL=P",
        help="set that class's threshold on dev, as in spam=0.95; once for each class",
    )
    add("moved", nargs="*", metavar="data.train=PATH", help="for --all-data: files that moved")
    add_config_dir(parser)


def run_export(args: argparse.Namespace) -> None:
    """Write a run's model to a folder to ship, with a card that says what it is."""
    from nnexp.config.overrides import moved_paths
    from nnexp.config.workspace import Workspace
    from nnexp.lookup import find_run
    from nnexp.shipping.export import export_run
    from nnexp.tracking.store import Store

    if args.moved and not args.all_data:
        raise NnexpError(f"{args.moved[0]} needs --all-data. Without it, no data is read.")
    moved = moved_paths(args.moved)
    Workspace.at(args.config_dir)  # makes the user's modules importable
    store = Store.open()
    export = export_run(
        store,
        find_run(store, args.run),
        args.output,
        dict(args.precision),
        all_data=args.all_data,
        moved=moved,
        trust_code=args.trust_code,
    )
    print(export)


def _goal(text: str) -> tuple[str, float]:
    """Parse LABEL=P into a label and the precision that it must reach."""
    label, _, goal = text.rpartition("=")
    if not (label and goal.replace(".", "", 1).isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not LABEL=P, such as spam=0.95")
    return label, float(goal)


def configure_generate(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--count", "-n", type=positive, default=5, help="default: 5")
    parser.add_argument("--max-words", type=positive, default=100, help="default: 100")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def run_generate(args: argparse.Namespace) -> None:
    """Sample sentences from a trained language model."""
    import numpy as np

    from nnexp.lookup import open_model
    from nnexp.models.language_model import LanguageModel

    model = open_model(args.run, trust_code=args.trust_code)
    if not isinstance(model, LanguageModel):
        raise NnexpError("That is no language model, so it writes no sentences. Try: nnexp predict")
    rng = np.random.default_rng(args.seed % 2**32)
    for _ in range(args.count):
        print(printable(model.generate(rng, args.max_words)))
