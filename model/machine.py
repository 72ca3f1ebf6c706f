"""The process: its cores, its clock, and the settings that must be in place before Paddle loads."""

import ctypes
import math
import os
import platform
import time
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_started = time.monotonic() - time.process_time()  # start-up so far was all computation


def seconds_running() -> float:
    return time.monotonic() - _started


def restart_clock() -> None:
    global _started
    _started = time.monotonic()


def _read(path: str) -> str:
    return Path(path).read_text() if os.access(path, os.R_OK) else ""


def usable_cores(cgroup: str = "/sys/fs/cgroup") -> int:
    """The cores that this process may run on, cut to a container's CPU quota (cgroup version 2 or 1)."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = "\n".join(
        _read(f"{cgroup}/{name}") for name in ("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    )
    quota, period, *_ = *limit.split(), "max", ""
    return min(cores, math.ceil(int(quota) / int(period))) if quota.isdigit() else cores


def physical_memory() -> float:
    """In bytes; no bound on Windows, which has no such call."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


def threads() -> int:
    """How many threads every pool gets. The ranks on one machine share its cores."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    return (
        max(int(asked), 1) if asked.isdigit() else max(usable_cores() // int(os.environ.get("PADDLE_LOCAL_SIZE", 1)), 1)
    )


def tune_process() -> None:
    """Apply the CPU settings. A user's own always wins."""
    os.environ.setdefault("OMP_NUM_THREADS", str(threads()))
    # Idle pools must not spin while another has work: Paddle's OpenMP sleeps at once, and OpenBLAS soon.
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    os.environ.setdefault("GLOG_minloglevel", "2")
    processor = _read("/proc/cpuinfo")
    if "AuthenticAMD" in processor and " avx2" in processor:
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", "5")  # Paddle's MKL otherwise takes a slow path on AMD
    if platform.libc_ver()[0] == "glibc" and not any(name.startswith(("MALLOC_", "GLIBC_TUN")) for name in os.environ):
        # Freed tensors stay on the heap; otherwise each large one page-faults afresh.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
