"""The command `predict` labels texts, says why, or picks those that a person should label next."""

import argparse
import csv
import hashlib
import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnexp.cli.flags import add_reading_flags, add_run, positive, read_options
from nnexp.errors import NnexpError, collected_warnings
from nnexp.utils.wording import counted, csv_cell, csv_text, listing, printable, printable_lines

if TYPE_CHECKING:
    from nnexp.data.reading import Batch
    from nnexp.models.predictor import Predictor

log = logging.getLogger(__name__)


def configure_predict(parser: argparse.ArgumentParser) -> None:
    from nnexp.data.options import name_list

    add_run(parser)
    add = parser.add_argument
    add("file", metavar="FILE", nargs="?", default="-", help="default: stdin")
    add("--scores", choices=["tsv", "csv", "jsonl"], help="add each class's probability")
    add(
        "--keep",
        type=name_list,
        action="extend",
        default=[],
        metavar="A,B",
        help="copy these columns to the output, which is then CSV by default",
    )
    add("--explain", action="store_true", help="print JSON Lines, with the words for and against")
    add("--least-sure", type=positive, metavar="N", help="print the N texts to label next, as CSV")
    add_reading_flags(parser)


def run_predict(args: argparse.Namespace) -> None:
    """Label each line or record of a file with a trained model."""
    from nnexp.data.reading import stream_rows
    from nnexp.lookup import open_model
    from nnexp.models.predictor import Predictor

    model = open_model(args.run, trust_code=args.trust_code)
    if not isinstance(model, Predictor):
        raise NnexpError("That is a language model, which gives no labels. Try: nnexp generate")
    _refuse_needless_flags(args, model)
    kept = tuple(dict.fromkeys(args.keep))
    options = replace(read_options(args), kept_columns=kept, notes_labels=bool(args.least_sure))
    batches = stream_rows(args.file, options, model.input_columns, pairs=model.takes_pairs)
    if args.least_sure:
        _print_least_sure(args, model, batches)
    else:
        _print_answers(args, model, batches)


