"""The `nnexp` command. Only the chosen command's module is imported."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from nnexp.errors import OUT_OF_MEMORY, NnexpError, suggest
from nnexp.utils.startup import collect_garbage_rarely, show_log

_JOBS = {
    "Get the data ready": {
        "check": "show what is read from a data file, and what is suspect",
        "list": "list the models, data sets and sweeps",
    },
    "Train": {
        "sweep": "run a study on every core, then print its table",
        "train": "train one config, or several with -m",
        "search": "look for the best settings on dev, with Optuna",
    },
    "Compare": {
        "table": "print an experiment's baseline table",
        "report": "write tables, plots and mistakes to one HTML file",
        "splits": "write the examples out, for another system to learn and label",
        "add": "add another system's predictions to the table",
        "grade": "score answers against gold labels",
    },
    "Use a model": {
        "predict": "label texts with a trained model",
        "export": "write a model to ship, with its thresholds and a card",
        "generate": "sample sentences from a language model",
    },
    "Look after the runs": {
        "runs": "list, compare, delete and prune runs",
        "ui": "open the runs in MLflow's UI",
        "reproduce": "train a stored run again and compare",
    },
    "See how a model works": {
        "inspect": "show a trained model's weights",
        "trace": "show every number in a small MLP's updates",
        "gradcheck": "check a model's gradients by finite differences",
    },
}
COMMANDS = [name for commands in _JOBS.values() for name in commands]

log = logging.getLogger("nnexp")


def main() -> int:
    collect_garbage_rarely()
    show_log()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        with _interrupts_unmasked():
            status = run_command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as head, has had enough. Python would try to flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (NnexpError, OSError, MemoryError) as error:
        log.error("%s", OUT_OF_MEMORY if isinstance(error, MemoryError) else error)
        return 1
    except KeyboardInterrupt as interrupt:
        log.info(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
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
    if parser.get_default("takes_keys_as_flags"):
        _refuse_keys(name, rest)
    return command.run(parser.parse_intermixed_args(rest))


def _refuse_keys(name: str, words: list[str]) -> None:
    """Messages give a key beside its flag, and a key typed here would pass for a file's name."""
    for word in words:
        if word.startswith("data.") and "=" in word and not Path(word).exists():
            raise NnexpError(
                f"{word} is a key for train and sweep. {name} takes flags instead, such as "
                f"--label-column NAME for data.label_column=NAME. See: nnexp {name} --help"
            )


def _overview() -> str:
    lines = [
        "usage: nnexp COMMAND [ARGUMENTS]",
        "",
        "From labelled text to a baseline table. Start with: nnexp sweep baselines",
    ]
    for job, commands in _JOBS.items():
        lines += ["", job, *(f"  {name:<11}{summary}" for name, summary in commands.items())]
    return "\n".join([*lines, "", "nnexp COMMAND --help says more."])


@contextmanager
def _interrupts_unmasked() -> Iterator[None]:
    """A library that Ctrl-C catches halfway may fail as it tidies up, with an error of its own."""
    try:
        yield
    except Exception as error:
        earlier = error.__context__
        while earlier and not isinstance(earlier, KeyboardInterrupt):
            earlier = earlier.__context__
        if earlier:
            raise earlier from None
        raise


def _interrupt(_signal: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt
