import base64
import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spallwatch.report.traces import outline, peaks


def points(line):
    y = np.frombuffer(base64.b64decode(line["y"]["bdata"]), "<f4")
    return line["x0"] + line["dx"] * np.arange(len(y)), y


@given(st.integers(2, 50_000), st.integers(4, 600), st.integers(0, 2**32))
def test_reduced_lines_keep_the_extremes_where_they_were(length, most, seed):
    values = np.random.default_rng(seed).normal(size=length).astype(np.float32)
    resolution = 0.5 * np.ceil(length / (most // 2))
    for reduce in (outline, peaks):
        x, y = points(reduce(values, most, 3.0, 0.5))
        assert len(y) <= most
        assert y.max() == values.max()
        assert abs(x[y.argmax()] - (3.0 + 0.5 * values.argmax())) <= resolution
    assert points(outline(values, most, 0, 1))[1].min() == values.min()


def test_non_finite_samples_leave_gaps():
    values = np.ones(1000, np.float32)
    values[[10, 500]] = np.inf, np.nan
    assert np.flatnonzero(np.isnan(points(outline(values, 1000, 0, 1))[1])).tolist() == [10, 500]
    assert np.flatnonzero(np.isnan(points(outline(values, 20, 0, 1))[1])).tolist() == [0, 1, 10, 11]


def test_an_hour_is_outlined_in_little_memory():
    class Ramp:
        def __len__(self):
            return 3600 * 25_600

        def __getitem__(self, where):
            return np.arange(*where.indices(len(self)), dtype=np.int32)

    tracemalloc.start()
    _, y = points(outline(Ramp(), 2048, 0, 1))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (y[0], y[-1]) == (0, np.float32(len(Ramp()) - 1))
    assert peak_bytes < 20e6
