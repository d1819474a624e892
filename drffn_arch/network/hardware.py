"""What the hardware at hand is, and what it is fast at."""

import ctypes
import os
import platform
import sys
from contextlib import AbstractContextManager

import torch


def has_bf16(device: str) -> bool:
    """Whether bf16 has its own instructions. Emulated, it is slower than fp32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def without_tf32() -> AbstractContextManager[None]:
    """By default, cuDNN's fp32 convs keep only as many bits as fp16's."""
    cudnn = torch.backends.cudnn
    return cudnn.flags(cudnn.enabled, deterministic=cudnn.deterministic, allow_tf32=False)


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def describe(device: str) -> str:
    if device == "cuda":
        return f"cuda ({torch.cuda.get_device_name()})"
    return f"cpu ({torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads)"


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it returns each to the system, and pays page faults for the next."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_trim_threshold, -1)
        libc.mallopt(m_mmap_max, 0)
