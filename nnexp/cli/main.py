"""This is the `nnexp` command. It imports only the module of the subcommand that was chosen.

For a subcommand NAME, that module has `configure_NAME(parser)`, which adds the arguments, and
`run_NAME(args)`, whose docstring is the description in its help. Heavy imports stay inside
`run_NAME`, so that help is quick.
"""

import _thread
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
from typing import NamedTuple, NoReturn

from nnexp.errors import OUT_OF_MEMORY, NnexpError, suggest
from nnexp.utils.startup import collect_garbage_rarely, preload, show_log


class _Command(NamedTuple):
    module: str  # in nnexp.cli
    summary: str


_SECTIONS = {
    "Get the data ready": {
        "check": _Command("preparing", "show what is read from a data file, and what is suspect"),
        "list": _Command("preparing", "list the models, data sets and sweeps"),
    },
    "Train": {
        "sweep": _Command("sweeping", "run a study on every core, then print its table"),
        "train": _Command("train", "train one config, or several with -m"),
        "search": _Command("sweeping", "look for the best settings on dev, with Optuna"),
    },
    "Compare": {
        "table": _Command("comparing", "print an experiment's baseline table"),
        "report": _Command("comparing", "write tables, plots and mistakes to one HTML file"),
        "splits": _Command(
            "preparing", "write the examples out, for another system to learn and label"
        ),
        "add": _Command("comparing", "add another system's predictions to the table"),
        "grade": _Command("comparing", "score answers against gold labels"),
    },
    "Use a model": {
        "predict": _Command("predicting", "label texts with a trained model"),
        "export": _Command("using", "write a model to ship, with its thresholds and a card"),
        "generate": _Command("using", "sample sentences from a language model"),
    },
    "Look after the runs": {
        "runs": _Command("runs", "list, compare, delete and prune runs"),
        "ui": _Command("runs", "open the runs in MLflow's UI"),
        "reproduce": _Command("runs", "train a stored run again and compare"),
    },
    "See how a model works": {
        "inspect": _Command("inspecting", "show a trained model's weights"),
        "trace": _Command("inspecting", "show every number in a small MLP's updates"),
        "gradcheck": _Command("inspecting", "check a model's gradients by finite differences"),
    },
}
COMMANDS = {name: command for section in _SECTIONS.values() for name, command in section.items()}
_ALWAYS_OPEN_THE_STORE = "table", "report", "add", "runs", "reproduce"

log = logging.getLogger("nnexp")


def main() -> int:
    """Run the command line and return its exit status. A user's mistake becomes a message."""
    collect_garbage_rarely()
    show_log()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, _interrupt)
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        with _interrupts_unmasked():
            status = run_command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # A reader such as `head` closed the pipe. Python would try to flush again on exit.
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
    """Run the subcommand that `arguments` name, and return its exit status if it gives one."""
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_overview())
        return 0
    name, *rest = arguments
    if name == "--version":
        print("nnexp", import_module("importlib.metadata").version("nnexp"))
        return 0
    if name not in COMMANDS:
        raise NnexpError(f"There is no command {name!r}. {suggest(name, COMMANDS)}")
    module = import_module(f"nnexp.cli.{COMMANDS[name].module}")
    if name == "train":  # its flags are Hydra's
        return module.run(rest)
    configure, run = getattr(module, f"configure_{name}"), getattr(module, f"run_{name}")
    parser = argparse.ArgumentParser(f"nnexp {name}", description=run.__doc__)
    configure(parser)
    if parser.get_default("takes_keys_as_flags"):
        _refuse_keys(name, rest)
    args = parser.parse_intermixed_args(rest)
    if name in _ALWAYS_OPEN_THE_STORE:
        preload("nnexp.tracking.store")
    return run(args)


def _refuse_keys(name: str, words: list[str]) -> None:
    """Refuse a config key given to a command that takes flags, where it would pass for a file.

    That slip is easy to make, since messages give a key beside its flag.
    """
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
    for heading, section in _SECTIONS.items():
        lines += ["", heading]
        lines += [f"  {name:<11}{command.summary}" for name, command in section.items()]
    lines += ["", "nnexp COMMAND --help says more."]
    return "\n".join(lines)


@contextmanager
def _interrupts_unmasked() -> Iterator[None]:
    """Raise the Ctrl-C behind an error, if there is one.

    A library that Ctrl-C catches halfway may fail as it tidies up, with an error of its own.
    """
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


def _repeat_lost_interrupt(ignored: "sys.UnraisableHookArgs") -> None:
    """Interrupt again if an interrupt arrived in a finalizer, where Python ignores exceptions."""
    if isinstance(ignored.exc_value, KeyboardInterrupt):
        # From this thread it would arrive at once, and be lost again. `threading` takes locks.
        _thread.start_new_thread(_thread.interrupt_main, (signal.SIGTERM,))
    else:
        sys.__unraisablehook__(ignored)
