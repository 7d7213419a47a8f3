"""Show every φ, δ and weight change in the first updates of a small numpy MLP."""

import argparse

from nnexp.cli.flags import add_overrides, positive
from nnexp.errors import NnexpError


def configure(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("--updates", type=positive, default=2, help="how many (default: 2)")


def run(args: argparse.Namespace) -> None:
    from nnexp.config.composer import single_config
    from nnexp.data.loading import load_dataset
    from nnexp.models.mlp import Mlp
    from nnexp.models.tracing import trace

    config = single_config(["model=mlp", *args.overrides], args.config_dir)
    model = config.model.build(config.seed)
    if not isinstance(model, Mlp) or model.settings.batch_size != 1:
        raise NnexpError("trace follows model=mlp with model.batch_size=1.")
    train = load_dataset(config.each_fold()[0].data, config.task).train
    print(*trace(model, train, args.updates), sep="\n\n")
