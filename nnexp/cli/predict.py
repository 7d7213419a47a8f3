"""Label each line or record of a file with a trained classifier."""

import argparse
import sys
from itertools import islice

from nnexp.cli.flags import add_run
from nnexp.cli.reading import add_reading_flags, read_options
from nnexp.errors import NnexpError

_BATCH = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="default: stdin")
    parser.add_argument(
        "--scores", choices=["tsv", "csv", "jsonl"], help="add each class's score, in this format"
    )
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    from nnexp.cli.answers import answer_writer
    from nnexp.data.reading import stream_texts
    from nnexp.lookup import open_model
    from nnexp.models.classifier import Classifier
    from nnexp.progress import progress_bar

    model = open_model(args.run, trust_code=args.trust_code)
    if not isinstance(model, Classifier):
        raise NnexpError("That is a language model, which gives no labels. Try: nnexp generate")
    texts = stream_texts(args.file, read_options(args))
    write = answer_writer(sys.stdout, model.classes, args.scores)
    done = 0
    with progress_bar("Predicting", None, visible=not sys.stdout.isatty()) as show:
        while batch := list(islice(texts, _BATCH)):
            scores = model.scores(batch)
            for label, row in zip(model.labels_for(scores), scores, strict=True):
                write(label, row)
            sys.stdout.flush()
            show(done := done + len(batch), "")
