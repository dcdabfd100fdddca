"""How many threads to use, and how work is shared among them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import Any

from threadpoolctl import ThreadpoolController

from leanplex.progress import listener

in_worker = ContextVar("in_worker", default=False)


def thread_count() -> int:
    """OMP_NUM_THREADS, else the CPUs that this process may use. A worker has only itself."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return 1 if in_worker.get() else int(asked) if asked.isdigit() and int(asked) else usable_cpus()


@cache
def usable_cpus() -> int:
    from joblib import cpu_count  # It knows of a container's quota and a scheduler's affinity.

    return int(cpu_count())


@cache
def libraries() -> Any:
    return ThreadpoolController()


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` on the allowed threads. It keeps the order, and runs only a few items ahead."""
    if in_worker.get():
        yield from map(work, items)
        return
    threads, items = thread_count(), iter(items)
    # BLAS's own threads would spin against these, and against other tasks on the machine.
    with libraries().limit(limits=1, user_api="blas"):
        first = list(islice(items, 2))
        if threads == 1 or len(first) < 2:
            yield from map(work, chain(first, items))
            return

        def as_worker(item: Item) -> Result:
            in_worker.set(True)
            return work(item)

        pool, running = ThreadPoolExecutor(threads), deque[Future[Result]]()
        try:
            for item in chain(first, items):
                running.append(pool.submit(copy_context().run, as_worker, item))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def for_each[Item](work: Callable[[Item], object], items: Iterable[Item]) -> None:
    """`in_parallel`, for work that stores its own results."""
    deque(in_parallel(work, items), maxlen=0)


@contextmanager
def meanwhile[Result](
    work: Callable[[], Result], *, waits: bool = False
) -> Iterator[Callable[[], Result]]:
    """A call that gives the result of `work`, which runs beside the block unless it `waits`."""
    if waits or thread_count() == 1:
        yield work
        return
    context = copy_context()
    context.run(listener.set, None)  # The block shows its own progress.
    with libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(1) as pool:
        yield pool.submit(context.run, work).result


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
