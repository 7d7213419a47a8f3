"""Label each line or record of a file with a trained model."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from nnexp.cli.flags import add_run
from nnexp.cli.reading import add_reading_flags, read_options
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing

if TYPE_CHECKING:
    from nnexp.models.predictor import Predictor


def configure(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="default: stdin")
    parser.add_argument(
        "--scores", choices=["tsv", "csv", "jsonl"], help="add each class's probability"
    )
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    from nnexp.cli.answers import AnswerWriter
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
    has_ids = bool(args.id_column or (args.scores and batch and any(batch.ids)))
    writer = AnswerWriter(sys.stdout, model.task, model.classes, args.scores, has_ids=has_ids)
    done = 0
    with progress_bar("Predicting", None, visible=not sys.stdout.isatty()) as show:
        while batch:
            scores = model.final_scores(batch.inputs)
            ids = batch.ids or [""] * len(batch)
            for answer in zip(ids, model.labels_for(scores), scores, strict=True):
                writer.write(*answer)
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
