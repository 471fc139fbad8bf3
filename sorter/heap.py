"""Settings of glibc's allocator. Other C libraries have none of them, and are left as they are."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def share_one_heap() -> None:
    """Else each thread keeps a heap as large as the most that it ever used."""
    _set(M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """Else each step of training hands its tensors back to the kernel, and waits to get them again."""
    share_one_heap()
    _set(M_MMAP_MAX, 0)
    _set(M_TRIM_THRESHOLD, 2**30)


def _set(parameter: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
