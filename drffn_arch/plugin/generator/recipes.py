"""How to train: the published recipes, and ours."""

from dataclasses import dataclass, replace

Sized = float | tuple[float, float]  # one value, or a CPU's and a GPU's


def sized(value: Sized, times: int = 1) -> str:
    return f"{{cpu: {value[0] * times}, gpu: {value[1] * times}}}" if isinstance(value, tuple) else str(value * times)


@dataclass(frozen=True)
class Recipe:
    summary: str
    batch: Sized
    patch: Sized  # LR pixels
    schedule: str
    sampling: str = ""
    degradation: str = ""  # makes LR on the fly, in place of reading it
    image_skip: bool = False
    growth: Sized = 0  # for the networks that can grow
    every: int = 5000  # iterations between validations and between saves
    warm_start: bool = False  # from trained weights, which then decide the network's arguments
    own_images: bool = False  # in place of DIV2K
    model_type: str = "TunedSRModel  # SRModel is the stock fp32 path"
    network_d: str = ""
    loss: str = "type: L1Loss\n    loss_weight: 1.0\n    reduction: mean"


PAPER = Recipe(
    "the paper's recipe (Section 4.2; it gives no length, so 1M iterations)",
    batch=32,
    patch=64,
    schedule="""\
  total_iter: 1000000
  warmup_iter: -1
  ema_decay: 0
  optim_g:
    type: Adam
    lr: !!float 1e-4
    betas: [0.9, 0.999]
    eps: !!float 1e-8
  scheduler:
    type: MultiStepLR
    milestones: [200000, 400000, 600000, 800000]
    gamma: 0.5""",
)


def _basicsr_recipe(networks: str, batch: int, patch: int, length: int, rate: str, scheduler: str) -> Recipe:
    schedule = f"""\
  total_iter: {length}
  warmup_iter: -1
  ema_decay: 0.999
  optim_g:
    type: Adam
    lr: !!float {rate}
    betas: [0.9, 0.99]
  scheduler:
    {scheduler}"""
    return Recipe(f"the recipe that BasicSR gives {networks}", batch, patch, schedule)


HALVED_AT = "type: MultiStepLR\n    milestones: {}\n    gamma: 0.5"
COSINES = """type: CosineAnnealingRestartLR
    periods: [250000, 250000, 250000, 250000]
    restart_weights: [1, 1, 1, 1]
    eta_min: !!float 1e-7"""
BASICSR = _basicsr_recipe("EDSR and RCAN", 16, 48, 300000, "1e-4", HALVED_AT.format([200000]))
MSRRESNET = _basicsr_recipe("MSRResNet and RRDBNet", 16, 32, 1000000, "2e-4", COSINES)
SWINIR = _basicsr_recipe("SwinIR on one GPU", 4, 48, 500000, "2e-4", HALVED_AT.format([250000, 400000, 450000, 475000]))


def fast_recipe(
    muon_rate: str,
    adam_rate: str,
    length: Sized = (20000, 15000),
    weight_decay: float = 0.1,
    warmup: Sized = (0.05, 0.02),
    decay: Sized = (0.6, 0.8),
) -> Recipe:
    return Recipe(
        "the fast recipe (docs/recipe.md)",
        batch=(8, 32),
        patch=(32, 64),
        schedule=f"""\
  total_iter: {sized(length)}  # the whole schedule scales with this
  total_minutes: ~  # or with this, which then replaces total_iter
  ema_decay: 0
  grad_clip: 1
  optim_g:
    type: Muon
    lr: !!float {muon_rate}
    adam_lr: !!float {adam_rate}
    momentum: 0.9
    weight_decay: {weight_decay}
  scheduler:
    type: WarmupDecayLR
    warmup: {sized(warmup)}
    decay: {sized(decay)}""",
        sampling="    crop_candidates: 3  # each sample is the most detailed of this many crops\n",
        image_skip=True,
        growth=(0.7, 0.4),
        every=1000,
    )


def for_photos(fast: Recipe) -> Recipe:
    return replace(
        fast,
        summary="the fast recipe, for real pictures (docs/degradations.md)",
        sampling=fast.sampling + "    sample_by_area: true\n    channel_shuffle: 0.5\n",
        degradation="photo",
        loss="type: RMSELoss\n    loss_weight: 1.0",
    )


FAST = fast_recipe("3e-3", "1e-3")
FAST_SEPARABLE = fast_recipe("8e-3", "3e-3")  # depthwise and 1x1 convs have few inputs, and so large weights
FAST_STACK = fast_recipe("2e-3", "1e-3")  # with no residual paths, each conv's step reaches the result in full
PHOTO = for_photos(FAST)
LONG = replace(
    fast_recipe("1.5e-3", "5e-4", length=500000, warmup=0.01, decay=0.8),
    summary="""the fast recipe at full length, for the paper's row of Table 2 (8M parameters).
# NOT YET RUN. Estimate: 4 GPU hours on an H100, from 28 ms a step, before validation""",
    batch=32,
    patch=64,
    every=10000,
)
FINETUNE = Recipe(
    "low rates, to adapt trained weights to your own images (docs/finetuning.md)",
    batch=8,
    patch=32,
    schedule=fast_recipe("1e-4", "3e-5", length=2000, weight_decay=0, warmup=0.1, decay=0.9).schedule,
    sampling="    sample_by_area: true\n",
    degradation="bicubic",
    every=500,
    warm_start=True,
    own_images=True,
)
GAN = Recipe(
    "a perceptual and an adversarial loss, for sharper textures at a lower PSNR (docs/finetuning.md)",
    batch=16,
    patch=48,
    schedule="""\
  total_iter: 100000  # the whole schedule scales with this
  total_minutes: ~  # or with this, which then replaces total_iter
  ema_decay: 0.999
  optim_g:
    type: Adam
    lr: !!float 5e-5
    betas: [0.9, 0.99]
  optim_d:
    type: Adam
    lr: !!float 1e-4
    betas: [0.9, 0.99]
  scheduler:
    type: WarmupDecayLR
    warmup: 0.02
    decay: 0.5
  perceptual_opt:  # torchvision downloads VGG19's weights the first time
    type: PerceptualLoss
    layer_weights: {conv1_2: 0.1, conv2_2: 0.1, conv3_4: 1, conv4_4: 1, conv5_4: 1}
  gan_opt:
    type: GANLoss
    gan_type: vanilla
    loss_weight: 0.1""",
    warm_start=True,
    model_type="SRGANModel",
    network_d="network_d:\n  type: UNetDiscriminatorSN\n  num_in_ch: 3\n  num_feat: 64\n\n",
)
