"""The samples of a run, and the loader that brings them.

A run is one endless shuffled stream. A sample's place in it decides its image and its random draws, so neither the
number of workers nor a restart changes anything, and no generator state needs saving.
"""

import itertools
import multiprocessing.util
import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from basicsr.utils import get_root_logger
from torch.utils.data import Dataset, Sampler

from drffn_arch.errors import UserError
from drffn_arch.network import hardware
from drffn_arch.plugin.options import Options
from drffn_arch.plugin.training import ranks
from drffn_arch.plugin.training.run import Run
from drffn_arch.plugin.training.stock_dataset import mended_stock_dataset

MOST_WORKERS = 12
FIRST_SPAN, LONG_WAIT = 10, 0.2  # the log names the loader if it takes this share of a span of seconds
_for_life = ExitStack()  # of a loader worker

ORDER, DRAWS, STEP = range(3)  # independent uses of the run's seed


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _seed_cpu_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


class StreamSampler(Sampler[tuple[int, int]]):
    """This rank's (index, seed) pairs for all the steps that remain."""

    def __init__(self, run: Run) -> None:
        self.images, self.seed = len(run.train_set), run.seed
        end = run.samples + max(run.opt["train"]["total_iter"] - run.iteration, 0) * run.total_batch
        self.places = range(run.samples + run.opt["rank"], end, run.opt["world_size"])

    def set_epoch(self, epoch: int) -> None:
        """The stream has no epochs."""

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        shuffled = None
        for place in self.places:
            lap, position = divmod(place, self.images)
            if lap != shuffled:
                shuffled, order = lap, np.random.default_rng(_seed(self.seed, ORDER, lap)).permutation(self.images)
            yield int(order[position]), _seed(self.seed, DRAWS, place)


class SeededDataset(Dataset[Any]):
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __getitem__(self, draw: tuple[int, int]) -> Any:
        index, seed = draw
        _seed_cpu_generators(seed)
        return self.dataset[index]


def seed_step(run: Run) -> None:
    seed = _seed(run.seed, STEP, run.samples, run.opt["rank"])
    _seed_cpu_generators(seed)
    if run.device == "cuda":
        torch.cuda.manual_seed(seed)


def choose_loader_options(run: Run) -> None:
    train_set, device = run.opt["datasets"]["train"], run.device
    workers = train_set["num_worker_per_gpu"]
    if workers == "auto":  # a GPU's step needs one core, and a CPU's nearly all
        cores = hardware.cores() // int(os.environ.get("LOCAL_WORLD_SIZE", max(run.opt["num_gpu"], 1)))
        workers = max(min(cores - 1, MOST_WORKERS), 1) if device == "cuda" else max(cores // 8, int(cores > 1))
    workers = min(workers, hardware.cores())
    train_set.update(num_worker_per_gpu=workers, persistent_workers=False)
    train_set.setdefault("pin_memory", device == "cuda")
    if device == "cpu" or train_set.get("prefetch_mode") == "cpu":  # it hangs on an error, and workers prefetch anyway
        train_set["prefetch_mode"] = None
    train_set["pin_memory"] |= train_set.get("prefetch_mode") == "cuda"


def start_worker(stock_start: Callable[[int], None], worker: int) -> None:
    """A terminal or a scheduler signals the workers too. They must outlive the step that is under way."""
    for number in ranks.STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    _for_life.enter_context(mended_stock_dataset())  # a worker that is spawned, not forked, imports BasicSR afresh
    stock_start(worker)


def batches(make_prefetcher: Callable[[], Any]) -> Iterator[Any]:
    multiprocessing.util.Finalize(None, ranks.kill_workers, exitpriority=20)
    try:
        yield from _watched(iter(make_prefetcher().next, None))
    except UserError as error:  # from a worker, it arrives with the worker's traceback as its text
        raise UserError(str(error).rpartition("UserError: ")[2].strip()) from error


def _watched(batches: Iterator[Any]) -> Iterator[Any]:
    """Says if the loader is what the run waits for, over spans that grow. The first batches wait for it to start."""
    yield from itertools.islice(batches, 2)
    began = asked = time.monotonic()
    waited, span = 0.0, FIRST_SPAN
    for batch in batches:
        now = time.monotonic()
        waited += now - asked
        if now - began > span:
            if (share := waited / (now - began)) > LONG_WAIT:
                get_root_logger().warning(
                    f"The run waits for its loader {share:.0%} of the time. If that lasts beyond the first pass over "
                    "the images, raise datasets:train:num_worker_per_gpu or DRFFN_CACHE_GB."
                )
            began, waited, span = now, 0.0, span * 4
        yield batch
        asked = time.monotonic()


def held_for_the_step(batch: Options) -> Options:
    """The CUDA prefetcher uploads on a stream of its own, which would reuse the memory before the step has read it."""
    for value in batch.values():
        if torch.is_tensor(value):
            value.record_stream(torch.cuda.current_stream())
    return batch
