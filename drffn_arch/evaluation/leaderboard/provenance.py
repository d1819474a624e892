"""What a model's file records of its training, in words."""

from pathlib import Path
from typing import Any

from drffn_arch.evaluation.results import printable
from drffn_arch.inference.models import Model, code_digest
from drffn_arch.inference.names import SHIPPED, experiment_of

_SAYS_NOTHING = ("hr", "gt", "train", "images")


def training_data(dataset: dict[str, Any]) -> str:
    """By its folder: an option file's `name` still says DIV2K after its paths are overridden."""
    if not (root := dataset.get("dataroot_gt")):
        return dataset.get("name") or ""
    return "/".join(Path(root).parts[-2 if Path(root).name.lower() in _SAYS_NOTHING else -1 :])


def describe(model: Model, data_names: dict[str, str]) -> str:
    """`data_names` collects a name for each fingerprint, so that the same data is called the same in every row."""
    experiment, data = experiment_of(model.origin.weights), model.info.get("data", {})
    facts = [model.origin.description, f"from {experiment.name + '/' if experiment else ''}{model.origin.weights.name}"]
    if iteration := model.info.get("iteration"):
        name = training_data(data)
        if digest := data.get("digest"):
            name = f"{data_names.setdefault(digest, name)} (fingerprint {digest[:8]})"
        facts.append(f"trained for {iteration:,} iterations" + f" on {name}" * bool(name))
    if degradation := data.get("degradation"):
        facts.append(f"with {degradation['type'] if isinstance(degradation, dict) else degradation} degradation")
    if start := model.info.get("warm_start"):
        facts.append(f"starting from the trained weights {start}")
    return printable(", ".join(facts + ["on Y alone, with bicubic colour"] * (model.channels == 1) + changes(model)))


def changes(model: Model) -> list[str]:
    """What changed under the run while it trained, or under its weights since."""
    during = {"training data": model.info.get("data", {}).get("changed_at"), "code": model.info.get("code_changed_at")}
    found = [
        f"resumed on changed {what} after iteration {', '.join(f'{each:,}' for each in iterations)}"
        for what, iterations in during.items()
        if iterations
    ]
    return found + ["trained with other code for its network than it is scored with"] * has_other_code(model)


def has_other_code(model: Model) -> bool:
    """The shipped weights are older than some edits of the source, and the tests hold them to their scores."""
    recorded = model.info.get("code")
    return bool(recorded) and model.origin.weights not in SHIPPED.values() and recorded != code_digest(model.network)
