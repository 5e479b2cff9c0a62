"""An ordered reduction on threads, whose result does not depend on how many there are."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
#: The crew of a thread that has no helpers.
ALONE = np.zeros(0)


class _ThisThread(threading.local):
    #: Kernels poll this word, and give up once it is not zero.
    cancelled = np.zeros(1)
    #: Kernels share their loops with it.
    crew = ALONE


this_thread = _ThisThread()
_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(os.cpu_count() or 1, thread_name_prefix="tallfit")


_new_pool()
if hasattr(os, "register_at_fork"):  # the child has none of the parent's threads
    os.register_at_fork(after_in_child=_new_pool)


def process_lock() -> Any:
    """A module's lock. It is free in a forked child, which lacks the thread that held it."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: lock.release() if lock.locked() else None)
    return lock


def default_threads() -> int:
    """Every core that the process may run on, unless the environment asks for fewer threads.

    joblib and Dask set these variables in their workers, which share the cores.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_LIMITS]
    return min([cores or 1, *(int(each) for each in limits if each.isdecimal() and int(each))])


def start_helpers(call: Callable[[], None], count: int) -> list[Future[None]]:
    """Fewer, or none, while Python exits: pools refuse work then."""
    helpers: list[Future[None]] = []
    with contextlib.suppress(RuntimeError):
        while len(helpers) < count:
            helpers.append(_pool.submit(call))
    return helpers


class _Reduction(Generic[T]):
    """Workers claim items in order, and whichever holds the next result merges it."""

    def __init__(
        self,
        task: Callable[[Any], T],
        items: Sequence[Any],
        merge: Callable[[T, T], T],
        workers: int,
    ) -> None:
        self.task, self.items, self.merge, self.most_ahead = task, items, merge, 2 * workers
        self.changed = threading.Condition(threading.Lock())
        self.claimed = self.merged = self.active = 0
        self.merging = False
        self.waiting: dict[int, Any] = {}
        self.total: Any = None
        self.error: BaseException | None = None
        self.cancelled = np.zeros(1)

    def work(self) -> None:
        outer, this_thread.cancelled = this_thread.cancelled, self.cancelled
        try:
            while (number := self._claim()) is not None:
                try:
                    result: Any = self.task(self.items[number])
                except Exception as error:  # raised in its turn, so the first bad row is named
                    result = error
                self._deliver(number, result)
        except BaseException as error:
            self.stop(error)
        finally:
            this_thread.cancelled = outer

    def help(self) -> None:
        with self.changed:
            self.active += 1
        self.work()
        with self.changed:
            self.active -= 1
            self.changed.notify_all()

    def _claim(self) -> int | None:
        with self.changed:
            while self.claimed - self.merged >= self.most_ahead and not self.error:
                self.changed.wait()
            if self.error or self.claimed == len(self.items):
                return None
            self.claimed += 1
            return self.claimed - 1

    def _deliver(self, number: int, result: Any) -> None:
        with self.changed:
            self.waiting[number] = result
            if self.merging or number != self.merged:
                return
            self.merging = True
        while self.merging:
            result = self.waiting.pop(self.merged)
            if isinstance(result, Exception):
                raise result
            self.total = self.merge(self.total, result) if self.merged else result
            with self.changed:
                self.merged += 1
                self.changed.notify_all()
                if self.merged not in self.waiting:
                    self.merging = False
                    return

    def stop(self, error: BaseException) -> None:
        with self.changed:
            self.error = self.error or error
            self.cancelled[0] = 1
            self.changed.notify_all()

    def finish(self) -> T:
        with self.changed:
            # Even after an error: the caller may unmap the rows that a helper is reading.
            while self.active or not (self.error or self.merged == len(self.items)):
                self.changed.wait(0.2)  # a timeout lets Ctrl-C through on Windows
        if self.error:
            raise self.error
        return self.total


def reduce_in_order(
    task: Callable[[Any], T],
    items: Sequence[Any],
    merge: Callable[[T, T], T],
    threads: int | None,
    slow: bool = False,
) -> T:
    """merge(...merge(task(items[0]), task(items[1]))...), with the tasks on threads.

    slow  one task may take long, so the caller only waits, where Ctrl-C can reach it
    """
    if len(items) == 1 and not slow:
        return task(items[0])
    workers = min(threads or default_threads(), len(items))
    reduction = _Reduction(task, items, merge, workers)
    try:
        if len(start_helpers(reduction.help, workers - (not slow))) < workers:
            reduction.work()
        return reduction.finish()
    except KeyboardInterrupt as interrupt:
        reduction.stop(interrupt)
        return reduction.finish()


def run_each(
    task: Callable[[Any], T], items: Sequence[Any], threads: int | None, slow: bool = False
) -> list[T]:
    return reduce_in_order(lambda item: [task(item)], items, list.__iadd__, threads, slow)
