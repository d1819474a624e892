"""The time in which the fast recipe reaches a tuned peer's PSNR, with SRVGGNetCompact on the user's pictures."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from drffn_arch.bench.timing import PRODUCT, Comparison
from drffn_arch.bench.trainer import HAS_PEER, PEER, timed
from drffn_arch.data.pairing import require_images
from drffn_arch.errors import UserError
from drffn_arch.plugin.generator.files import option_file

PEER_STEPS = 2000
SHARES = (1 / 4, 1 / 3, 1 / 2, 1)  # of the peer's time. Each is a whole run, as the rate decays over its length


def measure(quick: bool, train: Path, test: Path) -> Iterator[Comparison]:
    if not HAS_PEER:
        raise UserError("the peer's optimiser is missing: pip install pytorch-optimizer")
    common: dict[str, object] = {"logger:use_tb_logger": False, "logger:print_freq": 1}
    common |= {"val:val_freq": 10**9, "logger:save_checkpoint_freq": 10**9}
    for phase, pictures in {"train": train, "val": test}.items():
        require_images(pictures)
        common |= {f"datasets:{phase}:dataroot_gt": pictures.absolute(), f"datasets:{phase}:degradation": "bicubic"}
    steps = PEER_STEPS // (10 if quick else 1)
    halvings = f"{{type: MultiStepLR, milestones: {[steps * eighths // 8 for eighths in (4, 6, 7)]}, gamma: 0.5}}"
    schedule = {"train:total_iter": steps, "train:scheduler": halvings}
    schedule |= {"datasets:train:total_batch_size": 8, "datasets:train:gt_size": 128}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "fast.yml")
        file.write_text(option_file("SRVGGNetCompact", 4, "fast", [], test=False, weights=None))
        peer = timed(file.parent, file.name, common | PEER | schedule)
        seconds = peer.marks[-1] - peer.marks[0]
        for share in SHARES:
            ours = timed(file.parent, file.name, common | {"train:total_minutes": share * seconds / 60})
            if reached := ours.psnr[-1] >= peer.psnr[-1]:
                break
    case = (
        f"SRVGGNetCompact to {ours.psnr[-1]:.2f} dB, {'past' if reached else 'SHORT OF'} the peer's {peer.psnr[-1]:.2f}"
    )
    yield Comparison(case, "s", {"tuned peer": seconds, PRODUCT: share * seconds})
