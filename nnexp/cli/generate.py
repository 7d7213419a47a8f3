"""Sample sentences from a trained language model."""

import argparse

from nnexp.cli.flags import add_run, positive
from nnexp.errors import NnexpError
from nnexp.utils.wording import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--count", "-n", type=positive, default=5, help="default: 5")
    parser.add_argument("--max-words", type=positive, default=100, help="default: 100")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from nnexp.lookup import open_model
    from nnexp.models.language_model import LanguageModel

    model = open_model(args.run, trust_code=args.trust_code)
    if not isinstance(model, LanguageModel):
        raise NnexpError("That is a classifier, which writes no sentences. Try: nnexp predict")
    rng = np.random.default_rng(args.seed % 2**32)
    for _ in range(args.count):
        print(printable(model.generate(rng, args.max_words)))
