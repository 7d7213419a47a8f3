"""Compare a model's gradients with central finite differences, in float64."""

import argparse

from nnexp.cli.flags import add_overrides
from nnexp.errors import NnexpError


def configure(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("--tolerance", type=float, default=1e-4, help="default: 1e-4")


def run(args: argparse.Namespace) -> None:
    from nnexp.config.composer import single_config
    from nnexp.data.loading import load_dataset
    from nnexp.models.gradcheck import check_gradients
    from nnexp.utils.text_tables import aligned

    config = single_config(["model=mlp", *args.overrides], args.config_dir)
    train = load_dataset(config.each_fold()[0].data).train
    errors = check_gradients(config.model.build(config.seed), train)
    wrong = [block for block, error in errors.items() if not error <= args.tolerance]
    rows = [[name, f"{e:.1e}", "WRONG" if name in wrong else "ok"] for name, e in errors.items()]
    print(aligned([["block", "worst relative error", ""], *rows]))
    if wrong:
        raise NnexpError(f"The gradient of {', '.join(wrong)} is off by over {args.tolerance:g}.")
