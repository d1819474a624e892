"""The bridges over stock BasicSR's faults. Each module mends one thing, for every network and model type.

They replace functions in this process only, and only once a run is known to be ours.
"""

from typing import Any

from drffn_arch.plugin import growth
from drffn_arch.plugin.bridges import (
    data_checks,
    distributed,
    divergence,
    folders,
    learning_rates,
    loading,
    log_header,
    resume,
    sample_order,
    saving,
    stalls,
    stopping,
    validation,
)
from drffn_arch.plugin.patching import Stock, around
from drffn_arch.plugin.run import Options, Run

EVERY_RUN = [folders, distributed, log_header, data_checks, loading, validation]
TRAINING = [sample_order, learning_rates, divergence, stalls, saving, resume, stopping, growth]


def install(run: Run) -> None:
    """Call each bridge's `install` now, and its `attach` when the model exists. Later bridges wrap earlier ones."""
    bridges = EVERY_RUN + TRAINING * run.opt["is_train"]
    for bridge in bridges:
        getattr(bridge, "install", lambda run: None)(run)

    @around(run.loop, "build_model")
    def build_model(stock: Stock, opt: Options) -> Any:
        run.model = stock(opt)
        for bridge in bridges:
            getattr(bridge, "attach", lambda run, model: None)(run, run.model)
        return run.model
