"""Label each line or record of a file with a trained model."""

import argparse
import sys

from nnexp.cli.flags import add_run
from nnexp.cli.reading import add_reading_flags, read_options
from nnexp.errors import NnexpError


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
