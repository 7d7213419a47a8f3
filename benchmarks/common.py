"""What the benchmarks share: the corpus, two clocks, and a line that reports a ratio."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from nnexp.config.composer import single_config
from nnexp.data.loading import Dataset, load_dataset


def corpus(name: str = "titles_en") -> Dataset:
    config = single_config([f"data={name}"])
    return load_dataset(config.data, config.task)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def processor_seconds(work: Callable[[], object]) -> float:
    """The time that this process, and the children that it waited for, spent on a processor."""

    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = clock()
    work()
    return clock() - start


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(what: str, ours: float, peer: float, target: float | None) -> None:
    ratio = peer / ours
    verdict = f" (target {target:g}×: {'met' if ratio >= target else 'MISSED'})" if target else ""
    print(f"{what}: {ours:.3g} s against {peer:.3g} s = {ratio:.1f}×{verdict}", flush=True)
