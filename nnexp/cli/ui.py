"""Open the runs in MLflow's UI, served on this machine alone."""

import argparse
import webbrowser
from contextlib import suppress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help="default: the last run")
    parser.add_argument("--port", type=int, default=5000, help="default: 5000")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> int | None:
    from nnexp.tracking.store import Store
    from nnexp.tracking.ui import runs_page, serve

    store = Store.open()
    page = runs_page(store, args.experiment)
    with suppress(KeyboardInterrupt), serve(store, args.port) as (address, wait):
        print(address + page, flush=True)
        if not args.no_browser:
            webbrowser.open(address + page)
        return wait()
    return 0
