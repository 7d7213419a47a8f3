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
        "--scores", choices=["tsv", "csv", "jsonl"], help="add each class's probability"
    )
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    from nnexp.cli.answers import AnswerWriter
    from nnexp.data.reading import stream_examples
    from nnexp.lookup import open_model
    from nnexp.models.classifier import Classifier
    from nnexp.utils.progress import progress_bar

    model = open_model(args.run, trust_code=args.trust_code)
    if not isinstance(model, Classifier):
        raise NnexpError("That is a language model, which gives no labels. Try: nnexp generate")
    options = read_options(args)
    examples = stream_examples(args.file, options, model.text_columns, pairs=model.takes_pairs)
    batch = list(islice(examples, _BATCH))
    has_ids = bool(args.id_column or (args.scores and any(id for id, _ in batch)))
    writer = AnswerWriter(sys.stdout, model.classes, args.scores, has_ids=has_ids)
    done = 0
    with progress_bar("Predicting", None, visible=not sys.stdout.isatty()) as show:
        while batch:
            ids, texts = zip(*batch, strict=True)
            scores = model.predict_proba(texts)
            for answer in zip(ids, model.labels_for(scores), scores, strict=True):
                writer.write(*answer)
            sys.stdout.flush()
            show(done := done + len(batch), "")
            batch = list(islice(examples, _BATCH))
