"""Mends: SIGTERM and Ctrl-C lose everything since the last save. Also ends a run whose length is in minutes."""

import itertools
import multiprocessing.util
import signal
import time
from functools import partial
from typing import Any

from basicsr.utils import get_root_logger

from drffn_arch.plugin import ranks
from drffn_arch.plugin.patching import Stock, around
from drffn_arch.plugin.run import Run

SIGNALS = (signal.SIGINT, signal.SIGTERM)


def _start_worker(stock_start: Any, worker: int) -> None:
    """A terminal or a scheduler signals the workers too. They must outlive the step that is under way."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if stock_start:
        stock_start(worker)


def _kill_workers() -> None:
    """At exit, multiprocessing would send them SIGTERM and wait for ever."""
    if hasattr(signal, "SIGCHLD"):
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # torch's handler reports a killed worker
    for child in multiprocessing.active_children():
        if child.daemon:
            child.kill()


def install(run: Run) -> None:
    received, received_at = 0, 0.0
    started, steps = 0.0, itertools.count()

    def remember(number: int, frame: Any) -> None:
        nonlocal received, received_at
        if number == signal.SIGINT and received and time.monotonic() > received_at + 2:
            raise KeyboardInterrupt  # the user will not wait. Saves are atomic, so this is safe
        if not received:
            received, received_at = number, time.monotonic()

    def reset(stock: Stock, prefetcher: Any) -> None:
        for number in SIGNALS:
            signal.signal(number, remember)
        loader = prefetcher.ori_loader
        loader.worker_init_fn = partial(_start_worker, loader.worker_init_fn)
        stock(prefetcher)
        multiprocessing.util.Finalize(None, _kill_workers, exitpriority=20)

    def between_steps(stock: Stock, prefetcher: Any) -> Any:
        nonlocal started
        if next(steps) <= 1:  # the first step is start-up: compiling could use up the whole warm-up of the rate
            started = time.monotonic() - run.seconds
        number, run.seconds = ranks.maxima(received, time.monotonic() - started)
        if number:
            run.model.save(-1, -1)
            get_root_logger().warning(
                f"{signal.Signals(int(number)).name}: saved iteration {run.iteration}. Continue with --auto_resume."
            )
            raise SystemExit(128 + int(number))
        return None if run.progress >= 1 else stock(prefetcher)

    for prefetcher in (run.loop.CPUPrefetcher, run.loop.CUDAPrefetcher):
        around(prefetcher, "reset")(reset)
        around(prefetcher, "next")(between_steps)
