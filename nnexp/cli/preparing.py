"""These commands help to get the data ready: `list` shows what there is to choose from."""

import argparse
import logging
from pathlib import Path

from nnexp.cli.flags import add_config_dir
from nnexp.config.workspace import SWEEPS, Workspace, shadow_message

log = logging.getLogger(__name__)

# Each kind has its config group, and how to choose one of it.
_KINDS = {
    "models": ("model", "model="),
    "data": ("data", "data="),
    "sweeps": (SWEEPS, "nnexp sweep NAME"),
    "features": ("model/features", "model/features="),
    "optimizers": ("model/optimizer", "model/optimizer="),
    "schedules": ("model/schedule", "model/schedule="),
}


def configure_list(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=list(_KINDS), help="default: all")
    add_config_dir(parser)


def run_list(args: argparse.Namespace) -> None:
    """List the models, data sets, sweeps and other config groups, your own included."""
    workspace = Workspace.at(args.config_dir)
    kinds = [args.kind] if args.kind else list(_KINDS)
    sections = []
    for kind in kinds:
        group, usage = _KINDS[kind]
        lines = [f"{kind} ({usage})"]
        for name, file in sorted(workspace.options(group).items()):
            lines.append(f"  {name:<19} {_first_line_comment(file)}".rstrip())
        sections.append("\n".join(lines))
        for file in workspace.shadowed(group).values():
            log.warning(shadow_message(file))
    print("\n\n".join(sections))


def _first_line_comment(file: Path) -> str:
    first_line = file.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
    return first_line.lstrip("# ") if first_line.startswith("#") else ""
