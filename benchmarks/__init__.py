"""Measurements. Each module's `main` prints a Markdown table and returns non-zero on a failure."""

import os

# Every comparison is of one thread with one thread. This must precede NumPy's import.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ.setdefault(_name, "1")
