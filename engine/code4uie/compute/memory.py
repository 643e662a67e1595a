"""Giving freed memory back to the system."""

import ctypes
import platform


def release_memory() -> None:
    """Tensors of many sizes leave holes all over the heap, which glibc keeps unless asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
