"""Keeps NumPy's matrix products on one thread.

Ours are small. Extra threads make them no faster, and spin between them at three times the CPU.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy  # noqa: F401 (the controller finds only libraries that are loaded)
from threadpoolctl import ThreadpoolController

_LIBRARIES = ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_thread() -> Iterator[None]:
    """As the controller's own `limit`, which would cost 3 % of a diagnosis."""
    before = [(library, count) for library in _LIBRARIES if (count := library.num_threads) > 1]
    for library, _ in before:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in before:
            library.set_num_threads(count)
