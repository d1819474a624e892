"""The run in progress."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from basicsr.models.base_model import BaseModel

from drffn_arch.plugin.options import Options
from drffn_arch.plugin.patching import temporarily

if TYPE_CHECKING:
    from drffn_arch.plugin.training.folder import Folder
    from drffn_arch.plugin.training.log import Log


@dataclass
class Run:
    opt: Options  # as the pipeline has them
    checked: Options  # as the user gave them, before BasicSR derived anything
    seed: int
    notes: list[str]  # warnings for the log's header
    at_end: ExitStack  # undoes all that the run changes in this process

    folder: "Folder" = field(init=False)
    log: "Log" = field(init=False)
    train_set: Any = None
    val_loaders: list[Any] = field(default_factory=list)  # or a test's
    loaded: Options = field(default_factory=dict)  # the description of the checkpoint that net_g was loaded from

    resumed: bool = False
    steps_taken: int = 0  # since this start
    iteration: int = 0  # the step being taken, or the last one taken
    samples: int = 0  # drawn by all ranks, up to and including that step
    seconds: float = 0  # of training, validation and saving, over all restarts
    skipped: int = 0  # non-finite steps
    best: Options = field(default_factory=dict)  # BasicSR's record of the best metrics, as it was resumed
    origin: str | None = None  # the `resume_state` that this run set out from

    def patch(self, owner: object, **attributes: object) -> None:
        """Set attributes until the run ends."""
        self.at_end.enter_context(temporarily(owner, **attributes))

    @property
    def device(self) -> str:
        return "cuda" if self.opt["num_gpu"] else "cpu"

    @property
    def replicas(self) -> int:
        return self.opt["world_size"] if self.opt["dist"] else max(self.opt["num_gpu"], 1)

    @property
    def total_batch(self) -> int:
        return self.opt["datasets"]["train"]["batch_size_per_gpu"] * self.replicas

    @property
    def epoch(self) -> int:
        ratio = self.opt["datasets"]["train"].get("dataset_enlarge_ratio", 1)
        return int(self.samples // (len(self.train_set) * ratio))

    @property
    def progress(self) -> float:
        """The share of the run that was done before the current step."""
        train = self.opt["train"]
        if train.get("total_minutes"):
            return self.seconds / (60 * train["total_minutes"])
        return max(self.iteration - 1, 0) / train["total_iter"]

    def position(self) -> Options:
        """What a training state needs, beyond BasicSR's own content, for the run to continue exactly."""
        counts = {name: getattr(self, name) for name in ("seed", "samples", "seconds", "skipped", "origin")}
        return counts | {"sized_for": self.checked.get("sized_for")}

    def resume_at(self, iteration: int, position: Options) -> None:
        """`position` is empty for a state that stock BasicSR wrote."""
        self.resumed, self.iteration = True, iteration
        self.samples = position.get("samples", iteration * self.total_batch)
        self.seconds, self.skipped = position.get("seconds", 0), position.get("skipped", 0)
        self.best = position.get("best", {})
        if "manual_seed" not in self.checked:
            self.seed = position.get("seed", self.seed)


class ModelPart(BaseModel):
    """One of the classes that model.py puts around the user's model type."""

    run: Run
    kind: Any  # the user's model type
