"""Settings of BLAS and of the memory allocator that suit many operations on mid-sized arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

MMAP_THRESHOLD = 30 * 2**20  # bytes; glibc raises its threshold to at most 32 MiB

_get_threadpool_controller = cache(ThreadpoolController)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run BLAS on one thread. On operands of a mesh's size, synchronizing threads costs more."""
    with _get_threadpool_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def raise_mmap_threshold() -> None:
    """Make glibc reuse the memory of temporary arrays, instead of returning it to the kernel.

    Its dynamic threshold (see ``man mallopt``) is the size of the largest block freed so far. In a
    new process that is small, and page faults take up to a third of a transport's time. The block
    is never written, so it uses no memory, and other allocators ignore it.
    """
    np.empty(MMAP_THRESHOLD, np.uint8)
