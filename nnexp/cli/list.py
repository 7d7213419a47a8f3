"""List the models, data sets, sweeps and other config groups, your own included."""

import argparse
import logging
from pathlib import Path

from nnexp.cli.flags import add_config_dir
from nnexp.config.workspace import SWEEPS, Workspace, shadow_message

log = logging.getLogger(__name__)

_KINDS = {
    "models": ("model", "model="),
    "data": ("data", "data="),
    "sweeps": (SWEEPS, "nnexp sweep NAME"),
    "features": ("model/features", "model/features="),
    "optimizers": ("model/optimizer", "model/optimizer="),
    "schedules": ("model/schedule", "model/schedule="),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=list(_KINDS), help="default: all")
    add_config_dir(parser)


def run(args: argparse.Namespace) -> None:
    workspace = Workspace.at(args.config_dir)
    sections = []
    for kind in [args.kind] if args.kind else _KINDS:
        group, usage = _KINDS[kind]
        files = sorted(workspace.options(group).items())
        lines = (f"  {name:<19} {_summary(file)}".rstrip() for name, file in files)
        sections.append("\n".join([f"{kind} ({usage})", *lines]))
        for file in workspace.shadowed(group).values():
            log.warning(shadow_message(file))
    print(*sections, sep="\n\n")


def _summary(file: Path) -> str:
    """The comment on the file's first line."""
    first = file.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
    return first.lstrip("# ") if first.startswith("#") else ""
