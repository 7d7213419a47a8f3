"""Open the runs in MLflow's UI, served on this machine alone."""

import argparse
import logging
import webbrowser
from contextlib import suppress
from typing import TYPE_CHECKING

from nnexp.errors import NnexpError

if TYPE_CHECKING:
    from nnexp.tracking.store import Store

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help="default: your last")
    parser.add_argument("--port", type=int, default=5000, help="default: 5000")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> int | None:
    from nnexp.tracking.store import Store
    from nnexp.tracking.ui import serve, writable

    with suppress(KeyboardInterrupt), writable(Store.open()) as store:
        page = _first_page(store, args.experiment)
        with serve(store, args.port) as (address, wait):
            print(f"{address}/{page}", flush=True)
            if not args.no_browser:
                webbrowser.open(f"{address}/{page}")
            return wait()
    return 0


def _first_page(store: "Store", experiment: str | None) -> str:
    """By default of the experiment that one last ran, even if its first run is still training."""
    from nnexp.tracking.saved_view import order_query, runs_page, save_view

    experiment = experiment or store.last_experiment()
    number = store.experiment_ids([experiment])[experiment]
    if not (runs := [run for run in store.runs([experiment]) if not run.deleted]):
        return runs_page(number, "")
    try:
        save_view(store, number, runs)
    except NnexpError as error:
        log.warning("The choice of columns could not be saved. %s", error)
        return runs_page(number, order_query(runs))
    return runs_page(number)
