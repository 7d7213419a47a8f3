"""The `nnexp` command. Only the chosen command's module is imported."""

import argparse
import io
import logging
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

from nnexp.errors import OUT_OF_MEMORY, NnexpError, suggest
from nnexp.startup import collect_garbage_rarely

COMMANDS = {
    "sweep": "run a study on every core, then print its table",
    "train": "train one config, or several with -m",
    "search": "look for the best settings on dev, with Optuna",
    "table": "print an experiment's baseline table",
    "report": "write tables, plots and mistakes to one HTML file",
    "ui": "open the runs in MLflow's UI",
    "check": "show what is read from a data file, and what is suspect",
    "predict": "label texts with a trained model",
    "grade": "score answers against gold labels",
    "generate": "sample sentences from a language model",
    "inspect": "show a trained model's weights",
    "trace": "show every number in a small MLP's updates",
    "gradcheck": "check a model's gradients by finite differences",
    "reproduce": "train a stored run again and compare",
    "list": "list the models, data sets and sweeps",
}

log = logging.getLogger("nnexp")


def main() -> int:
    collect_garbage_rarely()
    _prepare_streams()
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        status = run_command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as head, has had enough. Python would try to flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (NnexpError, OSError, MemoryError) as error:
        log.error("%s", OUT_OF_MEMORY if isinstance(error, MemoryError) else error)
        return 1
    except KeyboardInterrupt:
        log.info("Interrupted.")
        return 130
    return status or 0


def run_command(arguments: list[str]) -> int | None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_overview())
        return 0
    name, *rest = arguments
    if name == "--version":
        print("nnexp", import_module("importlib.metadata").version("nnexp"))
        return 0
    if name not in COMMANDS:
        raise NnexpError(f"There is no command {name!r}. {suggest(name, COMMANDS)}")
    command = import_module(f"nnexp.cli.{name}")
    if name == "train":  # its flags are Hydra's
        return command.run(rest)
    parser = argparse.ArgumentParser(f"nnexp {name}", description=command.__doc__)
    command.configure(parser)
    return command.run(parser.parse_intermixed_args(rest))


def _overview() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: nnexp COMMAND [ARGUMENTS]\n\n"
        "From labelled text to a baseline table. Start with: nnexp sweep baselines\n\n"
        f"{commands}\n\nnnexp COMMAND --help says more."
    )


class _Prefixed(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + record.message


def _prepare_streams() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    handler = logging.StreamHandler()
    handler.setFormatter(_Prefixed())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def _interrupt(_signal: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt
