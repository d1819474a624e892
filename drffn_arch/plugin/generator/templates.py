"""The text of an option file."""

import sys

import yaml

from drffn_arch.plugin import registries
from drffn_arch.plugin.generator.recipes import Recipe, sized
from drffn_arch.plugin.options import Options

BENCHMARKS = {"Set5": False, "Set14": False, "BSD100": True, "Urban100": True, "Manga109": True}  # name: optional
COMMENTS = {("RCAN", "res_scale"): "at 1, its 200 blocks diverge at this rate"}
BY_DEVICE = "\nsized_for: ~  # cpu or gpu picks one side of each {cpu: ..., gpu: ...} below; by default the device does"
FROM_CHECKPOINT = "# Arguments that are not given here are taken from the checkpoint.\n"


def _yaml(value: object) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=sys.maxsize, allow_unicode=True).strip()[1:-1]


def general(name: str, scale: int, network: Options, model_type: str = Recipe.model_type) -> str:
    needed = registries.imports_for(network)
    imports = f"\nimports: {_yaml(needed)}  # a reminder: only --import loads code" * bool(needed)
    return f"""\
name: {name}
model_type: {model_type}
scale: {scale}
num_gpu: 1  # the CPU is used if there is none; for several, use torchrun
manual_seed: 0{imports}"""


def val_set(key: str, name: str, gt: str, lq: str, optional: bool) -> str:
    skipped = "    optional: true  # skipped if it is not there\n" * optional
    return f"""\
  {key}:
    name: {name}
    type: FastPairedDataset
    dataroot_gt: {gt}
    {lq}
    io_backend:
      type: disk
{skipped}"""


def benchmark(key: str, name: str, scale: int, optional: bool, degradation: str = "") -> str:
    lq = f"degradation: {degradation}" if degradation else f"dataroot_lq: datasets/{name}/LR_bicubic/X{scale}"
    return val_set(key, name, f"datasets/{name}/HR", lq, optional)


def network_g(network: Options) -> str:
    comments = {key: f"  # {text}" for (kind, key), text in COMMENTS.items() if kind == network["type"]}
    return "network_g:" + "".join(f"\n  {key}: {_yaml(value)}{comments.get(key, '')}" for key, value in network.items())


def metrics(scale: int) -> str:
    protocol = f"      crop_border: {scale}\n      test_y_channel: true"
    return "  metrics:" + "".join(f"\n    {m}:\n      type: calculate_{m}\n{protocol}" for m in ("psnr", "ssim"))


def _data(recipe: Recipe, scale: int) -> tuple[str, str]:
    """Where the training set is, and the validation sets."""
    lq = f"degradation: {recipe.degradation}  # makes the LR images from HR"
    if recipe.own_images:
        held_out = val_set("val", "held_out", "datasets/own/val", f"degradation: {recipe.degradation}", optional=True)
        return (
            f"""\
    name: own
    type: FastPairedDataset
    dataroot_gt: datasets/own/train  # a folder of your images, or an LMDB
    {lq}. If you have your own, put dataroot_lq in its place
    io_backend:
      type: disk""",
            held_out + benchmark("val_2", "Set5", scale, optional=True),
        )
    if not recipe.degradation:
        lq = f"dataroot_lq: datasets/DIV2K/DIV2K_train_LR_bicubic_X{scale}_sub.lmdb"
    return (
        f"""\
    name: DIV2K
    type: FastPairedDataset  # PairedImageDataset reads the same data
    dataroot_gt: datasets/DIV2K/DIV2K_train_HR_sub.lmdb
    {lq}
    io_backend:
      type: lmdb""",
        benchmark("val", "Set5", scale, BENCHMARKS["Set5"], recipe.degradation),
    )


def train_file(name: str, network: Options, scale: int, recipe: Recipe, weights: str | None) -> str:
    train_set, val_sets = _data(recipe, scale)
    growth = f"  growth: {sized(recipe.growth)}  # begin with one DRFFM, and have all from this share of the run on\n"
    by_device = BY_DEVICE * isinstance(recipe.batch, tuple)
    start = f"{_yaml(weights)}  # a shipped name, a checkpoint or an experiment folder" if weights else ""
    return f"""\
# Trains {name} with {recipe.summary}.
{general(name, scale, network, recipe.model_type)}{by_device}

datasets:
  train:
{train_set}
    gt_size: {sized(recipe.patch, scale)}  # the side of an HR patch, which is {scale} times the LR patch's
    use_hflip: true
    use_rot: true
{recipe.sampling}\
    total_batch_size: {sized(recipe.batch)}  # divided among the ranks
    batch_size_per_gpu: ~  # a number here replaces total_batch_size
    num_worker_per_gpu: auto  # from the number of cores
{val_sets}
{FROM_CHECKPOINT * recipe.warm_start}{network_g(network)}

{recipe.network_d}path:
  pretrain_network_g: {start or "~  # a warm start, which may have another scale"}
  strict_load_g: true
  resume_state: ~

train:
{recipe.schedule}
{growth * bool(recipe.growth)}\
  pixel_opt:
    {recipe.loss}

tuning:
  precision: auto  # 16 bits where the hardware has them; or bf16, fp16, fp32
  channels_last: true
  compile: auto  # on CUDA
  micro_batch_size: auto  # a number accumulates gradients over parts of the batch, to save memory

val:
  val_freq: {recipe.every}
  save_img: false
{metrics(scale)}

logger:
  print_freq: 100
  save_checkpoint_freq: {recipe.every}
  use_tb_logger: true

dist_params:
  backend: nccl  # gloo is used on CPU
  port: 29500
"""


def test_file(name: str, network: Options, scale: int, degradation: str, weights: str | None) -> str:
    listed = enumerate(BENCHMARKS.items(), start=1)
    sets = "".join(benchmark(f"test_{i}", each, scale, optional, degradation) for i, (each, optional) in listed)
    return f"""\
# Scores {name} as papers do: on the Y channel, less a border of {scale} pixels.
{general(name, scale, network)}

datasets:
{sets}
{FROM_CHECKPOINT}{network_g(network)}

path:
  pretrain_network_g: {_yaml(weights or f"experiments/{name}/models/net_g_latest.pth")}
  param_key_g: params_ema  # params is used if there are no EMA weights
  strict_load_g: true

val:
  save_img: true
  suffix: ~
{metrics(scale)}
"""
