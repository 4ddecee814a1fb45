"""Keeps NumPy's matrix products on one thread.

Ours are small. Extra threads make them no faster, and spin between them at three times the CPU.
"""

import numpy  # noqa: F401 (the controller finds only libraries that are loaded)
from threadpoolctl import ThreadpoolController

one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