def _refuse_needless_flags(args: argparse.Namespace, model: "Predictor[Any]") -> None:
    """Refuse the flags that ask for what this model cannot give or read, or that clash."""
    class_flags = {
        "--scores": args.scores,
        "--least-sure": args.least_sure,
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
    if args.least_sure and (args.scores or args.explain):
        raise NnexpError("--least-sure prints a file to correct. Leave out --scores and --explain.")
    if args.explain and args.scores in ("csv", "tsv"):
        raise NnexpError("--explain prints JSON Lines. For the scores too, use --scores jsonl.")
    if "" in args.keep:
        raise NnexpError("--keep needs the names of columns, as in --keep id,customer.")


# Answers


def _print_answers(
    args: argparse.Namespace, model: "Predictor[Any]", batches: Iterator["Batch"]
) -> None:
    from nnexp.utils.progress import progress_bar

    batch = next(batches, None)
    file_has_ids = batch is not None and any(batch.examples.ids)
    writer = _AnswerWriter(args, model, file_has_ids=file_has_ids)
    done = 0
    with progress_bar("Predicting", None, visible=not sys.stdout.isatty()) as show:
        while batch:
            writer.write(batch)
            sys.stdout.flush()
            done += len(batch.examples)
            show(done, "")
            batch = next(batches, None)


class _AnswerWriter:
    """An _AnswerWriter prints a model's answers, one to a line, in forms that `grade` reads back.

    It prints bare labels, unless the flags call for a table with a header, or for JSON Lines.
    """

    def __init__(
        self, args: argparse.Namespace, model: "Predictor[Any]", *, file_has_ids: bool
    ) -> None:
        self._model, self._explains = model, args.explain
        self._scored_classes = model.classes if args.scores else []
        wants_ids = args.id_column or (file_has_ids and (args.scores or args.explain))
        self._with_ids = bool(wants_ids) and "id" not in map(str.casefold, args.keep)
        if args.scores or args.explain:
            self._format = args.scores or "jsonl"
        elif args.keep:
            self._format = "csv"
        else:
            self._format = "tsv" if self._with_ids else "lines"

        scores = [f"score:{printable(name)}" for name in self._scored_classes]
        taken = ["label", "scores", *scores]
        if args.explain:
            taken.append("words")
        self._first_columns = ["id"] if self._with_ids else []
        self._first_columns += _headings(args.keep, taken)
        delimiter = "," if self._format == "csv" else "\t"
        self._table = csv.writer(sys.stdout, delimiter=delimiter, lineterminator="\n")
        if self._format in ("csv", "tsv"):
            self._table.writerow([*map(_cell, self._first_columns), "label", *scores])

    def write(self, batch: "Batch") -> None:
        task, inputs = self._model.task, batch.examples.inputs
        labels, probabilities = self._model.answer(inputs)
        explanations = self._model.explain(inputs) if self._explains else []
        for i, label in enumerate(labels):
            ids = []
            if self._with_ids:
                ids = [batch.examples.ids[i] if batch.examples.ids else ""]
            scores = probabilities[i].round(6).tolist() if self._scored_classes else []
            if self._format == "lines":
                print(task.label_text(label, printable))
            elif self._format == "jsonl":
                cells = zip(self._first_columns, [*ids, *batch.kept[i]], strict=True)
                record: dict[str, Any] = {**dict(cells), "label": label}
                if scores:
                    record["scores"] = dict(zip(self._scored_classes, scores, strict=True))
                if explanations:
                    record["words"] = explanations[i]["words"]
                print(_printable_json(record))
            else:
                first_cells = [*map(csv_text, ids), *map(_cell, batch.kept[i])]
                self._table.writerow([*first_cells, task.label_text(label, csv_text), *scores])


def _headings(kept: Sequence[str], taken: Iterable[str]) -> list[str]:
    """Return the kept columns' names. One that the output needs for itself becomes input_NAME."""
    needed, headings = set(map(str.casefold, taken)), []
    for name in dict.fromkeys(kept):
        heading = name
        while heading.casefold() in needed or (heading != name and heading in kept):
            heading = f"input_{heading}"
        if heading != name:
            log.warning("The output has its own %r, so yours is kept as %r.", name, heading)
        headings.append(heading)
    return headings


def _cell(text: str) -> str:
    """Return a user's text whole, as a cell that neither a spreadsheet nor a terminal acts on."""
    cell = csv_cell(text).encode(errors="backslashreplace").decode()  # for half a character
    return printable_lines(cell) if sys.stdout.isatty() else cell


def _printable_json(value: object) -> str:
    """Return JSON that is safe for a terminal. JSON's own escapes do that, and lose nothing."""
    line = json.dumps(value, ensure_ascii=False)
    return line if printable(line) == line else json.dumps(value)


# The texts to label next


def _print_least_sure(
    args: argparse.Namespace, model: "Predictor[Any]", batches: Iterator["Batch"]
) -> None:
    from nnexp.data.formats.columns import MARGIN
    from nnexp.data.reading import Batch
    from nnexp.models.least_sure import least_sure

    pool = Batch.joined(batches)
    # The run and its data are opened again, and what there is to say of them has been said.
    with (
        collected_warnings("nnexp.lookup"),
        collected_warnings("nnexp.runs"),
        collected_warnings("nnexp.data"),
    ):
        labelled = [*pool.labelled_texts, *_texts_of_run(args.run, trust_code=args.trust_code)]
    chosen = least_sure(model, pool.examples, args.least_sure, labelled)
    if not chosen:
        raise NnexpError(
            "There is no text to label: each is blank, has a label in this file, or is in the "
            "model's own data. Give texts with no label column, or with blanks in it."
        )
    if len(chosen) < args.least_sure:
        log.warning("The file has only %s left to label.", counted(len(chosen), "distinct text"))

    examples = pool.examples.take(one.position for one in chosen)
    columns: dict[str, Sequence[str]] = {}
    # Ids and features keep the names under which training will look for them.
    if id_column := model.text_columns.get("id_column") or args.id_column:
        columns[id_column] = examples.ids or [_id_for(text) for text in examples.texts]
    columns |= examples.inputs.text_columns()
    columns["label"] = [_label_cell(model, one.label) for one in chosen]
    columns[MARGIN] = [f"{one.margin:.4f}" for one in chosen]
    columns |= examples.features

    kept = {}
    for number, name in enumerate(dict.fromkeys(args.keep)):
        cells = [pool.kept[one.position][number] for one in chosen]
        if [cell.strip() for cell in cells] != list(columns.get(name, ())):
            kept[name] = cells
    columns |= zip(_headings(list(kept), columns), kept.values(), strict=True)
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def _id_for(text: str) -> str:
    return f"text-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def _label_cell(model: "Predictor[Any]", label: Any) -> str:
    """Return a label as text or, where commas could not set its classes apart, as a list."""
    names = model.task.classes_of(label)
    if model.task.has_label_sets and any("," in name for name in names):
        return json.dumps(names, ensure_ascii=False)
    return model.task.label_text(label, str)


def _texts_of_run(reference: str, *, trust_code: bool) -> list[str]:
    """Return the training, dev and test texts of the run that RUN names, or was exported from."""
    from nnexp.data.corpora import corpus_is_cached
    from nnexp.data.settings import DataSettings
    from nnexp.lookup import find_run
    from nnexp.runs.runner import spec_of
    from nnexp.runs.spec import SpecMaker
    from nnexp.tracking.run import Artifact
    from nnexp.tracking.store import Store
    from nnexp.utils.settings import validate

    export_record = Path(reference, "export.json").expanduser()
    if export_record.is_file():
        reference = json.loads(export_record.read_bytes())["run_id"]
    texts: list[str] = []
    try:
        store = Store.open()
        run = find_run(store, reference)
        for split in run.splits:
            texts += store.predictions(run, split).text
        # A run does not store its training texts, so they are read again, but never downloaded.
        data = validate(DataSettings, store.read_json(run, Artifact.CONFIG)["data"])
        if not corpus_is_cached(data):
            raise NnexpError(f"The corpus {data.name} is not on this machine.")
        texts += spec_of(store, run, {}, SpecMaker(), trust_code=trust_code).dataset.train.texts
    except NnexpError as error:
        cause = str(error).partition(". ")[0].removesuffix(".")  # Its advice is for other commands.
        log.warning("Texts that the model learnt from may be among these. %s.", cause)
    return texts
